import type { Address } from "../../util/address.ts";
import type { SampleRecord } from "../records.ts";
import type { StackId } from "./stacks.ts";

const MOST_COPIES = 1024;
const MOST_BYTES = 8 << 20;

/** A sample's stack from its leaf's caller outwards. */
export interface KeptCopy {
  readonly task: number;
  readonly stack: StackId;
  readonly stackPointer: Address;
  /** The copy ran out before the stack did. */
  readonly isCut: boolean;
  /** From `stackPointer` on. */
  readonly bytes: Uint8Array;
}

/** Some of the stack copies, spread evenly over the recording, so that joining can compare what their frames hold. */
export class KeptCopies {
  all: KeptCopy[] = [];
  /** How many were given to `keep`, with those that have since made room. */
  offered = 0;
  private bytes = 0;
  private stride = 1;
  private seen = 0;

  /** Call it once for each sample with a copy. */
  wantsNext(): boolean {
    return this.seen++ % this.stride === 0;
  }

  /** Keeps the bytes from `start` to `end` of the sample's copy. */
  keep(copy: Omit<KeptCopy, "bytes">, { view, stackAt, stackSize }: SampleRecord, start: number, end: number): void {
    const length = Math.min(end, stackSize) - start;
    if (length <= 0) return;
    this.offered++;
    this.all.push({ ...copy, bytes: new Uint8Array(view.buffer, view.byteOffset + stackAt + start, length).slice() });
    this.bytes += length;
    if (this.all.length < MOST_COPIES && this.bytes < MOST_BYTES) return;
    this.all = this.all.filter((_, index) => index % 2 === 0);
    this.bytes = this.all.reduce((sum, { bytes }) => sum + bytes.length, 0);
    this.stride *= 2;
  }
}
