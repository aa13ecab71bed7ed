/**
 * The draining thread's part in `--blocked`. The kernel's switch records time every wait, and this adds what they lack:
 * the stacks of threads that sleep without a sample, each thread's time in the run queue, and the recording's end.
 */

import { userMarkerIndex } from "../../import/capture/sample-chains.ts";
import type { PerfEvent } from "../../import/perf-data/event.ts";
import { Misc, RecordType, readUnsigned } from "../../import/perf-data/format.ts";
import { Sample } from "../../import/perf-data/sample.ts";
import { threadStateRecord } from "../../import/perf-data/thread-states.ts";
import type { ThreadState } from "../../import/records.ts";
import { isSleeperEvent, isSwitchEvent, isWakeUpEvent, SLEEPER_EVENT } from "../../profile/recording-info.ts";
import type { Thread } from "./attach.ts";
import { readDeadline } from "./deadlines.ts";
import type { OpenEvents } from "./open-events.ts";
import type { Observer, Outlet } from "./outlet.ts";
import type { TimerTracepoint } from "./protocol.ts";
import { readSleeper, SLEEPER_ID, schedstatOf, sleeperAttribute } from "./sleepers.ts";
import { WaitGate } from "./wait-gate.ts";

/** A sleep that has lasted this long without a sample is worth reading. */
const WORTH_READING_NS = 5e6;
/** For each of the two kinds of reading in a round, since the rings fill meanwhile. The rest wait their turn. */
const READING_MS = 2;
const LAST_READING_MS = 200;

/** Rings are drained one after another, so only the times say which of these came last. */
interface Watched extends Thread {
  cameAt: number;
  /** When it last went to sleep, as opposed to being preempted. */
  sleptAt: number;
  sampledAt: number;
}

const samplingState = (isOn: boolean): ThreadState => ({ kind: "sampling", pid: 0, tid: 0, value: Number(isOn) });

export class WaitWatcher implements Observer {
  private readonly threads = new Map<number, Watched>();
  /** Those that have had a CPU since their `schedstat` was read, and those that may be asleep with no stack. */
  private readonly arrived = new Set<Watched>();
  private readonly leaving = new Set<Watched>();
  private readonly gate = new WaitGate((isOn) => this.turn(isOn));
  private readonly first: PerfEvent;
  private readonly parsed = new Sample();
  /** Their last wake-ups are in rings that have yet to be drained. */
  private readonly ending: Watched[] = [];
  private samples = 0;
  private endedAt: bigint | undefined;

  /** After the open events have been described. */
  constructor(
    private readonly events: OpenEvents,
    private readonly outlet: Outlet,
    private readonly timer: TimerTracepoint | undefined,
  ) {
    outlet.describe(SLEEPER_EVENT, sleeperAttribute(events.events[0].attribute).bytes, [SLEEPER_ID]);
    this.first = outlet.events.all[0];
  }

  /** `existing` were there before the recording. */
  start(existing: readonly Thread[]): void {
    this.send(samplingState(true), 0n);
    for (const { pid, tid } of existing) this.readSchedstat(this.threadOf(pid, tid));
    let nextDrain = 0;
    for (const { pid, tid } of existing) {
      this.readStack(this.threadOf(pid, tid));
      if (performance.now() < nextDrain) continue;
      for (const ring of this.events.rings) ring.drain(this.outlet);
      this.drain();
      nextDrain = performance.now() + READING_MS;
    }
  }

  /** The rings of the waits' samples. What they lose is only thinned out, since the times are in the others. */
  drain(): void {
    this.samples = 0;
    for (const ring of this.events.waitRings) ring.drain(this);
    if (this.endedAt === undefined) this.gate.spend(this.samples);
  }

  record(bytes: Uint8Array, view: DataView, at: number, size: number): void {
    if (view.getUint32(at, true) !== RecordType.Sample) return;
    const { parsed, outlet } = this;
    const event = outlet.events.ofSample(view, at, size);
    this.samples++;
    if (!event && this.timer) this.send(...readDeadline(this.timer, view, at));
    if (event && parsed.parse(event, view, at, size) && this.isRecorded(parsed, event))
      outlet.record(bytes, view, at, size);
  }

  /** As soon as the events are off. */
  stop(): void {
    this.endedAt = process.hrtime.bigint();
  }

  sample(sample: Sample, { info }: PerfEvent): void {
    if (!isSleeperEvent(info) && !isSwitchEvent(info)) return;
    const thread = this.threadOf(sample.pid, sample.tid);
    thread.sampledAt = Math.max(thread.sampledAt, sample.timeHigh * 2 ** 32 + sample.timeLow);
  }

  isStill({ tid, timeLow, timeHigh }: Sample, { info }: PerfEvent): boolean {
    if (!isSwitchEvent(info)) return isSleeperEvent(info);
    const hasCome = (this.threads.get(tid)?.cameAt ?? 0) > timeHigh * 2 ** 32 + timeLow;
    return !hasCome && this.endedAt === undefined && !this.events.rings.some((ring) => ring.switches().includes(tid));
  }

  otherRecord(type: number, record: DataView): void {
    if (type === RecordType.Lost) this.doubtAll();
    if (type !== RecordType.Switch && type !== RecordType.Comm && type !== RecordType.Exit) return;
    const at = record.byteLength - this.first.tidFromEnd;
    const thread = this.threadOf(record.getInt32(at, true), record.getInt32(at + 4, true));
    const time = readUnsigned(record, record.byteLength - this.first.timeFromEnd);
    const misc = record.getUint16(4, true);
    if (type === RecordType.Exit) this.ending.push(thread);
    else if (type === RecordType.Comm || !(misc & Misc.SwitchOut)) {
      thread.cameAt = Math.max(thread.cameAt, time);
      if (time > 0) this.arrived.add(thread);
    } else if (!(misc & Misc.SwitchPreempted)) {
      thread.sleptAt = Math.max(thread.sleptAt, time);
      this.leaving.add(thread);
    }
  }

  roundEnded(): void {
    const { endedAt } = this;
    for (const thread of this.ending.splice(0)) {
      this.threads.delete(thread.tid);
      this.arrived.delete(thread);
      this.leaving.delete(thread);
    }
    if (endedAt === undefined) this.readSleepers();
    const deadline = performance.now() + (endedAt === undefined ? READING_MS : LAST_READING_MS);
    for (const thread of this.arrived) {
      if (performance.now() > deadline) break;
      this.arrived.delete(thread);
      this.readSchedstat(thread);
    }
    if (endedAt === undefined) this.gate.reopenIfDue();
    else this.send(samplingState(this.gate.isOpen));
  }

  /**
   * This thread holds the events that the command inherits, so turning those on samples it too. And many kernels also
   * give a wake-up to the woken thread's event, as a second copy or with whatever task was running, which is not ours to read.
   */
  private isRecorded(sample: Sample, { info }: PerfEvent): boolean {
    if (!isWakeUpEvent(info)) return sample.pid !== process.pid;
    return this.threads.has(sample.tid) && (info.userStacks !== "fp" || userMarkerIndex(sample) < sample.chainLength);
  }

  private readSleepers(): void {
    const now = Number(process.hrtime.bigint());
    const deadline = performance.now() + READING_MS;
    for (const thread of this.leaving) {
      const lacksStack = thread.sleptAt > thread.cameAt && thread.sampledAt < thread.cameAt;
      if (lacksStack && (now - thread.sleptAt < WORTH_READING_NS || performance.now() > deadline)) continue;
      this.leaving.delete(thread);
      if (lacksStack) this.readStack(thread);
    }
  }

  private readStack({ pid, tid }: Watched): void {
    const sleeper = readSleeper(pid, tid);
    if (!sleeper) return;
    this.outlet.madeUp(sleeper.sample);
    this.send(
      { kind: "schedstat", pid, tid, value: sleeper.queuedNs, runningNs: sleeper.runningNs, syscall: sleeper.syscall },
      sleeper.time + 1n,
    );
  }

  private readSchedstat({ pid, tid }: Watched): void {
    const schedstat = schedstatOf(pid, tid);
    if (schedstat)
      this.send({ kind: "schedstat", pid, tid, value: schedstat.queuedNs, runningNs: schedstat.runningNs });
  }

  /** Any thread may have gone to sleep among the records that were lost. */
  private doubtAll(): void {
    for (const thread of this.threads.values()) {
      thread.sleptAt = Math.max(thread.sleptAt, thread.cameAt + 1);
      this.leaving.add(thread);
    }
  }

  /** Wake-ups are being sampled between the two records. */
  private turn(isOn: boolean): void {
    if (!isOn) this.send(samplingState(false));
    for (const event of this.events.all) if (event.isForWaits) this.events.setEnabled(event, isOn);
    if (isOn) this.send(samplingState(true));
  }

  private send(state: ThreadState, time = this.endedAt ?? process.hrtime.bigint()): void {
    this.outlet.madeUp(threadStateRecord(this.first, time, state));
  }

  private threadOf(pid: number, tid: number): Watched {
    let thread = this.threads.get(tid);
    if (!thread) {
      thread = { pid, tid, cameAt: 1, sleptAt: 0, sampledAt: 0 };
      this.threads.set(tid, thread);
    }
    return thread;
  }
}
