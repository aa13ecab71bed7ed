/**
 * Holds a thread's waits to the kernel's own counts, which the recorder reads every few milliseconds.
 *
 * A timer or another program wakes a thread outside the recorded tasks, where no event of ours is open. But `schedstat`
 * counts all its time in the run queue, and what the known waits do not explain of that lay at the ends of the other sleeps.
 */
import type { WaitId, WaitLog } from "./wait-log.ts";

/** The kernel charges a thread for the switch to it, which is over by the time of its record. It takes no longer than this. */
const MOST_SWITCH_NS = 20_000;
/** A running thread's count lags by up to a tick. Beyond that, time was stolen by a hypervisor or by interrupts. */
const MOST_LAG_NS = 10e6;

export interface Reading {
  queuedNs: number;
  /** The kernel's count of its time on a CPU, less what the switch records make it. */
  unseenRunningNs: number;
}

export class Schedstat {
  /** Those that have ended since the last reading. */
  private waits: WaitId[] = [];
  /** What the last reading had too much or too little for its waits, as when one ended while it was being read. */
  private carriedQueued = 0;
  private carriedRunning = 0;

  constructor(
    private readonly log: WaitLog,
    private last: Reading,
  ) {}

  add(wait: WaitId): void {
    this.waits.push(wait);
  }

  settle(reading: Reading): void {
    this.settleRunning(reading.unseenRunningNs - this.last.unseenRunningNs);
    this.settleQueued(reading.queuedNs - this.last.queuedNs);
    this.last = reading;
    this.waits = [];
  }

  private settleRunning(unseen: number): void {
    const { log, waits } = this;
    let rest = unseen + this.carriedRunning;
    for (let at = 0; at < waits.length && rest > 0; at++) {
      const wait = waits[at];
      const ns = Math.floor(Math.min(rest / (waits.length - at), MOST_SWITCH_NS, log.lengthOf(wait) / 2));
      const queued = Math.min(ns, log.runnable.get(wait));
      log.runnable.add(wait, -queued);
      log.blocked.add(wait, queued - ns);
      rest -= ns;
    }
    this.carriedRunning = Math.min(Math.max(rest, -MOST_LAG_NS), MOST_LAG_NS);
  }

  private settleQueued(counted: number): void {
    const { log, waits } = this;
    const queuedIn = (some: WaitId[]): number => some.reduce((sum, wait) => sum + log.runnable.get(wait), 0);
    const fresh = counted - queuedIn(waits);
    let rest = fresh + this.carriedQueued;
    const sleeps = waits.filter((wait) => !log.has(wait, "Preempted"));
    if (rest > 0) {
      const unsplit = sleeps.filter((wait) => !log.has(wait, "Split"));
      // Equal shares, as far as each has room.
      unsplit.sort((a, b) => log.blocked.get(a) - log.blocked.get(b));
      for (const [at, wait] of unsplit.entries())
        rest -= this.move(wait, Math.min(rest / (unsplit.length - at), log.blocked.get(wait)));
    } else {
      // A wake-up is recorded some microseconds before the thread is in the queue.
      const share = Math.min(-rest / (queuedIn(sleeps) || 1), 1);
      for (const wait of sleeps) rest -= this.move(wait, -share * log.runnable.get(wait));
    }
    for (const wait of sleeps) log.mark(wait, "Split");
    this.carriedQueued = Math.min(Math.max(rest, Math.min(fresh, 0)), Math.max(fresh, 0));
  }

  private move(wait: WaitId, ns: number): number {
    const whole = Math.round(ns);
    this.log.blocked.add(wait, -whole);
    this.log.runnable.add(wait, whole);
    return whole;
  }
}
