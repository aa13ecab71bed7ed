import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { InputError } from "../util/errors.ts";
import { STOP_SIGNALS } from "../util/temporary.ts";

export interface Exit {
  /** perf passes on its command's exit status, and the signal that ended it. */
  status: number | null;
  signal: NodeJS.Signals | null;
  /** This process was asked to stop. */
  interrupted: boolean;
}

/** Keeps the signals that ask this process to stop from ending it, until the function returned is called. */
export function holdStopSignals(onSignal: () => void = () => {}): () => void {
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal);
  return () => {
    for (const signal of STOP_SIGNALS) process.off(signal, onSignal);
  };
}

/**
 * Starts perf, and has it interrupted if this process ends first, even by SIGKILL: a shell waits for its input to close.
 * That shell starts first, since on a busy machine perf may be well under way before this thread runs again.
 */
export function spawnStoppingWithUs([program, ...args]: readonly string[], stdio: StdioOptions): ChildProcess {
  const watcher = spawn("/bin/sh", ["-c", 'read -r pid || exit; read -r _; kill -INT "$pid"'], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watcher.on("error", () => {});
  watcher.stdin?.on("error", () => {});
  const callOff = (): unknown => watcher.pid && watcher.kill("SIGKILL");
  try {
    const perf = spawn(program, args, { stdio });
    if (perf.pid) watcher.stdin?.write(`${perf.pid}\n`);
    else callOff();
    return perf.once("exit", callOff);
  } catch (error) {
    callOff();
    throw error;
  }
}

/** Runs perf to its end. A request to stop reaches it as SIGINT, on which it completes its file. */
export async function runPerf(words: string[], stdio: StdioOptions, onStart?: (pid: number) => void): Promise<Exit> {
  const child = spawnStoppingWithUs(words, stdio);
  if (child.pid) onStart?.(child.pid);
  let interrupted = false;
  const release = holdStopSignals(() => {
    interrupted = true;
    child.kill("SIGINT");
  });
  try {
    const [status, signal] = await once(child, "exit");
    return { status, signal, interrupted };
  } catch (error) {
    throw new InputError(`cannot run ${words[0]}: ${(error as Error).message}`);
  } finally {
    release();
  }
}

/** How the command ended, if that is worth a remark. */
export function abnormalExit({ status, signal, interrupted }: Exit): string | undefined {
  if (interrupted || !(status || signal)) return undefined;
  return signal ? `the command was ended by ${signal}` : `the command exited with status ${status}`;
}
