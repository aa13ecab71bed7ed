/** Follows each task from its fork to its exit, to say what the samples leave out. */

import type { Coverage, RecordingInfo } from "../../profile/recording-info.ts";
import { stringAt, viewOf } from "../../util/cursor.ts";
import type { SampleRecord } from "../records.ts";
import type { EventTable } from "./event-table.ts";
import { Misc, ReadFormat, RecordType, readUnsigned } from "./format.ts";

/** Throttling ends at the next tick, at 100 Hz or more. A later record only means that the task slept meanwhile. */
const LONGEST_TICK_NS = 10e6;

interface Task {
  pid: number;
  tid: number;
  comm: string;
  bornAt: number | undefined;
  hasEnded: boolean;
  isSampled: boolean;
  /** It has begun a new program, and mapped nothing of it yet. */
  isInExec: boolean;
  /** As the kernel reports it when the task ends. */
  countedNs: number | undefined;
  /** From its switches. `runsSince` is undefined while it is off the CPU. */
  hasSwitched: boolean;
  runsSince: number | undefined;
  ranNs: number;
}

export class CoverageTally {
  private readonly tasks: Task[] = [];
  private readonly byTid = new Map<number, Task>();
  private readonly samples: number[] = [];
  private readonly periods: number[] = [];
  private readonly throttledNs: number[] = [];
  private readonly throttledSince = new Map<number, number>();
  private readonly privileged = new Set<string>();
  /** The first to begin a program. */
  private command: Task | undefined;
  private lastSampled: Task | undefined;
  private remainderNs = 0;
  private start = 0;
  private now = 0;

  constructor(private readonly events: EventTable) {}

  sample({ event, period, pid, tid, timeLow, timeHigh }: SampleRecord): void {
    this.samples[event] = (this.samples[event] ?? 0) + 1;
    this.periods[event] = (this.periods[event] ?? 0) + period;
    if (!this.events.all[event].info.periodIsBlocked) this.advance(timeHigh * 2 ** 32 + timeLow);
    if (this.lastSampled?.tid === tid) return;
    this.lastSampled = this.taskOf(pid, tid);
    this.lastSampled.isSampled = true;
  }

  record(type: number, record: Uint8Array): void {
    if (this.events.all.length === 0) return;
    const view = viewOf(record);
    const misc = view.getUint16(4, true);
    const word = (at: number): number => view.getInt32(at, true);
    this.advance(this.events.nanosecondsOf(view) ?? 0);
    if (type === RecordType.Fork && !(misc & Misc.ForkOfExisting)) this.fork(word(8), word(16), word(20));
    else if (type === RecordType.Exit) this.exit(this.taskOf(word(8), word(16)));
    else if (type === RecordType.Comm) this.name(word(8), word(12), stringAt(record, 16), (misc & Misc.CommExec) !== 0);
    else if (type === RecordType.Mmap || type === RecordType.Mmap2) this.mapped(word(12));
    else if (type === RecordType.Switch) this.switch(view, (misc & Misc.SwitchOut) !== 0);
    else if (type === RecordType.Read) this.count(view);
    else if (type === RecordType.Throttle || type === RecordType.Unthrottle) this.throttle(type, view);
  }

  result({ lostSamples, hasSwitchRecords, events }: RecordingInfo, countedShare: (event: number) => number): Coverage {
    const { tasks } = this;
    const target = events[0]?.opened?.target;
    // With records lost, the lack of one proves nothing.
    const isComplete = lostSamples === 0 && target !== "cpus";
    const switchesTell = Boolean(isComplete && hasSwitchRecords && tasks.some(({ hasSwitched }) => hasSwitched));
    const outlived = isComplete && target === "command" && this.command?.hasEnded && this.events.all[0].isInherited;
    const survivors = new Map<number, string>();
    for (const { pid, comm, bornAt, hasEnded } of outlived ? tasks : [])
      if (bornAt !== undefined && !hasEnded && pid !== this.command?.pid && !survivors.has(pid))
        survivors.set(pid, comm);
    const times = tasks.flatMap((task) => {
      const cpuNs = task.countedNs ?? (switchesTell ? this.ranInAll(task) : undefined);
      return cpuNs === undefined ? [] : { pid: task.pid, tid: task.tid, comm: task.comm, cpuNs };
    });
    return {
      events: events.map((_, event) => ({
        samples: this.samples[event] ?? 0,
        period: this.periods[event] ?? 0,
        throttledNs: this.throttledNs[event] ?? 0,
        countedShare: countedShare(event),
      })),
      spanNs: this.now - this.start,
      tasks: tasks.length,
      remainderNs: target === "cpus" ? 0 : Math.round(this.remainderNs),
      times,
      isWhole: switchesTell,
      privileged: isComplete ? [...this.privileged] : [],
      survivors: [...survivors].map(([pid, comm]) => ({ pid, comm })),
    };
  }

  private advance(time: number): void {
    this.start ||= time;
    if (time > this.now) this.now = time;
  }

  private taskOf(pid: number, tid: number): Task {
    return this.byTid.get(tid) ?? this.addTask(pid, tid, `:${tid}`, undefined);
  }

  private addTask(pid: number, tid: number, comm: string, bornAt: number | undefined): Task {
    const task: Task = {
      ...{ pid, tid, comm, bornAt, hasEnded: false, isSampled: false, isInExec: false },
      ...{ countedNs: undefined, hasSwitched: false, runsSince: undefined, ranNs: 0 },
    };
    this.tasks.push(task);
    this.byTid.set(tid, task);
    return task;
  }

  private fork(pid: number, tid: number, parent: number): void {
    this.addTask(pid, tid, this.byTid.get(parent)?.comm ?? `:${tid}`, this.now);
    this.lastSampled = undefined;
  }

  private name(pid: number, tid: number, comm: string, isExec: boolean): void {
    // Any thread that calls exec takes the id of the first, which has ended.
    if (isExec && this.byTid.get(tid)?.hasEnded) this.fork(pid, tid, tid);
    const task = this.taskOf(pid, tid);
    task.comm = comm;
    task.isInExec ||= isExec;
    if (!isExec) return;
    this.command ??= task;
    if (task.hasSwitched) return;
    task.hasSwitched = task.bornAt === undefined && this.events.all.some(({ recordsSwitches }) => recordsSwitches);
    task.runsSince = this.now;
  }

  private mapped(tid: number): void {
    const task = this.byTid.get(tid);
    if (task) task.isInExec = false;
  }

  private exit(task: Task): void {
    if (task.hasEnded) return;
    // The kernel takes the events away from such a program before it is mapped, and reports that as an exit.
    if (task.isInExec) this.privileged.add(task.comm);
    task.ranNs = this.ranInAll(task);
    task.runsSince = undefined;
    task.hasEnded = true;
    const period = this.events.all.find(({ info }) => info.periodUnit === "nanoseconds")?.defaultPeriod ?? 0;
    const life = this.now - (task.bornAt ?? 0);
    this.remainderNs += !task.isSampled && life < period ? life : period / 2;
  }

  /** One that was there before the recording, and never switched, ran all the time or never. */
  private ranInAll({ hasSwitched, hasEnded, isSampled, bornAt, runsSince, ranNs }: Task): number {
    const since = runsSince ?? (!hasSwitched && !hasEnded && isSampled ? (bornAt ?? this.start) : this.now);
    return ranNs + this.now - since;
  }

  private switch(view: DataView, isOut: boolean): void {
    const at = view.byteLength - this.events.ofOtherRecord(view, 0, view.byteLength).tidFromEnd;
    if (at < 0 || at === view.byteLength) return;
    const task = this.taskOf(view.getInt32(at, true), view.getInt32(at + 4, true));
    if (task.hasEnded) return;
    if (isOut) task.ranNs += this.now - (task.runsSince ?? (task.hasSwitched ? this.now : (task.bornAt ?? this.start)));
    task.runsSince = isOut ? undefined : this.now;
    task.hasSwitched = true;
  }

  /** Each event reports the same time, so the first's will do. */
  private count(view: DataView): void {
    const { index, readFormat } = this.events.ofOtherRecord(view, 0, view.byteLength);
    const at = readFormat & ReadFormat.TimeEnabled ? 32 : 24;
    if (index > 0 || !(readFormat & ReadFormat.TimeRunning) || at + 8 > view.byteLength) return;
    const task = this.taskOf(view.getInt32(8, true), view.getInt32(12, true));
    task.countedNs = (task.countedNs ?? 0) + readUnsigned(view, at);
  }

  private throttle(type: number, view: DataView): void {
    const [time, stream] = [readUnsigned(view, 8), readUnsigned(view, 24)];
    const since = this.throttledSince.get(stream) ?? time;
    const { index } = this.events.ofOtherRecord(view, 0, view.byteLength);
    this.throttledNs[index] = (this.throttledNs[index] ?? 0) + Math.min(Math.max(time - since, 0), LONGEST_TICK_NS);
    if (type === RecordType.Throttle) this.throttledSince.set(stream, time);
    else this.throttledSince.delete(stream);
  }
}
