import { spawn } from "node:child_process";
import { rmSync } from "node:fs";
import type { Socket } from "node:net";

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/**
 * Removes a file or a folder however this process ends. The function returned removes it now instead.
 *
 * A signal handler would not run during a long computation, nor after a crash. So a shell waits for its input to close,
 * in a session of its own that Ctrl-C does not reach. It holds standard error, so whoever reads that sees it finish.
 */
export function temporary(path: string): () => void {
  const cleaner = spawn("/bin/sh", ["-c", 'read -r _; PATH=$PATH:/bin:/usr/bin; exec rm -rf -- "$0"', path], {
    detached: true,
    stdio: ["pipe", "ignore", "inherit"],
  });
  // Without a shell, only an orderly exit cleans up.
  cleaner.on("error", () => {}).unref();
  (cleaner.stdin as Socket | null)?.unref();
  const remove = (): void => {
    process.off("exit", remove);
    rmSync(path, { recursive: true, force: true });
    if (cleaner.pid) cleaner.kill("SIGKILL");
  };
  process.on("exit", remove);
  return remove;
}
