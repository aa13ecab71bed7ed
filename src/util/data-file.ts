import { closeSync, mkdtempSync, openSync, readSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeFully } from "./atomic-file.ts";
import type { ByteSource } from "./byte-source.ts";
import { InputError, systemReason } from "./errors.ts";
import { printable } from "./text.ts";

/** Turns a failed system call into a one-line `InputError`, and leaves other errors as they are. */
export function explained(error: unknown, action: string): unknown {
  const reason = systemReason(error);
  return reason ? new InputError(`cannot ${action}: ${reason}`) : error;
}

let chosenFolder: string | undefined;

/** For work that must not fail late for want of TMPDIR, and has a folder that it can write to. The result undoes it. */
export function keepTemporaryFilesIn(folder: string): () => void {
  chosenFolder = folder;
  return () => {
    chosenFolder = undefined;
  };
}

/** An open regular file that is read by position. */
export class DataFile implements ByteSource {
  private open = true;

  /** `name` is printable, for messages. */
  constructor(
    readonly descriptor: number,
    public size: number,
    readonly name: string,
  ) {}

  /** Has no name on disk, so it goes away however the process ends. */
  static temporary(name: string): DataFile {
    try {
      const folder = mkdtempSync(join(chosenFolder ?? tmpdir(), "stackproof-"));
      try {
        return new DataFile(openSync(join(folder, "data"), "wx+", 0o600), 0, name);
      } finally {
        rmSync(folder, { recursive: true });
      }
    } catch (error) {
      throw temporaryFailure(error);
    }
  }

  /** Returns how many bytes there were. */
  readInto(target: Uint8Array, offset: number, length: number): number {
    const wanted = offset >= 0 ? Math.min(length, this.size - offset) : 0;
    let done = 0;
    try {
      while (done < wanted) {
        const count = readSync(this.descriptor, target, done, wanted - done, offset + done);
        if (count === 0) throw new InputError(`${this.name} changed while it was being read`);
        done += count;
      }
    } catch (error) {
      throw explained(error, `read ${this.name}`);
    }
    return done;
  }

  read(offset: number, length: number): Uint8Array {
    const bytes = new Uint8Array(offset >= 0 ? Math.max(0, Math.min(length, this.size - offset)) : 0);
    this.readInto(bytes, offset, bytes.length);
    return bytes;
  }

  /** For temporary files. */
  write(bytes: Uint8Array, offset: number): void {
    try {
      writeFully(this.descriptor, bytes, offset);
    } catch (error) {
      throw temporaryFailure(error);
    }
    this.size = Math.max(this.size, offset + bytes.length);
  }

  close(): void {
    if (this.open && this.descriptor !== 0) closeSync(this.descriptor);
    this.open = false;
  }
}

function temporaryFailure(error: unknown): unknown {
  if (chosenFolder) return error;
  return explained(error, `write a temporary file in ${printable(tmpdir())} (set TMPDIR to use another folder)`);
}
