/** Puts the records in the queue in time order. None is ever written to a disk while it waits. */
import type { EventTable } from "../../import/perf-data/event-table.ts";
import { UNTIMED } from "../../import/perf-data/event-table.ts";
import { RecordType } from "../../import/perf-data/format.ts";
import type { RecordHandler } from "../../import/perf-data/time-order.ts";
import type { Queue } from "../recorder/queue.ts";

/** With the queue this full of records that wait, they go out of turn, since the draining thread must not run out of blocks. */
const MOST_HELD_BLOCKS = 384;

/** No more than this many blocks wait merely for later readings. */
const MOST_LAGGING_BLOCKS = 64;

interface Waiting {
  time: number;
  at: number;
  block: number;
}

export class Rounds {
  private waiting: Waiting[] = [];
  /** By block: its records that wait, and one more while the draining thread still writes to it. */
  private readonly users = new Map<number, number>();
  private current = -1;
  private latest = UNTIMED;
  /** A round empties every ring, so no later round has a record older than the latest of the one before. */
  private safeTime = UNTIMED;
  /** A record with no time stays behind the one before it. */
  private previous = UNTIMED;
  /** How long records wait beyond their turn, so that what is read from a runtime meanwhile can help to place them. */
  lagNs = 0;

  constructor(
    private readonly queue: Queue,
    private readonly events: EventTable,
    private readonly handler: RecordHandler,
  ) {}

  add(block: number, start: number, end: number, isBlockDone: boolean): void {
    const { queue, users } = this;
    const { view } = queue;
    if (!users.has(block)) users.set(block, 1);
    this.current = block;
    for (let at = start, size = 0; at < end; at += size) {
      size = view.getUint16(at + 6, true);
      if (view.getUint32(at, true) === RecordType.FinishedRound) {
        this.deliverUpTo(this.safeTime - (users.size > MOST_LAGGING_BLOCKS ? 0 : this.lagNs));
        this.safeTime = this.latest;
        continue;
      }
      const time = this.events.timeOf(view, at, size);
      if (time !== UNTIMED) this.previous = time;
      this.latest = Math.max(this.latest, time);
      this.waiting.push({ time: this.previous, at, block });
      users.set(block, (users.get(block) as number) + 1);
    }
    if (users.size > MOST_HELD_BLOCKS) this.finish();
    if (!isBlockDone) return;
    this.release(block);
    this.current = -1;
  }

  finish(): void {
    this.deliverUpTo(Number.POSITIVE_INFINITY);
  }

  /** Gives back the blocks that wait. The caller gives back any other when it is done. */
  abandon(): void {
    for (const block of this.users.keys()) if (block !== this.current) this.queue.release(block);
  }

  private deliverUpTo(time: number): void {
    const { view } = this.queue;
    // Two untimed records differ by NaN.
    const sorted = this.waiting.sort((a, b) => a.time - b.time || 0);
    const later = sorted.findIndex((record) => record.time > time);
    this.waiting = later < 0 ? [] : sorted.splice(later);
    for (const { at, block } of sorted) {
      this.handler.record(view, at, view.getUint16(at + 6, true));
      this.release(block);
    }
  }

  private release(block: number): void {
    const left = (this.users.get(block) as number) - 1;
    this.users.set(block, left);
    if (left > 0) return;
    this.users.delete(block);
    this.queue.release(block);
  }
}
