import type { Section } from "../../import/perf-data/header.ts";
import { MOST_PACKED_BYTES } from "../../import/perf-data/packing.ts";
import type { OutputFile } from "../../util/atomic-file.ts";
import type { DataFile } from "../../util/data-file.ts";

const BLOCK_BYTES = MOST_PACKED_BYTES;

/** Little-endian 64-bit words. */
export function words(...values: number[]): Uint8Array {
  return new Uint8Array(BigUint64Array.from(values, BigInt).buffer);
}

/** Appends to a file through one reused block. */
export class BlockWriter {
  readonly bytes = new Uint8Array(BLOCK_BYTES);
  readonly view = new DataView(this.bytes.buffer);
  private used = 0;
  private flushed = 0;

  constructor(private readonly file: Pick<OutputFile, "write">) {}

  get position(): number {
    return this.flushed + this.used;
  }

  /** Sets aside room for the caller to fill at once, and returns its offset in `bytes`. At most a block. */
  reserve(length: number): number {
    if (this.used + length > BLOCK_BYTES) this.flush();
    this.used += length;
    return this.used - length;
  }

  append(data: Uint8Array): Section {
    const offset = this.position;
    for (let at = 0; at < data.length; at += BLOCK_BYTES) {
      const piece = data.subarray(at, at + BLOCK_BYTES);
      this.bytes.set(piece, this.reserve(piece.length));
    }
    return { offset, size: data.length };
  }

  copy(source: DataFile, { offset, size }: Section): void {
    for (let at = 0; at < size; at += BLOCK_BYTES)
      this.append(source.read(offset + at, Math.min(BLOCK_BYTES, size - at)));
  }

  overwrite(position: number, data: Uint8Array): void {
    this.flush();
    this.file.write(data, position);
  }

  flush(): void {
    if (this.used === 0) return;
    this.file.write(this.bytes.subarray(0, this.used), this.flushed);
    this.flushed += this.used;
    this.used = 0;
  }
}
