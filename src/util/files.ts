import { closeSync, constants, fstatSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import type { ByteSource } from "./byte-source.ts";
import { FormatError, InputError, isDamage } from "./errors.ts";
import { lazy } from "./memo.ts";
import { limitOn } from "./proc.ts";
import { printable } from "./text.ts";

const CHUNK_BYTES = 1 << 20;

/** By last use, the latest last. */
const descriptors = new Map<FileSource, number>();
/** A second thread has as many, and the recording's own files need the rest. */
const mostDescriptors = lazy(() => Math.min(limitOn("open files"), 4096) / 4);

/** An open regular file. Where descriptors are scarce, it lends its own to others and opens the same file again. */
export class FileSource implements ByteSource {
  readonly size: number;
  readonly inode: bigint;
  readonly device: bigint;
  /** When anything about the file last changed, in milliseconds. */
  readonly changedAt: number;
  /** Tells it from a later file that is given the same inode. */
  private readonly madeAt: bigint;
  private isClosed = false;

  /** Throws what `isFileProblem` recognises. */
  constructor(readonly path: string) {
    const stats = fstatSync(this.open(), { bigint: true });
    this.size = stats.isFile() ? Number(stats.size) : 0;
    this.inode = stats.ino;
    this.device = stats.dev;
    this.changedAt = Number(stats.ctimeMs);
    this.madeAt = stats.birthtimeNs;
  }

  read(offset: number, length: number): Uint8Array {
    return this.readUnsized(offset, Math.max(0, Math.min(length, this.size - offset)));
  }

  /** Reads whatever `size` says, since files under /proc claim to be empty. */
  readUnsized(offset: number, length: number): Uint8Array {
    const bytes = Buffer.allocUnsafeSlow(length);
    let filled = 0;
    while (filled < length) {
      const count = readSync(this.descriptor(), bytes, filled, length - filled, offset + filled);
      if (count === 0) break;
      filled += count;
    }
    return new Uint8Array(bytes.buffer, 0, filled);
  }

  /** The whole contents, up to a limit. */
  readAll(limit: number): Uint8Array {
    const pieces: Uint8Array[] = [];
    for (let at = 0; at <= limit && this.size <= limit; ) {
      const piece = this.readUnsized(at, Math.max(this.size - at, CHUNK_BYTES));
      if (piece.length === 0) return pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
      pieces.push(piece);
      at += piece.length;
    }
    throw new FormatError(`larger than ${limit >> 20} MiB`);
  }

  close(): void {
    this.release();
    this.isClosed = true;
  }

  private descriptor(): number {
    const descriptor = descriptors.get(this) ?? this.reopen();
    descriptors.delete(this);
    descriptors.set(this, descriptor);
    return descriptor;
  }

  private open(): number {
    const { path } = this;
    // Merely opening a device can act on it. O_NONBLOCK covers a FIFO that is swapped in after this test.
    if (path.includes("\0") || !statSync(path).isFile()) throw new FormatError("not a regular file");
    if (descriptors.size >= mostDescriptors()) descriptors.keys().next().value?.release();
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
    descriptors.set(this, descriptor);
    return descriptor;
  }

  private reopen(): number {
    if (this.isClosed) throw new FormatError("the file is closed");
    const stats = unlessFileProblem(() => fstatSync(this.open(), { bigint: true }));
    const isSame = stats?.ino === this.inode && stats.dev === this.device && stats.birthtimeNs === this.madeAt;
    if (isSame) return descriptors.get(this) as number;
    this.release();
    throw new InputError(`${printable(this.path)} was replaced or removed while it was being read`);
  }

  private release(): void {
    const descriptor = descriptors.get(this);
    if (descriptor !== undefined) closeSync(descriptor);
    descriptors.delete(this);
  }
}

export function* chunksOf(source: ByteSource): Generator<Uint8Array> {
  for (let at = 0; at < source.size; at += CHUNK_BYTES) yield source.read(at, CHUNK_BYTES);
}

/** The file is absent, refused by the system, or damaged. */
export function isFileProblem(error: unknown): error is NodeJS.ErrnoException {
  return isDamage(error) || (error instanceof Error && "syscall" in error && !isShortage(error));
}

/** It says nothing about the file, so it must not pass for a missing one. */
function isShortage(error: Error): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "EMFILE" || code === "ENFILE" || code === "ENOMEM";
}

export function unlessFileProblem<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (isFileProblem(error)) return undefined;
    throw error;
  }
}

export function withFile<T>(path: string, use: (file: FileSource) => T): T {
  const file = new FileSource(path);
  try {
    return use(file);
  } finally {
    file.close();
  }
}

/** A small file such as those under /proc, or undefined. */
export function smallFile(path: string): Buffer | undefined {
  return unlessFileProblem(() => withFile(path, (file) => Buffer.from(file.readAll(64 << 20))));
}

export function namesIn(folder: string): string[] {
  return unlessFileProblem(() => readdirSync(folder).sort()) ?? [];
}

/** Throws what `isFileProblem` recognises. The file stays open until `closeElf`. */
