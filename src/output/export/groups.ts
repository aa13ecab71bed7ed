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

/** The samples that share a trace and a task. */
export interface SampleGroup {
  trace: TraceId;
  task: Task;
  samples: number;
  period: number;
}

/** Tasks with the same key count as the first of them. */
export function* sampleGroups(
  analysis: Analysis,
  repair: boolean,
  keyOf: (task: Task) => string,
): Generator<SampleGroup> {
  const { log, tasks } = analysis.profile;
  const firstTasks = new Map<string, number>();
  const standIns = tasks.map((task) => remember(firstTasks, keyOf(task), () => task.id));
  const keys = new TupleTable();
  const [samples, period] = [new Column(Float64Array), new Column(Float64Array)];
  for (const row of log.rows()) {
    const id = keys.intern(analysis.traceOf(row, repair), standIns[row.task], 0);
    samples.add(id, row.weight);
    period.add(id, row.period);
  }
  for (let id = 0; id < keys.size; id++) {
    yield { trace: keys.first(id), task: tasks[keys.second(id)], samples: samples.get(id), period: period.get(id) };
  }
}

/** The indexes of the events that have samples. */
export function sampledEvents({ profile: { traces } }: Analysis): number[] {
  const events = new Set<number>();
  for (let trace = 0; trace < traces.size; trace++) if (traces.samples[trace] > 0) events.add(traces.event(trace));
  return [...events].sort((a, b) => a - b);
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
