import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fsyncSync,
  openSync,
  realpathSync,
  renameSync,
  type Stats,
  statSync,
  writeSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError, systemReason } from "./errors.ts";
import { temporary } from "./temporary.ts";

export const OWNER_ONLY = 0o600;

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

/** For before work that takes long. */
export function requireWritableFolder(path: string): void {
  try {
    accessSync(dirname(path), constants.W_OK);
  } catch (error) {
    throw new InputError(`cannot write ${path}: ${systemReason(error)}`);
  }
}

/**
 * Fills a temporary file and renames it over `path`, so that an error, a full disk or an interrupt leaves what was
 * there before. The new file is open to no more than `mode` allows, nor to more than the old one was.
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
    const partial = join(dirname(target), `.${basename(target).slice(0, 100)}.${process.pid}.tmp`);
    const discard = temporary(partial);
    try {
      await fillAndClose(openSync(partial, "wx", existing ? OWNER_ONLY : mode), async (file) => {
        if (existing) inheritAccess(file.descriptor, existing, mode);
        await fill(file);
        fsyncSync(file.descriptor);
      });
      renameSync(partial, target);
    } finally {
      discard();
    }
  } catch (error) {
    const reason = systemReason(error);
    throw reason ? new InputError(`cannot write ${path}: ${reason}`) : error;
  }
}

function inheritAccess(descriptor: number, old: Stats, mode: number): void {
  let kept = old.mode & mode;
  try {
    fchownSync(descriptor, process.geteuid?.() === 0 ? old.uid : -1, old.gid);
  } catch {
    // The old group's rights must not pass to another.
    kept &= ~0o070;
  }
  try {
    fchmodSync(descriptor, kept);
  } catch {
    // Some file systems have no modes to set, and the file is private as it is.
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
