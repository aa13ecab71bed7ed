import { pipeline, Readable } from "node:stream";
import type * as Format from "pprof-format";
import type { Capture, Task } from "../../import/capture/capture.ts";
import { causeRootOf, NO_STACK_NAME } from "../../judge/outcomes.ts";
import type { Results } from "../../judge/results.ts";
import { SampleGroups, threadKey, threadName } from "../../judge/sample-groups.ts";
import { isAdded, type Judgement, ORIGINS } from "../../judge/verify/judgement.ts";
import {
  eventsFor,
  isWait,
  sampledEvents,
  timesWaits,
  unitOf,
  WEIGHTS,
  type Weight,
  weigher,
} from "../../judge/weights.ts";
import { remember } from "../../util/memo.ts";
import { PprofTables } from "./pprof-tables.ts";
import type { ExportSettings } from "./settings.ts";

const SAMPLES_PER_MESSAGE = 1000;

/** A gzipped profile.proto. Each event has columns of its own: its samples, its period, and any waits that it times. */
export async function* pprof(results: Results, settings: ExportSettings): AsyncGenerator<Uint8Array> {
  const [format, { createGzip }] = await Promise.all([import("pprof-format"), import("node:zlib")]);
  // An error on the way reaches the reader of the last stream.
  yield* pipeline(Readable.from(messages(format, results, settings)), createGzip(), () => {});
}

/** Protocol buffers that follow one another merge into one, so samples need not all be in memory. */
function* messages(format: typeof Format, results: Results, settings: ExportSettings): Generator<Uint8Array> {
  const { StringTable } = format;
  const { capture: profile } = results;
  const stringTable = new StringTable();
  const tables = new PprofTables(results, settings, stringTable);
  const events = sampledEvents(profile);
  const columns = columnsOf(profile, events);
  const labels = new Map<string, Format.LabelInput[]>();
  let batch: Format.SampleInput[] = [];
  const measures = WEIGHTS.map((weight) => weigher(profile, weight));
  const groups = new SampleGroups(results, { repair: settings.repair, keyOf: threadKey, measures, events });
  for (let group = 0; group < groups.size; group++) {
    const [trace, task] = [groups.trace(group), groups.task(group)];
    if (!task) continue;
    const stack = results.view(settings.repair).judgementOf(trace);
    const locationId = stack.length > 0 ? tables.locationsOf(stack) : [tables.synthetic(NO_STACK_NAME)];
    const cause = settings.causeRoot ? causeRootOf(stack) : undefined;
    if (cause) locationId.push(tables.synthetic(cause));
    const value = columns.map(({ event, weight }) =>
      event === profile.traces.event(trace) ? Math.round(groups.sum(group, WEIGHTS.indexOf(weight))) : 0,
    );
    const added = settings.marks ? addedTo(stack) : "";
    const kind = `${task.id} ${stack.verdict} ${stack.mainCause} ${added}`;
    batch.push({ locationId, value, label: remember(labels, kind, () => labelsOf(tables, task, stack, added)) });
    if (batch.length < SAMPLES_PER_MESSAGE) continue;
    yield new format.Profile({ sample: batch, stringTable: new StringTable(format.emptyTableToken) }).encode();
    batch = [];
  }
  const types = columns.map((column) => typeOf(profile, column, events.length === 1));
  const sampleType = (types.length > 0 ? types : [["samples", "count"]]).map(([type, unit]) => ({
    type: tables.text(type),
    unit: tables.text(unit),
  }));
  const [shown] = eventsFor(profile, settings.weight);
  const first = columns.findIndex(({ event, weight }) => event === shown && weight === settings.weight);
  yield new format.Profile({
    sample: batch,
    sampleType,
    defaultSampleType: sampleType[Math.max(first, 0)].type,
    mapping: tables.mappings(),
    location: tables.locations,
    function: tables.functions,
    stringTable,
  }).encode();
}

interface ValueColumn {
  event: number;
  weight: Weight;
}

function columnsOf(profile: Capture, events: number[]): ValueColumn[] {
  return events.flatMap((event) =>
    WEIGHTS.filter((weight) => !isWait(weight) || timesWaits(profile, event, weight)).map((weight) => ({
      event,
      weight,
    })),
  );
}

function typeOf({ info }: Capture, { event, weight }: ValueColumn, isOnlyEvent: boolean): [type: string, unit: string] {
  const unit = unitOf(info.events[event], weight);
  const type = isOnlyEvent && weight === "samples" ? weight : `${info.events[event].name}_${weight}`;
  return [type, unit === "nanoseconds" ? unit : "count"];
}

/** The kinds of frame that repair added: `inferred,joined`. */
function addedTo({ origins }: Judgement): string {
  return [...new Set(origins.filter(isAdded))]
    .sort()
    .map((origin) => ORIGINS[origin])
    .join();
}

function labelsOf(tables: PprofTables, task: Task, stack: Judgement, added: string): Format.LabelInput[] {
  const labels = {
    verdict: stack.verdict,
    cause: stack.mainCause,
    added,
    comm: threadName(task),
    pid: task.pid < 0 ? undefined : String(task.pid),
    tid: task.tid < 0 ? undefined : String(task.tid),
  };
  return Object.entries(labels).flatMap(([key, text]) =>
    text ? { key: tables.text(key), str: tables.text(text) } : [],
  );
}
