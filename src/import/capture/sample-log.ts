import type { Address } from "../../util/address.ts";
import { DataFile } from "../../util/data-file.ts";
import { NO_PAYLOAD } from "./payloads.ts";
import type { TraceId } from "./traces.ts";
import { NO_WAIT, type WaitId } from "./wait-log.ts";

export interface SampleRow {
  trace: TraceId;
  /** An index into `Capture.tasks`. */
  task: number;
  /** -1 when not recorded. */
  cpu: number;
  /** Nanoseconds in unsigned halves. */
  timeLow: number;
  timeHigh: number;
  /** How many samples the row stands for: 1, except in `perf report` text. */
  weight: number;
  period: number;
  /** The leaf's stack pointer, in samples with a stack copy; otherwise 0. */
  stackPointer: Address;
  /** The time off the CPU that the sample begins, or ends as a wake-up. */
  wait: WaitId;
  /** Its own data in `Capture.payloads`. */
  payload: number;
}

export function emptyRow(): SampleRow {
  return {
    trace: 0,
    task: 0,
    cpu: -1,
    timeLow: 0,
    timeHigh: 0,
    weight: 1,
    period: 1,
    stackPointer: 0,
    wait: NO_WAIT,
    payload: NO_PAYLOAD,
  };
}

const ROW_BYTES = 52;
const BLOCK_BYTES = ROW_BYTES << 17;
/** Each pass has a buffer of its own, which stays until it is collected. */
const READ_BYTES = ROW_BYTES << 11;

/** A row for each sample, in time order. Full blocks go to a temporary file, so memory does not grow with samples. */
export class SampleLog {
  private readonly block = new DataView(new ArrayBuffer(BLOCK_BYTES));
  private used = 0;
  private file: DataFile | undefined;

  get length(): number {
    return ((this.file?.size ?? 0) + this.used) / ROW_BYTES;
  }

  append(row: SampleRow): void {
    if (this.used === BLOCK_BYTES) this.spill();
    const { block, used: at } = this;
    block.setInt32(at, row.trace, true);
    block.setInt32(at + 4, row.task, true);
    block.setInt32(at + 8, row.cpu, true);
    block.setUint32(at + 12, row.timeLow, true);
    block.setUint32(at + 16, row.timeHigh, true);
    block.setFloat64(at + 20, row.weight, true);
    block.setFloat64(at + 28, row.period, true);
    block.setFloat64(at + 36, row.stackPointer, true);
    block.setInt32(at + 44, row.wait, true);
    block.setInt32(at + 48, row.payload, true);
    this.used += ROW_BYTES;
  }

  /** Yields one reused object. */
  *rows(): Generator<SampleRow> {
    const row = emptyRow();
    for (const [block, length] of this.blocks()) {
      for (let at = 0; at < length; at += ROW_BYTES) yield readRow(block, at, row);
    }
  }

  /** The same, without a generator's cost for each row. */
  visit(take: (row: SampleRow) => void): void {
    const row = emptyRow();
    for (const [block, length] of this.blocks()) {
      for (let at = 0; at < length; at += ROW_BYTES) take(readRow(block, at, row));
    }
  }

  close(): void {
    this.file?.close();
  }

  private *blocks(): Generator<[DataView, number]> {
    const { file } = this;
    if (file) {
      const bytes = new Uint8Array(READ_BYTES);
      for (let at = 0; at < file.size; at += READ_BYTES)
        yield [new DataView(bytes.buffer), file.readInto(bytes, at, READ_BYTES)];
    }
    yield [this.block, this.used];
  }

  private spill(): void {
    this.file ??= DataFile.temporary("the list of samples");
    this.file.write(new Uint8Array(this.block.buffer), this.file.size);
    this.used = 0;
  }
}

function readRow(block: DataView, at: number, row: SampleRow): SampleRow {
  row.trace = block.getInt32(at, true);
  row.task = block.getInt32(at + 4, true);
  row.cpu = block.getInt32(at + 8, true);
  row.timeLow = block.getUint32(at + 12, true);
  row.timeHigh = block.getUint32(at + 16, true);
  row.weight = block.getFloat64(at + 20, true);
  row.period = block.getFloat64(at + 28, true);
  row.stackPointer = block.getFloat64(at + 36, true);
  row.wait = block.getInt32(at + 44, true);
  row.payload = block.getInt32(at + 48, true);
  return row;
}
