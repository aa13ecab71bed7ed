import { pipeline, Readable } from "node:stream";
import type * as Format from "pprof-format";
import type { Results } from "../../analysis/results.ts";
import type { EventInfo } from "../../input/records.ts";
import type { Task } from "../../profile/profile.ts";
import { remember } from "../../util/memo.ts";
import type { Judgement } from "../../verify/judgement.ts";
import { SampleGroups, sampledEvents, threadName } from "./groups.ts";
import { PprofTables } from "./pprof-tables.ts";
import { causeRootOf, type ExportSettings, NO_STACK_NAME, WEIGHTS } from "./settings.ts";

const SAMPLES_PER_MESSAGE = 1000;

/** A gzipped profile.proto. Each event has two columns of its own: its samples and its period. */
export async function* pprof(results: Results, settings: ExportSettings): AsyncGenerator<Uint8Array> {
  const [format, { createGzip }] = await Promise.all([import("pprof-format"), import("node:zlib")]);
  // An error on the way reaches the reader of the last stream.
  yield* pipeline(Readable.from(messages(format, results, settings)), createGzip(), () => {});
}

/** Protocol buffers that follow one another merge into one, so samples need not all be in memory. */
function* messages(format: typeof Format, results: Results, settings: ExportSettings): Generator<Uint8Array> {
  const { Profile, StringTable } = format;
  const { info, traces } = results.profile;
  const stringTable = new StringTable();
  const tables = new PprofTables(results, settings.inline, stringTable);
  const events = sampledEvents(results);
  const labels = new Map<string, Format.LabelInput[]>();
  let batch: Format.SampleInput[] = [];
  const groups = new SampleGroups(results, settings.repair, ({ pid, tid, comm }) => `${pid} ${tid} ${comm}`);
  for (let group = 0; group < groups.size; group++) {
    const [trace, task] = [groups.trace(group), groups.task(group)];
    if (!task) continue;
    const stack = results.view(settings.repair).judgementOf(trace);
    const locationId = stack.length > 0 ? tables.locationsOf(stack) : [tables.synthetic(NO_STACK_NAME)];
    const cause = settings.causeRoot ? causeRootOf(stack) : undefined;
    if (cause) locationId.push(tables.synthetic(cause));
    const value = events.flatMap((event) =>
      WEIGHTS.map((weight) => (event === traces.event(trace) ? Math.round(groups.weight(group, weight)) : 0)),
    );
    const kind = `${task.id} ${stack.verdict} ${stack.mainCause}`;
    batch.push({ locationId, value, label: remember(labels, kind, () => labelsOf(tables, task, stack)) });
    if (batch.length < SAMPLES_PER_MESSAGE) continue;
    yield new Profile({ sample: batch, stringTable: new StringTable(format.emptyTableToken) }).encode();
    batch = [];
  }
  const sampleType = columnsOf(events.map((event) => info.events[event])).map(([type, unit]) => ({
    type: tables.text(type),
    unit: tables.text(unit),
  }));
  yield new Profile({
    sample: batch,
    sampleType,
    defaultSampleType: sampleType[WEIGHTS.indexOf(settings.weight)]?.type,
    mapping: tables.mappings(),
    location: tables.locations,
    function: tables.functions,
    stringTable,
  }).encode();
}

function columnsOf(events: EventInfo[]): [type: string, unit: string][] {
  if (events.length === 0) return [["samples", "count"]];
  return events.flatMap(({ name, periodUnit }): [string, string][] => [
    [events.length === 1 ? "samples" : `${name}_samples`, "count"],
    [`${name}_period`, periodUnit === "nanoseconds" ? periodUnit : "count"],
  ]);
}

function labelsOf(tables: PprofTables, task: Task, stack: Judgement): Format.LabelInput[] {
  const labels = {
    verdict: stack.verdict,
    cause: stack.mainCause,
    comm: threadName(task),
    pid: task.pid < 0 ? undefined : String(task.pid),
    tid: task.tid < 0 ? undefined : String(task.tid),
  };
  return Object.entries(labels).flatMap(([key, text]) =>
    text ? { key: tables.text(key), str: tables.text(text) } : [],
  );
}
