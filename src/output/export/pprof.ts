import { pipeline, Readable } from "node:stream";
import type * as Format from "pprof-format";
import { judgedFramesOf } from "../../profile/frames.ts";
import { NO_STACK_NAME, type Outcome, type Profile, type Thread } from "../../profile/profile.ts";
import { isSleeperEvent } from "../../profile/recording-info.ts";
import { isAdded, ORIGINS } from "../../profile/verdicts.ts";
import { causeRootOf, threadName } from "../../query/shown-frames.ts";
import { unsampledName } from "../../query/unsampled.ts";
import {
  amountsOf,
  byMeasurement,
  eventsFor,
  needsWaits,
  sampledEvents,
  timesWaits,
  unitOf,
  WEIGHTS,
  type Weight,
  waitEvents,
} from "../../query/weights.ts";
import { remember } from "../../util/memo.ts";
import { PprofTables } from "./pprof-tables.ts";
import type { ExportSettings } from "./settings.ts";
import { unsampledStacks } from "./unsampled.ts";

const SAMPLES_PER_MESSAGE = 1000;

/** A gzipped profile.proto. Each event has columns of its own: its samples, its period, and any waits that it times. */
export async function* pprof(profile: Profile, settings: ExportSettings): AsyncGenerator<Uint8Array> {
  const [format, { createGzip }] = await Promise.all([import("pprof-format"), import("node:zlib")]);
  // An error on the way reaches the reader of the last stream.
  yield* pipeline(Readable.from(messages(format, profile, settings)), createGzip(), () => {});
}

/** Protocol buffers that follow one another merge into one, so samples need not all be in memory. */
function* messages(format: typeof Format, profile: Profile, settings: ExportSettings): Generator<Uint8Array> {
  const { StringTable } = format;
  const stringTable = new StringTable();
  const tables = new PprofTables(profile, settings, stringTable);
  const events = byMeasurement(profile, sampledEvents(profile));
  const columns = columnsOf(profile, events, settings.weight);
  const labels = new Map<string, Format.LabelInput[]>();
  let batch: Format.SampleInput[] = [];
  const { traces, outcomes, threads } = profile;
  for (let trace = 0; trace < traces.length; trace++) {
    const stack = judgedFramesOf(profile, traces[`${settings.view}Stack`][trace]);
    const outcome = outcomes[traces[`${settings.view}Outcome`][trace]];
    const locationId =
      stack.length > 0 ? stack.map((judged) => tables.locationOf(judged)) : [tables.synthetic(NO_STACK_NAME)];
    const cause = settings.causeRoot ? causeRootOf(outcome) : undefined;
    if (cause) locationId.push(tables.synthetic(cause));
    const value = columns.map(({ events, weight }) =>
      events.includes(traces.event[trace]) ? Math.round(amountsOf(traces, weight)[trace]) : 0,
    );
    const added = settings.marks ? addedTo(stack.map((judged) => profile.judgedFrames.origin[judged])) : "";
    const kind = `${traces.thread[trace]} ${outcome.verdict} ${outcome.mainCause} ${added}`;
    batch.push({
      locationId,
      value,
      label: remember(labels, kind, () => labelsOf(tables, threads[traces.thread[trace]], outcome, added)),
    });
    if (batch.length < SAMPLES_PER_MESSAGE) continue;
    yield new format.Profile({ sample: batch, stringTable: new StringTable(format.emptyTableToken) }).encode();
    batch = [];
  }
  for (const column of columns) {
    for (const part of unsampledStacks(profile, column.events, { ...settings, weight: column.weight })) {
      const value = columns.map((each) => (each === column ? part.total : 0));
      batch.push({ locationId: [tables.synthetic(unsampledName(part))], value });
    }
  }
  const types = columns.map((column) => typeOf(profile, column, events.size === 1));
  const sampleType = (types.length > 0 ? types : [["samples", "count"]]).map(([type, unit]) => ({
    type: tables.text(type),
    unit: tables.text(unit),
  }));
  const [shown] = eventsFor(profile, settings.weight);
  const first = columns.findIndex(({ events, weight }) => events.includes(shown) && weight === settings.weight);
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
  name: string;
  events: number[];
  weight: Weight;
}

/** Wall time is the sum of other columns, so it has its own only when it is asked for. */
function columnsOf(profile: Profile, measurements: Map<string, number[]>, asked: Weight): ValueColumn[] {
  const own = [...measurements].flatMap(([name, events]) =>
    WEIGHTS.flatMap((weight) => {
      if (!needsWaits(weight)) return { name, events, weight };
      const event = profile.events[events[0]];
      if (weight === "wall" || !timesWaits(event, weight) || isSleeperEvent(event)) return [];
      const timing = waitEvents(profile, weight);
      return { name, events: timing.includes(events[0]) ? timing : events, weight };
    }),
  );
  const isMissing = needsWaits(asked) && !own.some(({ weight }) => weight === asked);
  return isMissing ? [...own, { name: "time", events: eventsFor(profile, asked), weight: asked }] : own;
}

function typeOf(
  profile: Profile,
  { name, events, weight }: ValueColumn,
  isOnlyEvent: boolean,
): [type: string, unit: string] {
  const unit = unitOf(profile.events[events[0]], weight);
  const type = isOnlyEvent && weight === "samples" ? weight : `${name}_${weight}`;
  return [type, unit === "nanoseconds" ? unit : "count"];
}

/** The kinds of frame that repair added: `inferred,joined`. */
function addedTo(origins: number[]): string {
  return [...new Set(origins.filter(isAdded))]
    .sort()
    .map((origin) => ORIGINS[origin])
    .join();
}

function labelsOf(tables: PprofTables, thread: Thread, outcome: Outcome, added: string): Format.LabelInput[] {
  const labels = {
    verdict: outcome.verdict,
    cause: outcome.mainCause,
    added,
    comm: threadName(thread),
    pid: thread.pid < 0 ? undefined : String(thread.pid),
    tid: thread.tid < 0 ? undefined : String(thread.tid),
  };
  return Object.entries(labels).flatMap(([key, text]) =>
    text ? { key: tables.text(key), str: tables.text(text) } : [],
  );
}
