import { closeSync, fsyncSync, openSync, realpathSync, renameSync, rmSync, statSync, writeSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError, systemReason } from "./errors.ts";
import { onExit } from "./exit.ts";

export interface OutputFile {
  readonly descriptor: number;
  /** Writes all of the bytes, at the end or at a given position. */
  write(data: Uint8Array | string, position?: number): void;
}

/** Refuses an output path that is one of the inputs under any name. */
export function refuseToOverwrite(output: string, inputs: readonly string[]): void {
  const target = statSync(output, { throwIfNoEntry: false });
  for (const input of inputs) {
    const source = statSync(input === "-" ? "/dev/stdin" : input, { throwIfNoEntry: false });
    if (target?.isFile() && source?.ino === target.ino && source.dev === target.dev) {
      throw new InputError(`${output} is the input: choose another name for the output`);
    }
  }
}

/**
 * Fills a temporary file and renames it over `path`, so that an error, a full disk or an interrupt leaves what was
 * there before. Signals are handled between turns of the event loop, so a long `fill` should await now and then.
 */
export async function writeAtomically(
  path: string,
  fill: (file: OutputFile) => void | Promise<void>,
  mode = 0o666,
): Promise<void> {
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    // Renaming over /dev/null or a pipe would replace it.
    if (existing && !existing.isFile()) return await fillAndClose(openSync(path, "w"), fill);
    const target = existing ? realpathSync(path) : path;
    const temporary = join(dirname(target), `.${basename(target).slice(0, 100)}.${process.pid}.tmp`);
    const discard = onExit(() => rmSync(temporary, { force: true }));
    try {
      await fillAndClose(openSync(temporary, "wx", mode), async (file) => {
        await fill(file);
        fsyncSync(file.descriptor);
      });
      renameSync(temporary, target);
    } finally {
      discard();
    }
  } catch (error) {
    const reason = systemReason(error);
    throw reason ? new InputError(`cannot write ${path}: ${reason}`) : error;
  }
}

async function fillAndClose(descriptor: number, fill: (file: OutputFile) => void | Promise<void>): Promise<void> {
  try {
    await fill({ descriptor, write: (data, position) => writeFully(descriptor, data, position) });
  } finally {
    closeSync(descriptor);
  }
}

export function writeFully(descriptor: number, data: Uint8Array | string, position?: number): void {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  for (let done = 0; done < bytes.length; ) {
    done += writeSync(descriptor, bytes, done, bytes.length - done, position === undefined ? null : position + done);
  }
}
