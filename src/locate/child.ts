import { spawnSync } from "node:child_process";

/**
 * Runs a script in a second Node process and waits for its output. Names are looked up from synchronous code, and
 * this is how that code reaches the libraries that are asynchronous only. Undefined if the script fails.
 */
export function runScript(
  script: string,
  args: string[],
  options: { input?: Uint8Array; maxBuffer?: number; timeout?: number } = {},
): Buffer | undefined {
  const { status, stdout } = spawnSync(process.execPath, ["-e", script, "--", ...args], {
    ...options,
    env: { ...process.env, NODE_OPTIONS: "" },
  });
  return status === 0 ? stdout : undefined;
}
