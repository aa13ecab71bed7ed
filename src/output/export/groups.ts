import type { Results } from "../../analysis/results.ts";
import type { EventInfo } from "../../input/records.ts";
import type { Task } from "../../profile/profile.ts";
import type { TraceId } from "../../profile/traces.ts";
import { doubled } from "../../util/column.ts";
import { InputError } from "../../util/errors.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { ExportSettings } from "./settings.ts";

const [TASK, SAMPLES, PERIOD, STRIDE] = [0, 1, 2, 3];

/**
 * The samples that share a trace and a task. A trace's samples nearly always come from one task, so the group of its
 * first task has the trace's own id, and may be empty. Other groups come after those.
 */
export class SampleGroups {
  private readonly traceCount: number;
  private readonly others = new TupleTable();
  /** For each group: its task's id plus one, and its weights. */
  private rows: Float64Array;
  private readonly tasks: readonly Task[];

  /** Tasks with the same key count as the first of them. */
  constructor(results: Results, repair: boolean, keyOf: (task: Task) => string) {
    const { log, tasks, traces } = results.profile;
    const firstTasks = new Map<string, number>();
    const standIns = tasks.map((task) => remember(firstTasks, keyOf(task), () => task.id));
    const view = results.view(repair && results.joins().length > 0);
    this.tasks = tasks;
    this.traceCount = traces.size;
    this.rows = new Float64Array(STRIDE * (traces.size + 1));
    log.visit((row) => {
      const trace = view.traceOf(row);
      const task = standIns[row.task];
      const owner = this.rows[STRIDE * trace + TASK];
      const at = STRIDE * (owner === 0 || owner === task + 1 ? trace : this.otherGroup(trace, task));
      const { rows } = this;
      rows[at + TASK] = task + 1;
      rows[at + SAMPLES] += row.weight;
      rows[at + PERIOD] += row.period;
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
    const stored = this.rows[STRIDE * group + TASK] | 0;
    return stored === 0 ? undefined : this.tasks[stored - 1];
  }

  weight(group: number, weight: ExportSettings["weight"]): number {
    return this.rows[STRIDE * group + (weight === "samples" ? SAMPLES : PERIOD)];
  }

  private otherGroup(trace: TraceId, task: number): number {
    const group = this.traceCount + this.others.intern(trace, task, 0);
    if (STRIDE * group >= this.rows.length) this.rows = doubled(this.rows);
    return group;
  }
}

/** The indexes of the events that have samples. */
export function sampledEvents({ profile: { traces, info } }: Results): number[] {
  const isSampled = new Uint8Array(info.events.length);
  for (let trace = 0; trace < traces.size; trace++) if (traces.samples[trace] > 0) isSampled[traces.event(trace)] = 1;
  return [...isSampled.keys()].filter((event) => isSampled[event]);
}

/** For a format with room for one weight. Undefined when there are no samples. */
export function onlyEvent(results: Results, format: string): EventInfo | undefined {
  const events = sampledEvents(results).map((event) => results.profile.info.events[event]);
  const names = [...new Set(events.map(({ name }) => name))];
  if (names.length <= 1) return events[0];
  throw new InputError(printable(`${format} holds one event, so choose one with --event: ${names.join(", ")}`));
}

/** What a weight counts: `samples`, `nanoseconds` or `events`. */
export function unitOf(event: EventInfo | undefined, { weight }: ExportSettings): string {
  return weight === "samples" ? weight : (event?.periodUnit ?? "events");
}

export function threadName({ comm, tid }: Task): string {
  return comm || (tid < 0 ? "[unknown]" : `:${tid}`);
}
