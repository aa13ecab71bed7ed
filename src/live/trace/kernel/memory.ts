/** The running kernel's memory. Its code there shows what boot patched in: static calls, security hooks, modules. */
import { closeSync, openSync, readSync } from "node:fs";
import { SegmentType } from "../../../binary/formats/elf.ts";
import type { Address } from "../../../util/address.ts";

const HEADER_BYTES = 64 << 10;
const SEGMENT_BYTES = 56;

/** /proc/kcore is an ELF file, but one whose offsets are too large for `ElfFile`'s numbers. */
export class KernelMemory {
  private readonly descriptor = openSync("/proc/kcore", "r");
  private readonly segments: { offset: bigint; start: bigint; size: bigint }[] = [];

  /** Throws what `isFileProblem` recognises. */
  constructor() {
    const header = this.read(0n, HEADER_BYTES);
    const tableAt = Number(header.readBigUInt64LE(32));
    for (let index = 0; index < header.readUInt16LE(56); index++) {
      const at = tableAt + index * SEGMENT_BYTES;
      const [offset, start, size] = [8, 16, 32].map((field) => header.readBigInt64LE(at + field));
      if (header.readUInt32LE(at) === SegmentType.Load) this.segments.push({ offset, start, size });
    }
  }

  bytesAt(address: Address, length: number): Uint8Array {
    const at = BigInt(address);
    const segment = this.segments.find(({ start, size }) => at >= start && at < start + size);
    return segment ? this.read(segment.offset + at - segment.start, length) : new Uint8Array(0);
  }

  close(): void {
    closeSync(this.descriptor);
  }

  private read(position: bigint, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(this.descriptor, bytes, 0, length, position));
  }
}
