const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/**
 * Runs `cleanUp` if the process exits or is interrupted. The function returned runs it now instead.
 * An interrupt still ends the process, unless the program that hosts us handles that signal itself.
 */
export function onExit(cleanUp: () => void): () => void {
  const finish = (): void => {
    process.off("exit", finish);
    for (const signal of SIGNALS) process.off(signal, interrupted);
    cleanUp();
  };
  const interrupted = (signal: NodeJS.Signals): void => {
    finish();
    if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
  };
  process.on("exit", finish);
  for (const signal of SIGNALS) process.on(signal, interrupted);
  return finish;
}
