/**
 * The recording while it is being made: perf's pipe format, in time order and compressed, so that it can be read
 * however `record` ends. Unless they are asked for, it holds no stack copies and no registers.
 */
import type { PerfEvent } from "../../import/perf-data/event.ts";
import { Feature, MAX_RECORD_BYTES, SampleField } from "../../import/perf-data/format.ts";
import { END_OF_ROUND, featureRecord, PIPE_HEADER } from "../../import/perf-data/made-records.ts";
import { COMPRESSION_FEATURE, MOST_PACKED_BYTES, type Packer } from "../../import/perf-data/packing.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import { RegisterAbi } from "../../import/records.ts";
import type { StoredStack } from "../../import/unwind/stored-stack.ts";
import { writeFully } from "../../util/atomic-file.ts";
import type { DataFile } from "../../util/data-file.ts";

/** A recording that is killed loses about this much. */
const FLUSH_MS = 250;
/** The words for the registers' ABI and for the stack's two sizes, and padding. */
const USER_STATE_BYTES = 32;

/** How many bytes a sample has left for its stored stack. */
export function roomForStack({ start, end, userStateStart, userStateEnd }: Sample, event: PerfEvent): number {
  return MAX_RECORD_BYTES - (end - start) + (userStateEnd - userStateStart) - event.registerBytes - USER_STATE_BYTES;
}

export class Spool {
  private readonly bytes = new Uint8Array(MOST_PACKED_BYTES);
  private readonly view = new DataView(this.bytes.buffer);
  private used = 0;
  private flushedAt = performance.now();

  constructor(
    readonly file: DataFile,
    private readonly packer: Packer,
  ) {
    this.write(PIPE_HEADER);
    this.write(featureRecord(Feature.Unfinished));
    this.write(featureRecord(Feature.Compressed, COMPRESSION_FEATURE));
  }

  /** For perf's own records, which are not compressed. Gives its offset. */
  header(record: Uint8Array): number {
    this.flush();
    this.write(record);
    return this.file.size - record.length;
  }

  record(record: Uint8Array): void {
    this.bytes.set(record, this.reserve(record.length));
  }

  wholeSample(sample: Sample): void {
    const start = this.reserve(sample.end - sample.start);
    this.endSample(start, this.copy(sample, sample.start, sample.end, start));
  }

  /** With what unwinding found in the place of the registers and the stack. */
  strippedSample(sample: Sample, event: PerfEvent, stack: StoredStack): void {
    const capacity = (stack.size + 7) & ~7;
    const start = this.reserve(MAX_RECORD_BYTES);
    let at = this.copy(sample, sample.start, sample.userStateStart, start);
    if (event.fields & SampleField.UserRegisters) {
      at = this.putWord(at, capacity ? RegisterAbi.Unwound : RegisterAbi.None);
      if (capacity) at = this.putZeros(at, event.registerBytes);
    }
    if (event.fields & SampleField.UserStack) at = this.putWord(at, capacity);
    if (capacity) {
      this.bytes.set(stack.bytes.subarray(0, stack.size), at);
      at = this.putWord(this.putZeros(at + stack.size, capacity - stack.size), stack.size);
    }
    this.endSample(start, this.copy(sample, sample.userStateEnd, sample.end, at));
  }

  flushIfDue(): void {
    if (performance.now() - this.flushedAt >= FLUSH_MS) this.flush();
  }

  flush(): void {
    const { bytes, used } = this;
    if (used === 0) return;
    this.flushedAt = performance.now();
    this.used = 0;
    bytes.set(END_OF_ROUND, used);
    this.write(this.packer.pack(bytes.subarray(0, used + END_OF_ROUND.length)));
  }

  private write(bytes: Uint8Array): void {
    writeFully(this.file.descriptor, bytes, this.file.size);
    this.file.size += bytes.length;
  }

  private reserve(size: number): number {
    if (this.used + size + END_OF_ROUND.length > this.bytes.length) this.flush();
    this.used += size;
    return this.used - size;
  }

  private endSample(start: number, end: number): void {
    this.view.setUint16(start + 6, end - start, true);
    this.used = end;
  }

  private putWord(at: number, value: number): number {
    this.view.setUint32(at, value, true);
    this.view.setUint32(at + 4, 0, true);
    return at + 8;
  }

  private putZeros(at: number, count: number): number {
    this.bytes.fill(0, at, at + count);
    return at + count;
  }

  private copy({ view }: Sample, from: number, to: number, target: number): number {
    if (to > from) this.bytes.set(new Uint8Array(view.buffer, view.byteOffset + from, to - from), target);
    return target + to - from;
  }
}
