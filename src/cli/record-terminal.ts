/** How `record` uses a terminal that it shares with the command, and that may close before it is done. */
import { closeSync, fstatSync, futimesSync } from "node:fs";
import { isatty } from "node:tty";
import type { Plan } from "../judge/plan/plan.ts";
import { type Style, styleFor } from "../output/terminal/style.ts";
import { unlessFileProblem } from "../util/files.ts";
import { counted } from "../util/text.ts";
import { dropProgress, print, showProgress } from "./terminal.ts";

const QUIET_MS = 700;

/** Where `record`'s own text goes. */
export interface Voice {
  style: Style;
  say(text: string): Promise<void>;
}

export function voiceOn(stream: NodeJS.WriteStream & { fd: number }): Voice {
  const terminals = [0, 1, 2].filter(isatty);
  const hasClosed = (descriptor: number): boolean => terminals.includes(descriptor) && !isatty(descriptor);
  // Node aborts at exit if it cannot restore a terminal's settings, unless the descriptor is closed.
  process.on("exit", () => terminals.filter(hasClosed).forEach(closeSync));
  return { style: styleFor(stream), say: async (text) => (hasClosed(stream.fd) ? undefined : print(text, stream)) };
}

/**
 * Progress must not garble what the command writes to the same terminal. So it keeps to the right of the line, and ends
 * for good once the command has written, which shows in the terminal's modification time if that was set far back.
 */
export function recordingProgress({ attaches }: Plan): ((samples: number) => void) | undefined {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === "dumb") return undefined;
  const setTimeBack = (): unknown => unlessFileProblem(() => futimesSync(stderr.fd, fstatSync(stderr.fd).atime, 0));
  const startedAt = performance.now();
  let isOursAlone = true;
  if (!attaches) setTimeBack();
  return (samples) => {
    const elapsed = performance.now() - startedAt;
    if (elapsed < QUIET_MS || !isOursAlone) return;
    isOursAlone = attaches || unlessFileProblem(() => fstatSync(stderr.fd).mtimeMs) === 0;
    if (!isOursAlone) return dropProgress();
    const text = `recording: ${Math.floor(elapsed / 1000)} s, ${counted(samples, "sample")}`;
    showProgress(attaches ? `${text}; Ctrl-C stops` : text.padStart(stderr.columns - 1));
    if (!attaches) setTimeBack();
  };
}
