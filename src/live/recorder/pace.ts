/**
 * Samples faster while tasks are short-lived. Each new task starts a period afresh, so it loses what it runs after its last
 * sample: half a period on average, and all of a life that is shorter than one.
 */

import type { PerfEvent } from "../../import/perf-data/event.ts";
import { RecordType } from "../../import/perf-data/format.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import type { Observer } from "./outlet.ts";

/** Of the CPU time of the tasks that end. */
const TOLERATED_LOSS = 0.02;
/** A task that is born fast stays so, and the few commands that start a long program must not do that to it. */
const FEWEST_EXITS = 12;
/** What was seen counts half as much after this long. */
const HALF_LIFE_MS = 150;
/** After this many usual periods a task is not short-lived, and its samples are merged to the usual rate again. */
const YOUTH_PERIODS = 100;
const WAIT_MS = 5;

interface Task {
  cpuNs: number;
  /** The samples since the last that was kept. */
  skipped: number;
}

export class Pace implements Observer {
  wasRaised = false;
  private readonly tasks = new Map<number, Task>();
  private ending: number[] = [];
  /** Both decay. */
  private exits = 0;
  private exitedNs = 0;
  private decayedAt = performance.now();
  /** The period is the usual one divided by this. */
  private factor = 1;

  constructor(
    private readonly event: number,
    private readonly usualPeriod: number,
    private mostFactor: number,
    private readonly setPeriod: (period: number) => void,
  ) {}

  get longestWaitMs(): number | undefined {
    return this.exits >= 1 ? WAIT_MS : undefined;
  }

  /** For how many samples this one is to stand: 0 if it is left out. */
  weightOf({ tid, period }: Sample, { index }: PerfEvent): number {
    if (index !== this.event) return 1;
    const task = this.tasks.get(tid) ?? { cpuNs: 0, skipped: 0 };
    if (task.cpuNs === 0) this.tasks.set(tid, task);
    task.cpuNs += period;
    if (task.cpuNs < YOUTH_PERIODS * this.usualPeriod) return 1;
    // Tasks swap their events as they take turns on a CPU, so one task's periods can differ.
    const merged = Math.max(Math.round(this.usualPeriod / period), 1);
    task.skipped += 1 / merged;
    if (task.skipped < 0.999) return 0;
    task.skipped = Math.max(task.skipped - 1, 0);
    return merged;
  }

  otherRecord(type: number, record: DataView): void {
    if (type === RecordType.Exit) this.ending.push(record.getInt32(16, true));
    if (type === RecordType.Lost || type === RecordType.Throttle)
      this.mostFactor = Math.max(
        Math.min(this.mostFactor, Math.floor(0.75 * this.factor)),
        Math.min(this.mostFactor, 2),
      );
  }

  roundEnded(): void {
    const now = performance.now();
    const kept = 0.5 ** ((now - this.decayedAt) / HALF_LIFE_MS);
    this.decayedAt = now;
    this.exits = kept * this.exits + this.ending.length;
    this.exitedNs *= kept;
    for (const tid of this.ending) {
      this.exitedNs += this.tasks.get(tid)?.cpuNs ?? 0;
      this.tasks.delete(tid);
    }
    this.ending = [];
    const factor = this.wantedFactor();
    if (factor !== this.factor) this.setPeriod(Math.round(this.usualPeriod / factor));
    this.factor = factor;
    this.wasRaised ||= factor > 1;
  }

  private wantedFactor(): number {
    if (this.exits < FEWEST_EXITS) return 1;
    const loss = (this.exits * this.usualPeriod) / 2;
    const factor = Math.min(loss / (TOLERATED_LOSS * this.exitedNs), this.mostFactor);
    // Under one period, tasks that all do the same would all be sampled at the same points.
    return Math.max(Math.round(factor * (1 - Math.random() / 3)), 1);
  }
}
