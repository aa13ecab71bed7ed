/** The Firefox Profiler's processed format. It upgrades older versions as it loads them. */
import type { Profile, Thread } from "../../profile/profile.ts";
import { originOf, timeAxisOf, timedEvents } from "../../profile/time.ts";
import { fullName, namesakeMarks } from "../../query/function-names.ts";
import { laneKey } from "../../query/lanes.ts";
import { runningOf } from "../../query/running.ts";
import { threadName } from "../../query/shown-frames.ts";
import { measurementsFor, needsWaits, unitOf, waitEvents } from "../../query/weights.ts";
import { remember } from "../../util/memo.ts";
import { basename, printable, printableJson } from "../../util/text.ts";
import { chunksOfText } from "./chunks.ts";
import { CATEGORIES, type Category, categoryIndex, Table, ThreadTables } from "./firefox-tables.ts";
import type { ExportSettings } from "./settings.ts";
import { visitInTimeOrder } from "./time-order.ts";

/** One thread's samples of one measurement, and its waits. */
interface Track {
  thread: Thread;
  measurement: string;
  isTime: boolean;
  traces: number[];
  times: number[];
  amounts: number[];
  waits: number[];
}

const [GECKO_VERSION, PROCESSED_VERSION] = [24, 55];
const INTERVAL_PHASE = 1;
const NS_PER_MS = 1e6;
const WAIT_SCHEMA = { name: "Wait", display: ["marker-chart", "marker-table", "timeline-overview"], fields: [] };

export function firefox(profile: Profile, settings: ExportSettings): Iterable<Uint8Array> {
  return chunksOfText(document(profile, settings));
}

function* document(profile: Profile, settings: ExportSettings): Generator<string> {
  const tracks = tracksOf(profile, settings);
  const interval = intervalOf(profile);
  const axis = timeAxisOf(profile);
  const meta = {
    version: GECKO_VERSION,
    preprocessedProfileVersion: PROCESSED_VERSION,
    product: printable(basename(profile.file)),
    importedFrom: "stackproof",
    interval,
    startTime: 0,
    // Otherwise the viewer shows only the time between the first sample and the last, and no wait beyond them.
    ...(axis &&
      timedEvents(profile).every(Boolean) && {
        profilingStartTime: axis.from / NS_PER_MS,
        profilingEndTime: axis.to / NS_PER_MS + interval,
      }),
    processType: 0,
    stackwalk: 1,
    symbolicated: true,
    // Otherwise the viewer may ask Mozilla's servers about the libraries.
    symbolicationNotSupported: true,
    sourceCodeIsNotOnSearchfox: true,
    usesOnlyOneStackType: profile.functions.script.every((script) => script === 0),
    sampleUnits: { time: "ms", eventDelay: "ms", threadCPUDelta: "µs" },
    categories: CATEGORIES.map((category) => ({ ...category, subcategories: ["Other"] })),
    markerSchema: [WAIT_SCHEMA],
  };
  const libs = profile.modules.map(({ path: raw, buildId }) => {
    const path = printable(raw);
    return {
      name: basename(path),
      debugName: basename(path),
      path,
      debugPath: path,
      breakpadId: "",
      codeId: buildId ?? null,
      arch: null,
    };
  });
  yield `${printableJson({ meta, libs, pages: [], counters: [] }).slice(0, -1)},"threads":[`;
  const marks = namesakeMarks(profile, profile.functions.name.keys());
  const nameOf = (id: number): string =>
    fullName({ function: profile.texts[profile.functions.name[id]], definedIn: marks.get(id) });
  const measurements = [...new Set(tracks.map(({ measurement }) => measurement))];
  const processNames = new Map(
    tracks.filter(({ thread }) => thread.pid === thread.tid).map(({ thread }) => [thread.pid, threadName(thread)]),
  );
  for (const [index, track] of tracks.entries()) {
    const { thread, measurement } = track;
    const tables = new ThreadTables(profile, settings, nameOf);
    const [samples, markers] = [samplesOf(track, tables, settings, interval), markersOf(profile, track, tables)];
    const [pid, tid, order] = [thread.pid < 0 ? thread.tid : thread.pid, thread.tid, measurements.indexOf(measurement)];
    const fields = {
      name: printable(threadName(thread) + (measurements.length > 1 ? ` (${measurement})` : "")),
      processName: printable(processNames.get(pid) ?? threadName(thread)),
      processType: "default",
      pid: String(pid),
      // Each track needs one of its own.
      tid: order === 0 && tid >= 0 ? tid : `${tid}.${index}`,
      isMainThread: pid === tid && order === 0 && tid >= 0,
      ...{ processStartupTime: 0, processShutdownTime: null, registerTime: 0, unregisterTime: null, pausedRanges: [] },
      showMarkersInTimeline: true,
    };
    yield `${index > 0 ? "," : ""}${printableJson({ ...fields, samples, markers, ...tables.toJSON() })}`;
  }
  yield "]}\n";
}

/** In milliseconds: the time that a sample usually stands for. */
function intervalOf(profile: Profile): number {
  const lengths = timeAxisOf(profile)
    ? runningOf(profile)
        .ns.filter((ns) => ns > 0)
        .sort()
    : [];
  return (lengths[lengths.length >> 1] ?? NS_PER_MS) / NS_PER_MS;
}

function tracksOf(profile: Profile, { weight }: ExportSettings): Track[] {
  const { traces, threads, events, waits } = profile;
  const measurements = [...measurementsFor(profile, weight)];
  const measurementOf = events.map((_, event) => measurements.findIndex(([, own]) => own.includes(event)));
  const keys = threads.map((thread) => laneKey(thread, "thread"));
  const tracks = new Map<string, Track>();
  const trackOf = (trace: number, index: number): Track => {
    const [thread, [measurement, [event]]] = [threads[traces.thread[trace]], measurements[index]];
    const isTime = unitOf(events[event], weight) === "nanoseconds";
    const empty = (): Track => ({ thread, measurement, isTime, traces: [], times: [], amounts: [], waits: [] });
    return remember(tracks, `${index} ${keys[traces.thread[trace]]}`, empty);
  };
  visitInTimeOrder(profile, weight, (trace, amount, time) => {
    if (measurementOf[traces.event[trace]] < 0 || amount === 0) return;
    const track = trackOf(trace, measurementOf[traces.event[trace]]);
    // It is called what it was called last.
    track.thread = threads[traces.thread[trace]];
    track.traces.push(trace);
    track.times.push(Number.isNaN(time) ? track.times.length * NS_PER_MS : Math.max(time, track.times.at(-1) ?? 0));
    track.amounts.push(amount);
  });
  const timing = measurements.length > 0 ? waitEvents(profile) : [];
  for (const [wait, trace] of waits.trace.entries())
    if (timing.includes(traces.event[trace])) trackOf(trace, 0).waits.push(wait);
  return [...tracks.values()];
}

function samplesOf(
  { traces, times, amounts, isTime }: Track,
  tables: ThreadTables,
  { weight }: ExportSettings,
  interval: number,
): object {
  const weights = amounts.map((amount) => (isTime ? amount / NS_PER_MS : amount));
  // The viewer draws a sample up to the next one, as high as the CPU time between them says.
  const cpuMs = (at: number): number =>
    isTime ? weights[at] : weight === "samples" ? interval * weights[at] : interval;
  return {
    length: traces.length,
    stack: traces.map((trace) => tables.stackOf(trace)),
    time: times.map((time) => time / NS_PER_MS),
    weight: weights.every((each) => each === 1) && !isTime ? null : weights,
    weightType: isTime ? "tracing-ms" : "samples",
    ...(!needsWaits(weight) && { threadCPUDelta: traces.map((_, at) => Math.round(1000 * cpuMs(at))) }),
  };
}

function markersOf(profile: Profile, track: Track, tables: ThreadTables): object {
  const markers = new Table(["name", "startTime", "endTime", "phase", "category", "data"]);
  const { trace, start, blocked, runnable } = profile.waits;
  const axis = timeAxisOf(profile);
  const add = (name: Category, wait: number, after: number, ns: number): void => {
    if (ns === 0 || !axis) return;
    const startTime = (start[wait] - originOf(axis) + after) / NS_PER_MS;
    const data = { type: WAIT_SCHEMA.name, cause: { time: startTime, stack: tables.stackOf(trace[wait]) } };
    const endTime = startTime + ns / NS_PER_MS;
    markers.add({
      name: tables.string(name),
      startTime,
      endTime,
      phase: INTERVAL_PHASE,
      category: categoryIndex(name),
      data,
    });
  };
  for (const wait of track.waits) {
    add("Asleep", wait, 0, blocked[wait]);
    add("Waiting for a CPU", wait, blocked[wait], runnable[wait]);
  }
  return markers;
}
