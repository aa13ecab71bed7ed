/**
 * Says where a thread's sleeps ended. A timer or another program wakes it outside the recorded tasks, where no event of
 * ours is open. But `schedstat` counts all its time in the run queue, and what the known waits do not explain of that
 * lay at the ends of the other sleeps.
 */
import type { WaitId, WaitLog } from "./wait-log.ts";

export class QueueTime {
  /** Those that have ended since the last reading. */
  private waits: WaitId[] = [];
  /** What the last reading had too much or too little for its waits, as when one ended while it was being read. */
  private carried = 0;

  constructor(
    private readonly log: WaitLog,
    private lastReading: number,
  ) {}

  add(wait: WaitId): void {
    this.waits.push(wait);
  }

  settle(reading: number): void {
    const { log, waits } = this;
    const queuedIn = (some: WaitId[]): number => some.reduce((sum, wait) => sum + log.runnable.get(wait), 0);
    const fresh = reading - this.lastReading - queuedIn(waits);
    let rest = fresh + this.carried;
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
    this.carried = Math.min(Math.max(rest, Math.min(fresh, 0)), Math.max(fresh, 0));
    this.lastReading = reading;
    this.waits = [];
  }

  private move(wait: WaitId, ns: number): number {
    const whole = Math.round(ns);
    this.log.blocked.add(wait, -whole);
    this.log.runnable.add(wait, whole);
    return whole;
  }
}
