/** Gives each wait its trace and its waker. */
import type { Capture } from "../../import/capture/capture.ts";
import type { WaitId, WaitLog } from "../../import/capture/wait-log.ts";
import { TOLERABLE_UNKNOWN } from "../../import/capture/waits.ts";
import { NONE, type Profile, type SwitchCounts, type TraceTable, WaitFlag } from "../../profile/profile.ts";
import { isSleeperEvent, isSwitchEvent, isWakeUpEvent } from "../../profile/recording-info.ts";
import { emptyTable, type Row, rowsWhere, tableOfRows } from "../../profile/tables.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { longNameOf } from "../plan/arguments.ts";
import type { Plan } from "../plan/plan.ts";
import { recordedPlan } from "../plan/recorded.ts";
import { borrowStacks, borrowWakers, type PlacedWaits } from "./thinned-waits.ts";

export class WaitWriter {
  /** The traces that stand for time with no stack. They follow those of the samples. */
  readonly stackless: { event: number; thread: number }[] = [];
  /** By event and wait: the trace of its sample, plus one. */
  private readonly traces: Column<Int32Array>[];
  private readonly wakerTraces = new Column(Int32Array);
  private readonly placed: PlacedWaits[] = [];
  private readonly counts: SwitchCounts[] = [];
  private readonly log: WaitLog;

  constructor(private readonly capture: Capture) {
    const { events } = capture.info;
    const own = events.map(() => new Column(Int32Array));
    const first = own[events.findIndex(isSwitchEvent)];
    this.traces = events.map((event, at) =>
      isWakeUpEvent(event) ? this.wakerTraces : isSleeperEvent(event) ? first : own[at],
    );
    this.log = capture.waits.log;
  }

  noteSample(wait: WaitId, event: number, trace: number): void {
    if (this.traces[event].get(wait) === 0) this.traces[event].set(wait, trace + 1);
  }

  /** After every sample has been noted. A profile of one sample needs only the counts. */
  place(sampledTraces: number, isWhole: boolean): void {
    const { capture, log } = this;
    for (const [event, info] of capture.info.events.entries()) {
      if (!isSwitchEvent(info)) continue;
      const passes = capture.tasks.map((task) => capture.passes(event, task));
      const waits = rowsWhere(
        log.length,
        (wait) => passes[log.task.get(wait)] && log.lengthOf(wait) + log.unknown.get(wait) > 0,
      );
      const trace = this.traces[event].first(log.length).map((id) => id - 1);
      const placed = {
        event,
        waits,
        trace,
        wakerFrom: new Int32Array(log.length),
        flags: log.flags.first(log.length).slice(),
      };
      this.counts[event] = this.count(placed, isWhole);
      if (!this.counts[event].isTimed || !isWhole) continue;
      if (capture.waits.hasThreadStates) borrowStacks(log, placed);
      borrowWakers(log, placed);
      const ids = new Map<number, number>();
      for (const wait of waits) {
        const thread = log.task.get(wait);
        if (trace[wait] === NONE)
          trace[wait] = remember(ids, thread, () => sampledTraces + this.stackless.push({ event, thread }) - 1);
      }
      this.placed.push(placed);
    }
  }

  countsOf(event: number): SwitchCounts | undefined {
    return this.counts[event];
  }

  get hasWaits(): boolean {
    return this.placed.length > 0;
  }

  /** Adds up the waits of each trace, and says whose the traces with no stack are. */
  fill({ event, thread, blocked, runnable }: TraceTable, sampledTraces: number): void {
    for (const [at, own] of this.stackless.entries()) {
      event[sampledTraces + at] = own.event;
      thread[sampledTraces + at] = own.thread;
    }
    for (const { waits, trace } of this.placed) {
      for (const wait of waits) {
        blocked[trace[wait]] += this.log.blocked.get(wait);
        runnable[trace[wait]] += this.log.runnable.get(wait);
      }
    }
  }

  /** The traces must have their stacks. */
  tables(
    traces: TraceTable,
    noStackOutcome: () => number,
    textOf: (text: string) => number,
  ): Pick<Profile, "waits" | "wakers"> {
    const { log } = this;
    const table = emptyTable(
      "waits",
      this.placed.reduce((sum, { waits }) => sum + waits.length, 0),
    );
    const wakers: Row<"wakers">[] = [];
    const ids = new Map<number, number>();
    const wakerOf = (wait: WaitId): number => {
      const [thread, trace] = [log.wakerOf(wait), this.wakerTraces.get(wait) - 1];
      const row = (): Row<"wakers"> =>
        trace === NONE
          ? { thread, stack: NONE, outcome: noStackOutcome() }
          : { thread, stack: traces.repairedStack[trace], outcome: traces.repairedOutcome[trace] };
      return thread < 0 ? NONE : remember(ids, trace === NONE ? -1 - thread : trace, () => wakers.push(row()) - 1);
    };
    const { trace, start, blocked, runnable, unknown, flags, waker, syscall } = table;
    let at = 0;
    for (const placed of this.placed) {
      for (const wait of placed.waits) {
        trace[at] = placed.trace[wait];
        start[at] = this.capture.waits.origin + log.start.get(wait);
        blocked[at] = log.blocked.get(wait);
        runnable[at] = log.runnable.get(wait);
        unknown[at] = log.unknown.get(wait);
        flags[at] = placed.flags[wait];
        waker[at] = placed.wakerFrom[wait] === NONE ? NONE : wakerOf(placed.wakerFrom[wait]);
        const name = log.syscalls.get(wait);
        syscall[at++] = name ? textOf(name) : 0;
      }
    }
    return { waits: table, wakers: tableOfRows("wakers", wakers) };
  }

  private count({ event, trace }: PlacedWaits, isWhole: boolean): SwitchCounts {
    const { log } = this;
    const { info, waits } = this.capture;
    const counts = { timed: 0, untimed: waits.passedOver[event] ?? 0, wakeUps: 0, cutShort: 0, ...log.totals() };
    const plan = recordedPlan(this.capture, 1);
    const lacksEnd = plan.attaches && !waits.hasThreadStates;
    const passes = this.capture.tasks.map((task) => this.capture.passes(event, task));
    for (let wait = 0; wait < log.length; wait++) {
      if (log.has(wait, "First")) continue;
      const lacksSample = isWhole && trace[wait] === NONE && !waits.hasThreadStates && passes[log.task.get(wait)];
      if (log.has(wait, "Lost") || lacksSample) counts.untimed++;
      else counts.timed++;
      if (lacksEnd && log.has(wait, "Unfinished")) counts.cutShort++;
      if (log.flags.get(wait) & (WaitFlag.Split | WaitFlag.Preempted)) counts.wakeUps++;
    }
    const onlySomeCpus = leavesOutCpus(plan, info.cpuCount);
    const seesReturns =
      info.hasSwitchRecords || counts.unknown <= TOLERABLE_UNKNOWN * (counts.blocked + counts.runnable);
    const hasSamples = counts.timed > counts.untimed || waits.hasThreadStates;
    return { ...counts, onlySomeCpus, isTimed: hasSamples && seesReturns && !onlySomeCpus };
  }
}

/** A thread that is on none of the recorded CPUs may be running on another. */
function leavesOutCpus({ fields }: Plan, cpuCount: number | undefined): boolean {
  const given = fields.others.findLast((option) => longNameOf(option) === "cpu")?.value;
  if (given === undefined) return false;
  const listed = given.split(",").reduce((sum, range) => {
    const [first, last = first] = range.split("-").map(Number);
    return sum + last - first + 1;
  }, 0);
  return given !== "all" && !(listed >= (cpuCount ?? Number.POSITIVE_INFINITY));
}
