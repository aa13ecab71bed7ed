/**
 * Follows each thread on and off the CPU.
 *
 *     ── running ──┬───── blocked ─────┬── runnable ──┬── running ──
 *          sample, switch out       wake-up       switch in
 *
 * The switch records give the times. A wait need not have a sample, and its wake-up need not be seen.
 */

import type { RecordingInfo } from "../../profile/recording-info.ts";
import { type EventInfo, isSleeperEvent, isSwitchEvent, isWakeUpEvent } from "../../profile/recording-info.ts";
import { decodeField } from "../../profile/tracepoint-fields.ts";
import { type Moment, rawDataOf, type SampleRecord, type SwitchRecord, type ThreadState } from "../records.ts";
import { Schedstat } from "./schedstat.ts";
import { NO_WAIT, type WaitId, WaitLog } from "./wait-log.ts";

/** A thread that leaves the CPU with none of these bits in its state could have gone on running. */
const SLEEP_STATES = 0xff;
/** In every tracepoint's data: the running thread's id, and then the tracepoint's own fields. */
const [COMMON_PID_AT, OWN_FIELDS_AT] = [4, 8];
/** A timer that was set longer before a sleep was for another, which never began. */
const TIMER_TO_SLEEP_NS = 5e6;
/** A wake-up can be recorded just before the departure that it ends, while the thread is still on its way out. */
const EARLY_WAKE_NS = 50_000;
/** A thread is taken to have been woken no longer than this before it got a CPU. */
const LONGEST_QUEUE_NS = 100e6;
/** With no more of the waits' time in doubt than this, threads' returns are being seen. */
export const TOLERABLE_UNKNOWN = 0.1;

type Role = "switch" | "sleeper" | "wake-up" | "other";

function roleOf(event: EventInfo): Role {
  if (isSwitchEvent(event)) return "switch";
  return isSleeperEvent(event) ? "sleeper" : isWakeUpEvent(event) ? "wake-up" : "other";
}

interface LiveThread {
  pid: number;
  task: number;
  lastSeen: number;
  /** Its time on a CPU before it last got one, and when that was. */
  ranNs: number;
  runningSince: number;
  /** The rest is about the wait that it is in, if any. */
  wait: WaitId;
  /** From when it wanted a CPU again, if that is known. */
  runnableSince: number | undefined;
  /** The events that have sampled this departure. Each kind of switch event does. */
  sampledBy: number[];
  /** The record of its departure has come. */
  hasLeft: boolean;
  /** It was there before the recording, and nothing has shown yet whether it runs. */
  isAssumedAway: boolean;
  schedstat: Schedstat | undefined;
  /** When the last timer that it set is due. */
  deadline: number;
  deadlineSetAt: number;
  /** When it was last woken while it still had its CPU. */
  earlyWakeAt: number;
}

export class Waits {
  readonly log = new WaitLog();
  /** By task. */
  readonly lives = new Map<number, { start: number; end: number }>();
  /** By event: departures that only a sample's period tells of. */
  readonly passedOver: number[] = [];
  /** Our own recorder made the recording: it says when it ended, and leaves out samples without regard to their stacks. */
  hasThreadStates = false;
  /** Gives a thread's task as it is now. */
  taskOf: (pid: number, tid: number) => number = () => 0;
  private readonly roles: Role[] = [];
  private readonly threads = new Map<number, LiveThread>();
  private readonly exited = new Set<number>();
  /** Tracepoints name a thread by its id outside every namespace, and samples by its id in the recorder's. */
  private readonly tidOfGlobal = new Map<number, number>();
  private isInNamespace = false;
  /** Since when switches and wake-ups have been sampled without a break. */
  private samplingSince = Number.NEGATIVE_INFINITY;
  private hasSwitchEvent = false;
  /** The high half of the first time. Times relative to it are exact in a double. */
  private epoch: number | undefined;
  private now = 0;

  constructor(private readonly info: RecordingInfo) {}

  /** What to add to these times to get the recording's. */
  get origin(): number {
    return (this.epoch ?? 0) * 2 ** 32;
  }

  /** Whether there is anything to follow. A pipe describes its events one by one. */
  get isActive(): boolean {
    const { events } = this.info;
    if (this.roles.length < events.length) {
      for (const event of events.slice(this.roles.length)) this.roles.push(roleOf(event));
      this.hasSwitchEvent = this.roles.includes("switch");
    }
    return this.hasSwitchEvent;
  }

  advance({ timeLow, timeHigh }: Moment): void {
    if (timeLow === 0 && timeHigh === 0) return;
    this.epoch ??= timeHigh;
    this.now = Math.max(this.now, (timeHigh - this.epoch) * 2 ** 32 + timeLow);
  }

  /** The wait that a sample has the stack of, or that it ends as a wake-up. */
  sample(sample: SampleRecord): WaitId {
    // Samples of blocked time are written last, with times that are made up.
    if (!this.isActive || this.info.events[sample.event].periodIsBlocked) return NO_WAIT;
    this.advance(sample);
    const role = this.roles[sample.event];
    if (role === "wake-up") return this.wakeUp(sample);
    if (role === "switch" && !this.info.hasSwitchRecords) this.arrive(this.threadIn(sample, "next_pid"));
    const thread = this.threadOf(sample);
    if (!thread) return NO_WAIT;
    if (role === "switch") return this.sampleDeparture(thread, sample);
    if (role === "sleeper") return this.findAsleep(thread);
    this.seeRunning(thread);
    return NO_WAIT;
  }

  switch(record: SwitchRecord): void {
    this.advance(record);
    const thread = this.isActive ? this.threadOf(record) : undefined;
    if (!thread) return;
    if (!record.isOut) {
      if (thread.wait === NO_WAIT) this.skipUnseen(thread);
      this.arrive(thread);
      return;
    }
    if (thread.wait === NO_WAIT || thread.hasLeft) this.leave(thread, record.tid);
    thread.hasLeft = true;
    if (record.isPreempted) this.preempt(thread);
  }

  state(state: ThreadState): void {
    this.hasThreadStates = true;
    if (state.kind === "sampling") this.samplingSince = state.value === 0 ? Number.POSITIVE_INFINITY : this.now;
    else if (state.kind === "schedstat") this.takeSchedstat(state);
    else if (state.kind === "deadline") {
      const thread = this.threads.get(state.tid);
      if (thread) [thread.deadline, thread.deadlineSetAt] = [state.value - this.origin, this.now];
    }
  }

  private takeSchedstat(state: ThreadState): void {
    const isNew = !this.threads.has(state.tid);
    const thread = this.isActive ? this.threadOf(state) : undefined;
    if (!thread) return;
    if (isNew) {
      this.begin(thread);
      thread.isAssumedAway = thread.hasLeft = true;
    }
    if (state.syscall && thread.wait !== NO_WAIT) this.log.syscalls.set(thread.wait, state.syscall);
    const ranNs = thread.ranNs + (thread.wait === NO_WAIT ? this.now - thread.runningSince : 0);
    const reading = { queuedNs: state.value, unseenRunningNs: (state.runningNs ?? 0) - ranNs };
    if (thread.schedstat) thread.schedstat.settle(reading);
    else thread.schedstat = new Schedstat(this.log, reading);
  }

  /** A new thread waits for its first CPU. */
  fork(pid: number, tid: number): void {
    this.exited.delete(tid);
    if (!this.isActive || this.now === 0) return;
    this.end(tid);
    const thread = this.info.hasSwitchRecords ? this.threadOf({ pid, tid }) : undefined;
    if (!thread) return;
    this.begin(thread);
    this.log.mark(thread.wait, "First");
    this.preempt(thread);
    thread.hasLeft = true;
    if (this.hasThreadStates) thread.schedstat = new Schedstat(this.log, { queuedNs: 0, unseenRunningNs: 0 });
  }

  /** The thread that calls exec takes over the id of its process's first thread, and all the others have ended. */
  exec(pid: number): void {
    if (!this.isActive || this.now === 0) return;
    if (this.exited.delete(pid)) for (const [tid, thread] of this.threads) if (thread.pid === pid) this.end(tid);
    const thread = this.threadOf({ pid, tid: pid });
    if (thread) this.seeRunning(thread);
  }

  /** A thread that is renamed while it waits keeps its name until it leaves the CPU again. */
  rename(tid: number): void {
    const thread = this.threads.get(tid);
    if (thread?.wait === NO_WAIT) this.followTask(thread, tid);
  }

  exit(tid: number): void {
    if (!this.isActive) return;
    this.end(tid);
    this.exited.add(tid);
  }

  /** A thread that is still away has waited until the end, provided that its return would have been seen. */
  finish(): void {
    const { blocked, runnable, unknown } = this.log.totals();
    const seesReturns =
      this.info.hasSwitchRecords || (blocked > 0 && unknown < TOLERABLE_UNKNOWN * (blocked + runnable));
    for (const [tid, thread] of this.threads) {
      if (seesReturns && thread.wait !== NO_WAIT) {
        this.log.mark(thread.wait, "Unfinished");
        this.arrive(thread);
      }
      this.end(tid);
    }
  }

  /** Undefined for the idle task, which waits for nothing, and for a thread that has exited and so never returns. */
  private threadOf({ pid, tid }: { pid: number; tid: number }): LiveThread | undefined {
    let thread = this.threads.get(tid);
    if (thread || tid <= 0 || this.exited.has(tid)) return thread;
    thread = {
      ...{ pid, task: this.taskOf(pid, tid), lastSeen: this.now, wait: NO_WAIT, runnableSince: undefined },
      ...{
        sampledBy: [],
        hasLeft: false,
        isAssumedAway: false,
        schedstat: undefined,
        ranNs: 0,
        runningSince: this.now,
        deadline: 0,
        earlyWakeAt: Number.NEGATIVE_INFINITY,
        deadlineSetAt: Number.NEGATIVE_INFINITY,
      },
    };
    this.threads.set(tid, thread);
    this.lives.set(thread.task, { start: this.now, end: this.now });
    return thread;
  }

  private followTask(thread: LiveThread, tid: number): void {
    const task = this.taskOf(thread.pid, tid);
    if (task === thread.task) return;
    this.endLife(thread);
    thread.task = task;
    this.lives.set(task, { start: this.now, end: this.now });
  }

  private endLife({ task }: LiveThread): void {
    const life = this.lives.get(task);
    if (life) life.end = this.now;
  }

  private end(tid: number): void {
    const thread = this.threads.get(tid);
    if (!thread) return;
    this.abandon(thread);
    this.endLife(thread);
    this.threads.delete(tid);
  }

  private seeRunning(thread: LiveThread): void {
    if (thread.isAssumedAway) this.abandon(thread);
    thread.lastSeen = this.now;
  }

  private sampleDeparture(thread: LiveThread, sample: SampleRecord): WaitId {
    const { tid, event } = sample;
    if (thread.wait === NO_WAIT || thread.hasLeft || thread.sampledBy.includes(event)) this.leave(thread, tid);
    thread.sampledBy.push(event);
    const [state, global] = [this.fieldOf(sample, "prev_state"), this.fieldOf(sample, "prev_pid")];
    if (state !== undefined && (state & SLEEP_STATES) === 0) this.preempt(thread);
    if (global !== undefined) this.learnGlobalId(global, tid);
    if (!this.info.hasSwitchRecords)
      this.passedOver[event] = (this.passedOver[event] ?? 0) + Math.max(sample.period - 1, 0);
    return thread.wait;
  }

  private findAsleep(thread: LiveThread): WaitId {
    if (thread.wait === NO_WAIT) {
      this.skipUnseen(thread);
      this.begin(thread);
    }
    thread.isAssumedAway = false;
    thread.hasLeft = true;
    return thread.wait;
  }

  private leave(thread: LiveThread, tid: number): void {
    this.abandon(thread);
    this.followTask(thread, tid);
    this.begin(thread);
  }

  private begin(thread: LiveThread, since = this.now): void {
    thread.ranNs += since - thread.runningSince;
    thread.runningSince = since;
    thread.wait = this.log.add(thread.task, since);
    thread.runnableSince = undefined;
    thread.sampledBy.length = 0;
    thread.hasLeft = thread.isAssumedAway = false;
  }

  private preempt(thread: LiveThread): void {
    thread.runnableSince = this.log.start.get(thread.wait);
    this.log.mark(thread.wait, "Preempted");
  }

  private wakeUp(sample: SampleRecord): WaitId {
    const { view, rawAt, rawSize, pid, tid, event } = sample;
    const hasCommonFields =
      rawSize >= OWN_FIELDS_AT && (this.info.events[event].fields?.[0]?.offset ?? 0) >= OWN_FIELDS_AT;
    if (hasCommonFields && tid > 0) this.learnGlobalId(view.getInt32(rawAt + COMMON_PID_AT, true), tid);
    const thread = this.threadIn(sample, "pid");
    if (thread?.wait === NO_WAIT) thread.earlyWakeAt = this.now;
    if (!thread || thread.wait === NO_WAIT || thread.runnableSince !== undefined) return NO_WAIT;
    thread.runnableSince = this.now;
    this.log.wokenBy(thread.wait, this.taskOf(pid, tid));
    return thread.wait;
  }

  private arrive(thread: LiveThread | undefined): void {
    if (!thread || thread.wait === NO_WAIT) return;
    const { log, now } = this;
    const { wait, runnableSince = now } = thread;
    log.blocked.set(wait, runnableSince - log.start.get(wait));
    log.runnable.set(wait, now - runnableSince);
    const mayBeWokenAt = Math.max(log.start.get(wait), now - LONGEST_QUEUE_NS);
    if (this.samplingSince > mayBeWokenAt || log.start.get(wait) - thread.earlyWakeAt < EARLY_WAKE_NS)
      log.mark(wait, "Unwatched");
    const hadTimer = log.start.get(wait) - thread.deadlineSetAt < TIMER_TO_SLEEP_NS;
    if (hadTimer && now >= thread.deadline && thread.runnableSince === undefined) log.mark(wait, "TimedOut");
    if (!log.has(wait, "Preempted")) thread.deadlineSetAt = Number.NEGATIVE_INFINITY;
    thread.schedstat?.add(wait);
    thread.wait = NO_WAIT;
    thread.isAssumedAway = false;
    thread.lastSeen = thread.runningSince = now;
  }

  /** The thread has run since it left, so the record of its return is missing. */
  private abandon(thread: LiveThread): void {
    const { log } = this;
    const { wait } = thread;
    if (wait === NO_WAIT) return;
    if (!thread.isAssumedAway) {
      log.unknown.set(wait, this.now - log.start.get(wait));
      log.mark(wait, "Lost");
      thread.schedstat = undefined;
      thread.runningSince = this.now;
    }
    thread.wait = NO_WAIT;
    thread.isAssumedAway = false;
  }

  /** The thread has been away, so the record of its departure is missing. */
  private skipUnseen(thread: LiveThread): void {
    if (thread.lastSeen === this.now) return;
    this.begin(thread, thread.lastSeen);
    this.abandon(thread);
    thread.lastSeen = this.now;
  }

  private learnGlobalId(global: number, tid: number): void {
    this.tidOfGlobal.set(global, tid);
    this.isInNamespace ||= global !== tid;
  }

  private threadIn(sample: SampleRecord, name: string): LiveThread | undefined {
    const global = this.fieldOf(sample, name) ?? 0;
    return this.threads.get(this.isInNamespace ? (this.tidOfGlobal.get(global) ?? 0) : global);
  }

  private fieldOf(sample: SampleRecord, name: string): number | undefined {
    const field = this.info.events[sample.event].fields?.find((each) => each.name === name);
    const value = field && decodeField(field, rawDataOf(sample));
    return typeof value === "number" ? value : undefined;
  }
}
