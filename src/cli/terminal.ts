/** All that the commands write outside files: results on stdout, warnings and progress on stderr. */

import { styleFor } from "../output/terminal/style.ts";
import { limitOn } from "../util/proc.ts";
import { percent, printable } from "../util/text.ts";

const QUIET_MS = 700;
const REDRAW_MS = 150;
let showingProgress = false;

/** Waits while stdout is full, so that a slow reader does not make output pile up in memory. */
export async function print(data: string | Uint8Array, stream: NodeJS.WriteStream = process.stdout): Promise<void> {
  clearProgress();
  await new Promise((resolve) => stream.write(data, resolve));
}

export function warn(message: string): void {
  clearProgress();
  process.stderr.write(`${styleFor(process.stderr).yellow("warning:")} ${printable(message)}\n`);
}

export function printError(message: string): void {
  clearProgress();
  process.stderr.write(`${styleFor(process.stderr).red("error:")} ${printable(message)}\n`);
}

export function printOutOfMemory(cause = "out of memory"): void {
  const bytes = Math.min(limitOn("address space"), limitOn("data size"));
  const limit = bytes < Number.POSITIVE_INFINITY ? ` (ulimit allows ${Math.round(bytes / 2 ** 20)} MiB)` : "";
  printError(`${cause}${limit}: allow more, or read fewer samples with --pid, --tid, --comm or --event`);
}

/** Shows how far a long read has come, on a terminal only. */
export function progressFor(name: string): ((done: number, total: number | undefined) => void) | undefined {
  if (!process.stderr.isTTY) return undefined;
  let next = Date.now() + QUIET_MS;
  return (done, total) => {
    if (Date.now() < next) return;
    next = Date.now() + REDRAW_MS;
    const amount = total ? percent(Math.min(done, total), total) : `${Math.round(done / 1e6)} MB`;
    showProgress(`reading ${printable(name).slice(-50)}: ${amount}`);
  };
}

/** The cursor goes back to the start of the line, so that whatever else writes to the terminal starts there. */
export function showProgress(text: string): void {
  process.stderr.write(`\r${text}\x1b[K\r`);
  showingProgress = true;
}

export function clearProgress(): void {
  if (showingProgress) process.stderr.write("\r\x1b[K");
  showingProgress = false;
}

/** Another program has written over it, so its line is no longer ours to clear. */
export function dropProgress(): void {
  showingProgress = false;
}
