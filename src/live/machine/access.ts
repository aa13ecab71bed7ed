/** Finds out what `perf_event_open` allows by calling it. */
import { spawnSync } from "node:child_process";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { loadKoffi } from "../recorder/system.ts";
import { askPerf } from "./perf-tool.ts";

/** `ok`, an errno name such as `EACCES`, or `SIGSYS` when the caller was killed for asking. */
export type AccessResult = string;

export interface Access {
  via: "system call" | "perf";
  /** With a null attribute the kernel itself says EFAULT. perf cannot make this call. */
  nullAttribute?: AccessResult;
  /** cpu-clock, in user space only. */
  user: AccessResult;
  /** cpu-clock, in the kernel too. */
  kernel: AccessResult;
  /** cpu-clock in user space only, with call chains as plain `-g` asks for them. */
  chains?: AccessResult;
  /** The cycle counter, in user space only. */
  hardware: AccessResult;
}

const SYSCALL_NUMBERS: Record<string, number> = { x64: 298, ia32: 336, arm64: 241, riscv64: 241, arm: 364 };

/** Under a seccomp filter, which may answer by killing the caller, it runs as source text in a process of its own. */
function tryEvents(koffi: typeof import("koffi"), syscallNumber: number): number[] {
  const [HARDWARE, SOFTWARE, SIZE, DISABLED, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR] = [0, 1, 64, 1, 32, 64];
  const syscall = koffi.load(null).func("long syscall(long, void *, long, long, long, long)");
  const CALLCHAIN = 32;
  const userOnly = EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR;
  // Config 0 is cpu-clock among software events, and cycles among hardware events.
  const attributes = [
    [SOFTWARE, userOnly],
    [SOFTWARE, 0],
    [HARDWARE, userOnly],
    [SOFTWARE, userOnly, CALLCHAIN],
  ].map(
    ([type, flags, fields = 0]) =>
      new Uint32Array([type, SIZE, 0, 0, 1e6, 0, fields, 0, 0, 0, DISABLED | flags, 0, 0, 0, 0, 0]),
  );
  const close = koffi.load(null).func("int close(int)");
  return [null, ...attributes].map((attribute) => {
    const descriptor = syscall(syscallNumber, attribute, 0, -1, -1, 0);
    return descriptor < 0 ? koffi.errno() : close(descriptor);
  });
}

function outcomeOf(errno: number): AccessResult {
  return errno === 0 ? "ok" : getSystemErrorName(-errno);
}

function accessOf(errnos: number[]): Access {
  const [nullAttribute, user, kernel, hardware, chains] = errnos.map(outcomeOf);
  return { via: "system call", nullAttribute, user, kernel, hardware, chains };
}

function accessBySystemCall(mayBeKilled: boolean): Access | undefined {
  const number = SYSCALL_NUMBERS[process.arch];
  const koffi = number ? loadKoffi() : undefined;
  if (!koffi) return undefined;
  if (!mayBeKilled) return accessOf(tryEvents(koffi, number));
  const script = `JSON.stringify((${tryEvents})(require(process.argv[1]), ${number}))`;
  const args = ["-p", script, require.resolve("koffi")];
  const { status, signal, stdout } = spawnSync(process.execPath, args, { encoding: "utf8", env: {} });
  if (signal === "SIGSYS")
    return { via: "system call", nullAttribute: signal, user: signal, kernel: signal, hardware: signal };
  return status === 0 ? accessOf(JSON.parse(stdout)) : undefined;
}

function outcomeInPerf(event: string, command = ["stat"]): AccessResult {
  const answer = askPerf([...command, "-vv", "-e", event, "--", "true"]);
  if (answer?.signal === "SIGSYS") return answer.signal;
  const errors = [...(answer?.text ?? "").matchAll(/sys_perf_event_open failed, error -(\d+)/g)].map((m) =>
    Number(m[1]),
  );
  // perf meets EINVAL whenever it tries a feature that the kernel lacks, and goes on without it.
  const refusal = errors.find((errno) => errno !== constants.errno.EINVAL);
  return outcomeOf(refusal ?? (answer?.ok ? 0 : constants.errno.EINVAL));
}

function accessByPerf(): Access {
  const [user, kernel, hardware] = ["cpu-clock:u", "cpu-clock:uk", "cycles:u"].map((event) => outcomeInPerf(event));
  const chains = kernel === "ok" ? kernel : outcomeInPerf("cpu-clock:u", ["record", "-g", "-m", "1", "-o", "-"]);
  return { via: "perf", user, kernel, hardware, chains };
}

/** Undefined when there is neither koffi nor perf to ask with. */
export function findAccess(hasSeccompFilter: boolean): Access | undefined {
  const own = accessBySystemCall(hasSeccompFilter);
  if (!own) return askPerf(["version"])?.ok ? accessByPerf() : undefined;
  // The perf executable may carry capabilities that this process lacks.
  return own.kernel === "EACCES" && outcomeInPerf("cpu-clock:uk") === "ok" ? accessByPerf() : own;
}
