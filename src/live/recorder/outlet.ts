/** Where every record leaves the draining thread, whether it came from our own rings or from perf's pipe. */
import type { PerfEvent } from "../../import/perf-data/event.ts";
import { EventTable } from "../../import/perf-data/event-table.ts";
import { AttrField, RECORD_HEADER_BYTES, RecordType } from "../../import/perf-data/format.ts";
import { attributeRecord, END_OF_ROUND, nameRecord } from "../../import/perf-data/made-records.ts";
import { Sample } from "../../import/perf-data/sample.ts";
import { viewOf } from "../../util/cursor.ts";
import type { Message } from "./protocol.ts";
import { BLOCK_BYTES, type Queue } from "./queue.ts";

/**
 * Sees records as soon as they are drained, while their process is most likely alive. They come one CPU after another,
 * so within a round they are not in time order. Their bytes are reused. Whatever time it takes, the rings fill meanwhile.
 */
export interface Observer {
  /** It may put a record of its own before the sample, with `Outlet.append`. */
  sample?(sample: Sample, event: PerfEvent): void;
  /** False leaves the sample out, unobserved. */
  keeps?(sample: Sample, event: PerfEvent): boolean;
  otherRecord?(type: number, record: DataView): void;
  /** Whether a sample's thread has run no code of its own since. */
  isStill?(sample: Sample, event: PerfEvent): boolean;
  /** Before the rings are drained. */
  roundBegins?(): void;
  roundEnded?(): void;
  /** What it sends now reaches the other thread before the records that it has seen. */
  beforeSending?(): void;
  /** How long records may wait in the rings. */
  readonly longestWaitMs?: number;
}

const USUAL_WAIT_MS = 20;
/** From this fullness of the queue on, the share of samples that is kept halves with each further step. */
const [THINNING_STARTS, THINNING_STEP] = [0.5, 0.05];

export class Outlet {
  readonly events = new EventTable();
  readonly observers: Observer[] = [];
  thinnedSamples = 0;
  private readonly sample = new Sample();
  private readonly firstIds: bigint[] = [];
  private block = -1;
  /** Offsets in the queue: what has been sent, what has been written, and the end of the block. */
  private sent = 0;
  private used = 0;
  private limit = 0;
  /** One sample in this many is kept. */
  private stride = 1;
  private emptyRounds = 0;

  constructor(
    readonly queue: Queue,
    readonly send: (message: Message) => void,
  ) {}

  get longestWaitMs(): number {
    return this.observers.reduce((least, { longestWaitMs = least }) => Math.min(least, longestWaitMs), USUAL_WAIT_MS);
  }

  isStill(sample: Sample, event: PerfEvent): boolean {
    return this.observers.some((observer) => observer.isStill?.(sample, event));
  }

  /** One of perf's own records, with any data that follows it. */
  header(record: Uint8Array): void {
    const view = viewOf(record);
    if (view.getUint32(0, true) === RecordType.Attr) {
      const end = RECORD_HEADER_BYTES + view.getUint32(RECORD_HEADER_BYTES + AttrField.Size, true);
      this.events.add(new Uint8Array(record.subarray(RECORD_HEADER_BYTES, end)), new Uint8Array(record.subarray(end)));
    }
    this.flush(false);
    this.send({ kind: "header", record: new Uint8Array(record) });
  }

  /** An event of our own. A record can list too few ids for every thread and CPU, so its records all get the first. */
  describe(name: string, attribute: Uint8Array, ids: readonly bigint[]): void {
    this.events.add(attribute, new Uint8Array(BigUint64Array.from(ids).buffer)).rename(name);
    this.firstIds.push(ids[0]);
    this.send({ kind: "header", record: attributeRecord(attribute, ids[0]) });
    this.send({ kind: "header", record: nameRecord(ids[0], name) });
  }

  /** A record of the kernel's kind. `bytes` and `view` are the same memory. */
  record(bytes: Uint8Array, view: DataView, at: number, size: number): void {
    const type = view.getUint32(at, true);
    const event = type === RecordType.Sample ? this.events.ofSample(view, at, size) : undefined;
    this.emptyRounds = 0;
    if (event && this.sample.parse(event, view, at, size)) {
      this.takeSample(bytes, event);
      return;
    }
    const record = new DataView(view.buffer, view.byteOffset + at, size);
    for (const observer of this.observers) observer.otherRecord?.(type, record);
    this.append(bytes.subarray(at, at + size));
    const owner = this.firstIds.length > 1 ? this.events.ofOtherRecord(view, at, size) : undefined;
    if (owner) this.queue.view.setBigUint64(this.used - owner.idFromEnd, this.firstIds[owner.index], true);
  }

  /** A record that the kernel would have written, had the recording begun earlier. */
  madeUp(record: Uint8Array): void {
    this.record(record, viewOf(record), 0, record.length);
  }

  /** Adds a record unobserved. */
  append(record: Uint8Array): void {
    this.queue.bytes.set(record, this.reserve(record.length));
  }

  beginRound(): void {
    for (const observer of this.observers) observer.roundBegins?.();
  }

  /** Every ring has been emptied once more. The reader holds a round back, so one empty round lets the last records go. */
  endRound(): void {
    for (const observer of this.observers) observer.roundEnded?.();
    if (this.emptyRounds++ > 1) return;
    this.append(END_OF_ROUND);
    this.flush(false);
  }

  flush(isBlockDone: boolean): void {
    const { block, sent: start, used: end } = this;
    for (const observer of this.observers) observer.beforeSending?.();
    if (end > start || (isBlockDone && block >= 0)) this.send({ kind: "records", block, start, end, isBlockDone });
    this.sent = end;
    this.stride = 2 ** Math.max(0, Math.ceil((this.queue.fullness - THINNING_STARTS) / THINNING_STEP));
  }

  private takeSample(bytes: Uint8Array, event: PerfEvent): void {
    const { sample, queue } = this;
    for (const observer of this.observers) if (observer.keeps?.(sample, event) === false) return;
    // A new period would not reach the tasks that exist. The choice is random, so that it favours no thread.
    const stride = event.periodAt === 0 ? 1 : this.stride;
    if (stride > 1 && Math.random() * stride >= 1) {
      this.thinnedSamples++;
      return;
    }
    for (const observer of this.observers) observer.sample?.(sample, event);
    const { start, end, stackAt, stackSize, stackCapacity } = sample;
    // The room that the stack did not fill is left out, all but a word, which shows that the stack ended first.
    const capacity = Math.min(stackCapacity, (stackSize + 15) & ~7);
    const unused = stackCapacity - capacity;
    const at = this.reserve(end - start - unused);
    if (unused === 0) queue.bytes.set(bytes.subarray(start, end), at);
    else {
      queue.bytes.set(bytes.subarray(start, stackAt + capacity), at);
      queue.bytes.set(bytes.subarray(stackAt + stackCapacity, end), at + stackAt + capacity - start);
      queue.view.setUint16(at + 6, end - start - unused, true);
      queue.view.setUint32(at + stackAt - 8 - start, capacity, true);
    }
    if (this.firstIds.length > 1) queue.view.setBigUint64(at + event.idAt, this.firstIds[event.index], true);
    if (stride > 1) queue.view.setBigUint64(at + event.periodAt, BigInt(sample.period * stride), true);
  }

  private reserve(size: number): number {
    if (this.used + size > this.limit) {
      this.flush(true);
      this.block = this.queue.take();
      this.sent = this.used = this.queue.startOf(this.block);
      this.limit = this.used + BLOCK_BYTES;
    }
    this.used += size;
    return this.used - size;
  }
}
