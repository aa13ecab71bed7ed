/**
 * Samples faster while tasks are short-lived. Each new task starts a period afresh, so it loses what it runs after its last
 * sample: half a period on average, and all of a life that is shorter than one.
 *
 * A new period reaches only the tasks that are born later, and they keep it for life. So that a long program is not slowed
 * for having been started after many short ones, the short periods belong to a twin of the clock, which is switched on and
 * off in all tasks at once. While it is on, its samples are kept in place of the clock's.
 */

import type { PerfEvent } from "../../import/perf-data/event.ts";
import { RecordType } from "../../import/perf-data/format.ts";
import type { Sample } from "../../import/perf-data/sample.ts";
import type { Crowd } from "./crowd.ts";
import type { Observer } from "./outlet.ts";
import { clockPeriodOf } from "./slow-clock.ts";

/** Of the CPU time of the tasks that end. */
const TOLERATED_LOSS = 0.01;
/** Fewer lose too little to matter. */
const FEWEST_EXITS = 4;
/** What was seen counts half as much after this long. */
const HALF_LIFE_MS = 100;
/** When the program has run this long with no exit, the short tasks are over. */
const QUIET_MS = 60;
/** A task that is being born at that moment can miss a switch, and would hand that on. */
const REPEATS = 2;

export interface Twin {
  setPeriod(period: number): void;
  setEnabled(isEnabled: boolean): void;
}

/** The twin's samples are told by their period: the clock's is its own, or a multiple where its timer was late. */
export const twinPeriod = (usualPeriod: number, factor = 1): number => Math.round(usualPeriod / factor) + 1;

export class Pace implements Observer {
  wasRaised = false;
  /** By thread: the time that its samples stand for. */
  private readonly sampledNs = new Map<number, number>();
  private readonly ending: number[] = [];
  /** Both decay. */
  private exits = 0;
  private exitedNs = 0;
  private roundEndedAt = performance.now();
  private sampledInRoundNs = 0;
  private quietMs = 0;
  /** The twin's period is the usual one divided by this. It is off at 1. */
  private factor = 1;
  private switchedAtNs = 0;
  private repeatsLeft = 0;

  constructor(
    private readonly event: number,
    private readonly usualPeriod: number,
    private mostFactor: number,
    private readonly twin: Twin,
    private readonly crowd?: Pick<Crowd, "isPresent">,
  ) {}

  keeps({ pid, tid, period, timeLow, timeHigh }: Sample, { index }: PerfEvent): boolean {
    if (index !== this.event) return true;
    const isOn = this.factor > 1;
    const wasOn = timeHigh * 2 ** 32 + timeLow >= this.switchedAtNs ? isOn : !isOn;
    const isTwins = clockPeriodOf(period, this.usualPeriod) === undefined;
    // The command inherits the twin from this thread, so it is switched on here too.
    if (wasOn !== isTwins || pid === process.pid) return false;
    this.sampledNs.set(tid, (this.sampledNs.get(tid) ?? 0) + period);
    this.sampledInRoundNs += period;
    return true;
  }

  otherRecord(type: number, record: DataView): void {
    if (type === RecordType.Exit) this.ending.push(record.getInt32(16, true));
    if ((type === RecordType.Lost || type === RecordType.Throttle) && this.factor > 2)
      this.mostFactor = Math.min(this.mostFactor, this.factor - 1);
  }

  roundEnded(): void {
    this.countExits();
    const factor = this.wantedFactor();
    if (factor > 1 && factor !== this.factor) this.twin.setPeriod(twinPeriod(this.usualPeriod, factor));
    if (factor > 1 !== this.factor > 1) {
      this.switchedAtNs = Number(process.hrtime.bigint());
      this.repeatsLeft = 1 + REPEATS;
    }
    if (this.repeatsLeft-- > 0) this.twin.setEnabled(factor > 1);
    this.factor = factor;
    this.wasRaised ||= factor > 1;
  }

  private countExits(): void {
    const now = performance.now();
    // Time in which the program slept, or had no CPU, says nothing of its tasks.
    const passedMs = Math.min(now - this.roundEndedAt, this.sampledInRoundNs / 1e6);
    const kept = 0.5 ** (passedMs / HALF_LIFE_MS);
    this.roundEndedAt = now;
    this.sampledInRoundNs = 0;
    this.quietMs = this.ending.length > 0 ? 0 : this.quietMs + passedMs;
    this.exits = kept * this.exits + this.ending.length;
    this.exitedNs *= kept;
    for (const tid of this.ending.splice(0)) {
      this.exitedNs += this.sampledNs.get(tid) ?? 0;
      this.sampledNs.delete(tid);
    }
  }

  private wantedFactor(): number {
    if (this.quietMs > QUIET_MS || this.crowd?.isPresent) return 1;
    const isOn = this.factor > 1;
    const loss = (this.exits * this.usualPeriod) / 2;
    const factor = Math.min(loss / (TOLERATED_LOSS * this.exitedNs), this.mostFactor);
    // It is easier to stay on than to come on, so that it does not flap.
    if (isOn ? this.exits < FEWEST_EXITS / 2 || factor < 1 : this.exits < FEWEST_EXITS || factor < 2) return 1;
    // Under one period, tasks that all do the same would all be sampled at the same points.
    return Math.max(Math.round(factor * (1 - Math.random() / 3)), 2);
  }
}
