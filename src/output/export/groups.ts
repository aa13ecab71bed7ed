import type { Analysis } from "../../analysis/analysis.ts";
import type { EventInfo } from "../../input/records.ts";
import type { Task } from "../../profile/profile.ts";
import type { TraceId } from "../../profile/traces.ts";
import { Column } from "../../util/column.ts";
import { InputError } from "../../util/errors.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { ExportSettings } from "./settings.ts";

/** The samples that share a trace and a task, by a dense id. */
export class SampleGroups {
  readonly samples = new Column(Float64Array);
  readonly period = new Column(Float64Array);
  private readonly keys = new TupleTable();
  private readonly tasks: readonly Task[];

  /** Tasks with the same key count as the first of them. */
  constructor(analysis: Analysis, repair: boolean, keyOf: (task: Task) => string) {
    const { log, tasks, traces } = analysis.profile;
    this.tasks = tasks;
    const firstTasks = new Map<string, number>();
    const standIns = tasks.map((task) => remember(firstTasks, keyOf(task), () => task.id));
    const joiner = repair ? analysis.joiner() : undefined;
    // A trace's samples nearly always come from one task, so they are summed in place until another's turn comes.
    const sums = new Float64Array(3 * traces.size);
    log.visit((row) => {
      const trace = joiner ? joiner.traceOf(row) : row.trace;
      const at = 3 * trace;
      if (sums[at] !== standIns[row.task] + 1) {
        this.take(sums, trace);
        sums[at] = standIns[row.task] + 1;
      }
      sums[at + 1] += row.weight;
      sums[at + 2] += row.period;
    });
    for (let trace = 0; trace < traces.size; trace++) this.take(sums, trace);
  }

  get size(): number {
    return this.keys.size;
  }

  trace(group: number): TraceId {
    return this.keys.first(group);
  }

  task(group: number): Task {
    return this.tasks[this.keys.second(group)];
  }

  private take(sums: Float64Array, trace: TraceId): void {
    const at = 3 * trace;
    if (sums[at] === 0) return;
    const group = this.keys.intern(trace, (sums[at] - 1) | 0, 0);
    this.samples.add(group, sums[at + 1]);
    this.period.add(group, sums[at + 2]);
    sums[at + 1] = 0;
    sums[at + 2] = 0;
  }
}

/** The indexes of the events that have samples. */
export function sampledEvents({ profile: { traces, info } }: Analysis): number[] {
  const isSampled = new Uint8Array(info.events.length);
  for (let trace = 0; trace < traces.size; trace++) if (traces.samples[trace] > 0) isSampled[traces.event(trace)] = 1;
  return [...isSampled.keys()].filter((event) => isSampled[event]);
}

/** For a format with room for one weight. Undefined when there are no samples. */
export function onlyEvent(analysis: Analysis, format: string): EventInfo | undefined {
  const events = sampledEvents(analysis).map((event) => analysis.profile.info.events[event]);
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
