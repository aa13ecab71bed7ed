/**
 * The command's process. Node's own `spawn` forks, which bills the command for tearing down a copy of our memory, and
 * it keeps the command's resource usage to itself.
 */
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { InputError } from "../../util/errors.ts";
import { lazy } from "../../util/memo.ts";
import type { Command, RunEnd } from "./protocol.ts";
import { system } from "./system.ts";

/** More than any C library's `posix_spawnattr_t`, `posix_spawn_file_actions_t` or `sigset_t` takes. */
const OPAQUE_BYTES = 512;
const [SET_DEFAULT_SIGNALS, SET_SIGNAL_MASK] = [4, 8];
const [GET_FLAGS, SET_FLAGS, COPY_CLOSING_ON_EXEC, NON_BLOCKING] = [3, 4, 1030, 0o4000];
const NO_HANG = 1;
/** Words of `struct rusage`. */
const Rusage = { User: 0, System: 2, MaxResident: 4, Voluntary: 16, Involuntary: 17, Size: 18 } as const;

const c = lazy(() => {
  const { libc } = system();
  return {
    spawn: libc.func("int posix_spawn(void *, const char *, void *, void *, const char **, const char **)"),
    initActions: libc.func("int posix_spawn_file_actions_init(void *)"),
    addCopy: libc.func("int posix_spawn_file_actions_adddup2(void *, int, int)"),
    destroyActions: libc.func("int posix_spawn_file_actions_destroy(void *)"),
    initAttributes: libc.func("int posix_spawnattr_init(void *)"),
    setFlags: libc.func("int posix_spawnattr_setflags(void *, short)"),
    setDefaultSignals: libc.func("int posix_spawnattr_setsigdefault(void *, void *)"),
    setSignalMask: libc.func("int posix_spawnattr_setsigmask(void *, void *)"),
    fcntl: libc.func("int fcntl(int, int, long)"),
    wait4: libc.func("int wait4(int, void *, int, void *)"),
  };
});

export class Child {
  readonly pid: number;
  /** Becomes readable when it ends. Negative before Linux 5.3. */
  readonly descriptor: number;
  ending: Omit<RunEnd, "thinnedSamples"> | undefined;
  private readonly startedAt = process.hrtime.bigint();

  /** It inherits this thread's events. */
  constructor(command: Command) {
    this.pid = start(command);
    this.descriptor = system().pidfdOpen(this.pid);
  }

  /** A command that is merely stopped has not. */
  hasEnded(): boolean {
    if (this.ending) return true;
    const [state, rusage] = [new Int32Array(1), new BigInt64Array(Rusage.Size)];
    if (c().wait4(this.pid, state, NO_HANG, rusage) === 0) return false;
    const nanoseconds = (at: number): number => Number(rusage[at]) * 1e9 + Number(rusage[at + 1]) * 1e3;
    const number = state[0] & 0x7f;
    const [name] = Object.entries(constants.signals).find(([, each]) => each === number) ?? [`SIG${number}`];
    this.ending = {
      status: number ? null : state[0] >> 8,
      signal: number ? (name as NodeJS.Signals) : null,
      wallNs: Number(process.hrtime.bigint() - this.startedAt),
      usage: {
        userNs: nanoseconds(Rusage.User),
        systemNs: nanoseconds(Rusage.System),
        maxResidentBytes: 1024 * Number(rusage[Rusage.MaxResident]),
        voluntarySwitches: Number(rusage[Rusage.Voluntary]),
        involuntarySwitches: Number(rusage[Rusage.Involuntary]),
      },
    };
    return true;
  }

  terminate(): void {
    try {
      if (!this.hasEnded()) process.kill(this.pid, "SIGTERM");
    } catch {
      // It has become another user's, as under sudo, and is waited for all the same.
    }
  }

  close(): void {
    if (this.descriptor >= 0) system().close(this.descriptor);
  }
}

function start({ path, words, descriptors }: Command): number {
  const { fcntl, spawn } = c();
  const actions = new Uint8Array(new ArrayBuffer(OPAQUE_BYTES));
  c().initActions(actions);
  // Going by way of a higher number, none is overwritten before its turn, and each loses its mark to be closed.
  const copies = descriptors.flatMap((ours, theirs) => {
    const copy: number = ours === "ignore" ? -1 : fcntl(ours, COPY_CLOSING_ON_EXEC, descriptors.length);
    if (copy < 0) return [];
    // Node has made the standard streams non-blocking, which few programs expect.
    if (theirs <= 2) fcntl(copy, SET_FLAGS, fcntl(copy, GET_FLAGS, 0) & ~NON_BLOCKING);
    c().addCopy(actions, copy, theirs);
    return [copy];
  });
  const environment = [...Object.entries(process.env).map(([name, value]) => `${name}=${value}`), null];
  const pid = new Int32Array(1);
  const run = (file: string, args: readonly string[]): number =>
    spawn(pid, file, actions, withDefaultSignals(), [...args, null], environment);
  let errno = run(path, words);
  // As a shell does for a script with no #! line.
  if (errno === constants.errno.ENOEXEC) errno = run("/bin/sh", ["sh", path, ...words.slice(1)]);
  c().destroyActions(actions);
  for (const copy of copies) system().close(copy);
  if (errno !== 0) throw new InputError(`cannot run ${words[0]}: ${getSystemErrorMap().get(-errno)?.[1]}`);
  return pid[0];
}

/** Node ignores SIGPIPE, and a program would inherit that. */
function withDefaultSignals(): Uint8Array {
  const attributes = new Uint8Array(new ArrayBuffer(OPAQUE_BYTES));
  c().initAttributes(attributes);
  c().setDefaultSignals(attributes, new Uint8Array(OPAQUE_BYTES).fill(0xff));
  c().setSignalMask(attributes, new Uint8Array(OPAQUE_BYTES));
  c().setFlags(attributes, SET_DEFAULT_SIGNALS | SET_SIGNAL_MASK);
  return attributes;
}
