import type { Task } from "../import/capture/capture.ts";
import type { SampleRow } from "../import/capture/sample-log.ts";
import type { TraceId } from "../import/capture/traces.ts";
import { doubled } from "../util/column.ts";
import { remember } from "../util/memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import type { Results } from "./results.ts";

export interface Grouping {
  repair: boolean;
  /** Tasks with the same key count as the first of them. */
  keyOf(task: Task): string;
  /** What to add up for each group. */
  measures: readonly ((row: SampleRow) => number)[];
  /** The samples of other events are left out. */
  events: readonly number[];
}

/**
 * The samples that share a trace and a task. A trace's samples nearly always come from one task, so the group of its
 * first task has the trace's own id, and may be empty. Other groups come after those.
 */
export class SampleGroups {
  private readonly traceCount: number;
  private readonly others = new TupleTable();
  /** For each group: its task's id plus one, and its sums. */
  private rows: Float64Array;
  private readonly stride: number;
  private readonly tasks: readonly Task[];

  constructor(results: Results, { repair, keyOf, measures, events }: Grouping) {
    const { log, tasks, traces, info } = results.capture;
    const firstTasks = new Map<string, number>();
    const standIns = tasks.map((task) => remember(firstTasks, keyOf(task), () => task.id));
    const view = results.view(repair && results.joins().length > 0);
    const isWanted = events.length < info.events.length ? new Set(events) : undefined;
    const stride = 1 + measures.length;
    this.tasks = tasks;
    this.stride = stride;
    this.traceCount = traces.size;
    this.rows = new Float64Array(stride * (traces.size + 1));
    log.visit((row) => {
      if (isWanted && !isWanted.has(traces.event(row.trace))) return;
      const trace = view.traceOf(row);
      const task = standIns[row.task];
      const owner = this.rows[stride * trace];
      const at = stride * (owner === 0 || owner === task + 1 ? trace : this.otherGroup(trace, task));
      const { rows } = this;
      rows[at] = task + 1;
      for (let index = 1; index < stride; index++) rows[at + index] += measures[index - 1](row);
    });
  }

  get size(): number {
    return this.traceCount + this.others.size;
  }

  trace(group: number): TraceId {
    return group < this.traceCount ? group : this.others.first(group - this.traceCount);
  }

  /** Undefined for an empty group. */
  task(group: number): Task | undefined {
    const stored = this.rows[this.stride * group] | 0;
    return stored === 0 ? undefined : this.tasks[stored - 1];
  }

  /** Of the measure with this index. */
  sum(group: number, measure: number): number {
    return this.rows[this.stride * group + 1 + measure];
  }

  private otherGroup(trace: TraceId, task: number): number {
    const group = this.traceCount + this.others.intern(trace, task, 0);
    if (this.stride * group >= this.rows.length) this.rows = doubled(this.rows);
    return group;
  }
}

export function threadName({ comm, tid }: Task): string {
  return comm || (tid < 0 ? "[unknown]" : `:${tid}`);
}

export function threadKey({ pid, tid, comm }: Task): string {
  return `${pid} ${tid} ${comm}`;
}
