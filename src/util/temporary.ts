import { rmSync } from "node:fs";

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** Has a path removed if the process ends. The function returned calls that off. */
type Guard = (path: string) => () => void;

/**
 * Handlers run only between turns of the event loop, so they delay an interrupt during a long computation. It still
 * ends the process, unless the program that hosts us handles that signal itself.
 */
let guard: Guard = (path) => {
  const release = (): void => {
    process.off("exit", remove);
    for (const signal of STOP_SIGNALS) process.off(signal, interrupted);
  };
  const remove = (): void => removePath(path);
  const interrupted = (signal: NodeJS.Signals): void => {
    release();
    remove();
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  };
  process.on("exit", remove);
  for (const signal of STOP_SIGNALS) process.on(signal, interrupted);
  return release;
};

/** For a process that has another to clean up after it. */
export function guardTemporariesWith(other: Guard): void {
  guard = other;
}

/** Removes a file or a folder if the process exits or is interrupted. The function returned removes it now instead. */
export function temporary(path: string): () => void {
  const release = guard(path);
  return () => {
    removePath(path);
    release();
  };
}

export function removePath(path: string): void {
  rmSync(path, { recursive: true, force: true });
}
