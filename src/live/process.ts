import { type StdioOptions, spawn } from "node:child_process";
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
 * Has perf interrupted if this process ends first, even by SIGKILL: a shell waits for its input to close. The function
 * returned calls that off.
 */
export function stopWithUs(perf: number | undefined): () => void {
  if (!perf) return () => {};
  const watcher = spawn("/bin/sh", ["-c", 'read -r _; kill -INT "$0"', `${perf}`], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watcher.on("error", () => {});
  return () => watcher.pid && watcher.kill("SIGKILL");
}

/** Runs perf to its end. A request to stop reaches it as SIGINT, on which it completes its file. */
export async function runPerf(
  [program, ...args]: string[],
  stdio: StdioOptions,
  onStart?: (pid: number) => void,
): Promise<Exit> {
  const child = spawn(program, args, { stdio });
  if (child.pid) onStart?.(child.pid);
  const callOff = stopWithUs(child.pid);
  let interrupted = false;
  const release = holdStopSignals(() => {
    interrupted = true;
    child.kill("SIGINT");
  });
  try {
    const [status, signal] = await once(child, "exit");
    return { status, signal, interrupted };
  } catch (error) {
    throw new InputError(`cannot run ${program}: ${(error as Error).message}`);
  } finally {
    callOff();
    release();
  }
}

/** How the command ended, if that is worth a remark. */
export function abnormalExit({ status, signal, interrupted }: Exit): string | undefined {
  if (interrupted || !(status || signal)) return undefined;
  return signal ? `the command was ended by ${signal}` : `the command exited with status ${status}`;
}
