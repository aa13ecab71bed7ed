/**
 * Puts records in time order. perf copies out one CPU's buffer after another, so a file is a row of sorted runs.
 * Only the runs are remembered, in a heap, so memory does not grow with the number of records that wait.
 */

import type { DataFile } from "../../util/data-file.ts";
import { InputError } from "../../util/errors.ts";
import { Block, type Chunk, ChunkStore } from "./chunks.ts";
import { type EventTable, UNTIMED } from "./event-table.ts";
import { MAX_RECORD_BYTES, RECORD_HEADER_BYTES } from "./format.ts";

const MAX_RUNS = 1 << 18;
const MAX_WINDOWS = 384;
/** The first few are larger, for fewer system calls where few processors were busy. */
const [LARGE_WINDOWS, LARGE_WINDOW_BYTES] = [8, 1 << 18];
/** How much to read at a time for a run that has no window to itself. */
const SHARED_READ_BYTES = 1024;
const RECORDS_PER_TURN = 1 << 12;

export interface RecordHandler {
  record(view: DataView, at: number, size: number): void;
}

interface Run {
  chunk: Chunk;
  /** Offsets in the chunk. */
  at: number;
  end: number;
  /** The next record's. Records without a time all keep the one that the run started with. */
  time: number;
  /** The last record's. */
  lastTime: number;
  /** Keeps file order between equal times. */
  serial: number;
  window: Window | undefined;
}

/** Part of a run whose chunk is no longer in memory. */
class Window extends Block {
  owner: Run | undefined = undefined;
  from = 0;
  to = 0;

  constructor(size = MAX_RECORD_BYTES + 1) {
    super(size);
  }

  fill(run: Run, length: number): void {
    const { chunk, at, end } = run;
    this.owner = run;
    this.from = at;
    this.to = at + (chunk.file as DataFile).readInto(this.bytes, chunk.offset + at, Math.min(length, end - at));
  }
}

function precedes(a: Run, b: Run): boolean {
  return a.time < b.time || (a.time === b.time && a.serial < b.serial);
}

export class TimeOrder {
  readonly chunks = new ChunkStore();
  /** No record still to be added is older than this. */
  safeTime = UNTIMED;
  /** Whether a record was delivered too early because too many runs were waiting. */
  overflowed = false;
  private forcedTime = UNTIMED;
  private readonly heap: Run[] = [];
  private serial = 0;
  private readonly freeWindows: Window[] = [];
  private windowCount = 0;
  private readonly sharedWindow = new Window();

  constructor(private readonly events: EventTable) {}

  /** Adds records whose times ascend. Those that are `UNTIMED` go out as soon as they can. */
  addRun(chunk: Chunk, at: number, end: number, time: number, lastTime: number): void {
    const { heap } = this;
    const timed = time !== UNTIMED;
    const run = { chunk, at, end, time, lastTime, serial: this.serial++, window: undefined };
    if (!timed) run.time = run.lastTime = this.safeTime;
    if (timed && time < this.forcedTime) this.overflowed = true;
    chunk.users++;
    let index = heap.length;
    heap.push(run);
    for (; index > 0 && precedes(run, heap[(index - 1) >> 1]); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1];
    }
    heap[index] = run;
  }

  /** Delivers some of the records whose turn has come, and says whether there may be more. */
  deliver(handler: RecordHandler): boolean {
    const { heap, safeTime } = this;
    for (let count = 0; count < RECORDS_PER_TURN; count++) {
      if (heap.length === 0) return false;
      const run = heap[0];
      if (run.time > safeTime) {
        if (heap.length <= MAX_RUNS) return false;
        this.forcedTime = run.time;
      }
      if (run.chunk.block) count += this.deliverFromMemory(run, run.chunk.block.view, handler);
      else this.deliverFromDisk(run, handler);
      if (run.at >= run.end) this.removeFirst();
      else this.sink(run);
    }
    return true;
  }

  /** Goes on for as long as the first run stays first, and gives the number of records. */
  private deliverFromMemory(run: Run, view: DataView, handler: RecordHandler): number {
    const { heap, events } = this;
    const { end, lastTime } = run;
    const rivalTime = Math.min(heap.length > 1 ? heap[1].time : Infinity, heap.length > 2 ? heap[2].time : Infinity);
    const isWhole = run.time === lastTime || (lastTime < rivalTime && lastTime <= this.safeTime);
    let { at } = run;
    let size = view.getUint16(at + 6, true);
    let count = 1;
    for (; ; count++) {
      handler.record(view, at, size);
      at += size;
      if (at >= end) break;
      size = view.getUint16(at + 6, true);
      if (isWhole) continue;
      run.time = events.timeOf(view, at, size);
      if (run.time >= rivalTime || run.time > this.safeTime) break;
    }
    run.at = at;
    return count;
  }

  private deliverFromDisk(run: Run, handler: RecordHandler): void {
    const { view, from } = this.load(run);
    const size = view.getUint16(run.at - from + 6, true);
    handler.record(view, run.at - from, size);
    run.at += size;
    if (run.at >= run.end || run.time === run.lastTime) return;
    const next = this.load(run);
    run.time = this.events.timeOf(next.view, run.at - next.from, next.view.getUint16(run.at - next.from + 6, true));
  }

  private removeFirst(): void {
    const { chunk, window } = this.heap[0];
    this.chunks.release(chunk);
    if (window && window !== this.sharedWindow) this.freeWindows.push(window);
    const last = this.heap.pop() as Run;
    if (this.heap.length > 0) this.sink(last);
  }

  /** Puts a run in the heap's first place, and moves it down to where it belongs. */
  private sink(run: Run): void {
    const { heap } = this;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1], heap[child])) child++;
      if (!precedes(heap[child], run)) break;
      heap[index] = heap[child];
      index = child;
    }
    heap[index] = run;
  }

  /** Reads the run's next record back from disk, unless its window already has it. */
  private load(run: Run): Window {
    if (!run.window || (run.window === this.sharedWindow && this.freeWindows.length > 0)) run.window = this.newWindow();
    const { window, at } = run;
    const usual = window === this.sharedWindow ? SHARED_READ_BYTES : window.bytes.length;
    if (window.owner !== run || at + RECORD_HEADER_BYTES > window.to) window.fill(run, usual);
    const size = window.view.getUint16(at - window.from + 6, true);
    if (at + size > window.to) window.fill(run, Math.max(size, usual));
    if (size < RECORD_HEADER_BYTES || at + size > window.to) {
      throw new InputError(`${run.chunk.file?.name} changed while it was being read`);
    }
    return window;
  }

  private newWindow(): Window {
    if (this.freeWindows.length > 0) return this.freeWindows.pop() as Window;
    if (this.windowCount === MAX_WINDOWS) return this.sharedWindow;
    return new Window(++this.windowCount <= LARGE_WINDOWS ? LARGE_WINDOW_BYTES : undefined);
  }
}
