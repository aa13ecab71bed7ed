/** Finds out what `perf_event_open` allows by calling it. */
import { spawnSync } from "node:child_process";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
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

/** Runs in a process of its own, as source text, because a seccomp filter may answer by killing the caller. */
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
  return [null, ...attributes].map((attribute) =>
    syscall(syscallNumber, attribute, 0, -1, -1, 0) < 0 ? koffi.errno() : 0,
  );
}

function outcomeOf(errno: number): AccessResult {
  return errno === 0 ? "ok" : getSystemErrorName(-errno);
}

function koffiPath(): string | undefined {
  try {
    return require.resolve("koffi");
  } catch {
    return undefined;
  }
}

function accessBySystemCall(): Access | undefined {
  const [koffi, number] = [koffiPath(), SYSCALL_NUMBERS[process.arch]];
  if (!koffi || !number) return undefined;
  const script = `JSON.stringify((${tryEvents})(require(process.argv[1]), ${number}))`;
  const { status, signal, stdout } = spawnSync(process.execPath, ["-p", script, koffi], { encoding: "utf8", env: {} });
  const via = "system call";
  if (signal === "SIGSYS") return { via, nullAttribute: signal, user: signal, kernel: signal, hardware: signal };
  if (status !== 0) return undefined;
  const [nullAttribute, user, kernel, hardware, chains] = (JSON.parse(stdout) as number[]).map(outcomeOf);
  return { via, nullAttribute, user, kernel, hardware, chains };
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
export function findAccess(hasPerf: boolean): Access | undefined {
  const own = accessBySystemCall();
  if (!own) return hasPerf ? accessByPerf() : undefined;
  // The perf executable may carry capabilities that this process lacks.
  return hasPerf && own.kernel === "EACCES" && outcomeInPerf("cpu-clock:uk") === "ok" ? accessByPerf() : own;
}
