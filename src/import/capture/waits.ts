/** How long each thread stayed off the CPU, from the sample that it left with to the record of its return. */

import type { EventInfo, RecordingInfo } from "../../profile/recording-info.ts";
import { isSwitchEvent } from "../../profile/recording-info.ts";
import { decodeField } from "../../profile/tracepoint-fields.ts";
import { Column } from "../../util/column.ts";
import { rawDataOf, type SampleRecord, type SwitchRecord } from "../records.ts";

export type WaitId = number;
export const NO_WAIT: WaitId = -1;

/** A thread that leaves the CPU with none of these bits in its state could have gone on running. */
const SLEEP_STATES = 0xff;

type Role = "switch" | "wake-up" | "other";

function roleOf(event: EventInfo): Role {
  return isSwitchEvent(event) ? "switch" : /^sched:sched_wak(eup|ing)(\/|$)/.test(event.name) ? "wake-up" : "other";
}

/** A thread's time off the CPU that has not ended yet. */
interface Absence {
  since: number;
  /** From when it wanted a CPU again, if that is known. */
  runnableSince: number | undefined;
  /** By event, since each kind of switch event samples the same departure. */
  waits: WaitId[];
}

export class Waits {
  /** By event: the switches whose end was seen, and those whose end was not, or that had no sample. */
  readonly timed = new Column(Float64Array);
  readonly untimed = new Column(Float64Array);
  /** By event: the nanoseconds of all the timed waits. */
  readonly totals = { blocked: new Column(Float64Array), runnable: new Column(Float64Array) };
  /** Sleeps whose wake-up was seen. The others last until the thread has a CPU again. */
  wakeUps = 0;
  private count = 0;
  private readonly blocked = new Column(Float64Array);
  private readonly runnable = new Column(Float64Array);
  private readonly roles: Role[] = [];
  private readonly absent = new Map<number, Absence>();
  private readonly exited = new Set<number>();
  /** Tracepoints name a thread by its id outside every namespace, and samples by its id in perf's. */
  private readonly tidOfGlobal = new Map<number, number>();
  /** The high half of the first time. Times relative to it are exact in a double. */
  private epoch: number | undefined;
  private now = 0;

  constructor(private readonly info: RecordingInfo) {}

  blockedNs(wait: WaitId): number {
    return wait === NO_WAIT ? 0 : this.blocked.get(wait);
  }

  runnableNs(wait: WaitId): number {
    return wait === NO_WAIT ? 0 : this.runnable.get(wait);
  }

  /** The wait that a sample begins, if any. */
  sample(sample: SampleRecord): WaitId {
    const { event } = sample;
    this.roles[event] ??= roleOf(this.info.events[event]);
    // Such samples are written last, with times that are made up.
    if (this.info.events[event].periodIsBlocked) return NO_WAIT;
    this.advance(sample);
    if (this.roles[event] === "wake-up") this.wake(this.threadIn(sample, "pid"));
    return this.roles[event] === "switch" ? this.leave(sample) : NO_WAIT;
  }

  switch(record: SwitchRecord): void {
    this.advance(record);
    const absence = this.absent.get(record.tid);
    if (!record.isOut) this.arrive(record.tid);
    else if (absence && record.isPreempted) absence.runnableSince = absence.since;
  }

  fork(tid: number): void {
    this.exited.delete(tid);
  }

  exit(tid: number): void {
    this.exited.add(tid);
    this.abandon(tid);
  }

  /** A thread that is still away has waited until the end, provided that its return would have been seen. */
  finish(): void {
    if (this.info.hasSwitchRecords) for (const tid of this.absent.keys()) this.arrive(tid);
  }

  private leave(sample: SampleRecord): WaitId {
    const { tid, event } = sample;
    if (!this.info.hasSwitchRecords) this.arrive(this.threadIn(sample, "next_pid"));
    // The idle task waits for nothing, and a thread that has exited never returns.
    if (tid <= 0 || this.exited.has(tid)) return NO_WAIT;
    if (this.absent.get(tid)?.waits[event] !== undefined) this.abandon(tid);
    const absence = this.absent.get(tid) ?? { since: this.now, runnableSince: undefined, waits: [] };
    this.absent.set(tid, absence);
    const [state, global] = [this.fieldOf(sample, "prev_state"), this.fieldOf(sample, "prev_pid")];
    if (state !== undefined && (state & SLEEP_STATES) === 0) absence.runnableSince = absence.since;
    if (global !== undefined) this.tidOfGlobal.set(global, tid);
    this.untimed.add(event, Math.max(sample.period - 1, 0));
    absence.waits[event] = this.count;
    return this.count++;
  }

  private wake(tid: number | undefined): void {
    const absence = tid === undefined ? undefined : this.absent.get(tid);
    if (!absence || absence.runnableSince !== undefined) return;
    absence.runnableSince = this.now;
    this.wakeUps++;
  }

  private arrive(tid: number | undefined): void {
    const absence = tid === undefined ? undefined : this.absent.get(tid);
    if (tid === undefined || !absence) return;
    const { since, runnableSince = this.now, waits } = absence;
    waits.forEach((wait, event) => {
      this.blocked.set(wait, runnableSince - since);
      this.runnable.set(wait, this.now - runnableSince);
      this.timed.add(event, 1);
      this.totals.blocked.add(event, this.blocked.get(wait));
      this.totals.runnable.add(event, this.runnable.get(wait));
    });
    this.absent.delete(tid);
  }

  /** The thread has run since it left, so the record of its return is missing. */
  private abandon(tid: number): void {
    this.absent.get(tid)?.waits.forEach((_, event) => void this.untimed.add(event, 1));
    this.absent.delete(tid);
  }

  private advance({ timeLow, timeHigh }: { timeLow: number; timeHigh: number }): void {
    this.epoch ??= timeHigh;
    this.now = Math.max(this.now, (timeHigh - this.epoch) * 2 ** 32 + timeLow);
  }

  private threadIn(sample: SampleRecord, name: string): number | undefined {
    return this.tidOfGlobal.get(this.fieldOf(sample, name) ?? 0);
  }

  private fieldOf(sample: SampleRecord, name: string): number | undefined {
    const field = this.info.events[sample.event].fields?.find((each) => each.name === name);
    const value = field && decodeField(field, rawDataOf(sample));
    return typeof value === "number" ? value : undefined;
  }
}
