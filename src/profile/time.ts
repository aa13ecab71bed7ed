/** When samples were taken, and the part of a profile that lies between two times. */
import { InputError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import type { Profile, SampleTable, Thread, TimeRange, WaitTable } from "./profile.ts";
import { blocksOf, type SampleBlock } from "./sample-blocks.ts";
import { selectSamples } from "./subset.ts";
import { rowsWhere, selectRows, withParts } from "./tables.ts";

/** The range is the part that the profile covers. */
export interface TimeAxis extends TimeRange {
  /** The time of the first sample, or where waits are timed of the first sign of a thread, by the recording's clock: `high * 2^32 + low`. */
  start: { high: number; low: number };
  /** Up to the last sample, or to the end of the last wait. */
  length: number;
}

const HIGH = 2 ** 32;
const UNITS: Record<string, number> = { "": 1e9, s: 1e9, ms: 1e6, us: 1e3, µs: 1e3 };
const END = String.raw`\s*(?:(\d+\.?\d*|\.\d+)\s*(%|s|ms|us|µs|))?\s*`;
const RANGE = new RegExp(`^${END}[-–]${END}$`);

/** By event. Tools that sum up blocked time by stack make up the times of those samples. */
export function timedEvents({ events }: Profile): boolean[] {
  return events.map(({ periodIsBlocked }) => !periodIsBlocked);
}

/** A page asks again at each drag. */
const axes = new WeakMap<SampleTable, TimeAxis | undefined>();
const allTimes = new WeakMap<SampleTable, Float64Array>();

/** Undefined if the input has no times, as folded stacks have none. */
export function timeAxisOf(profile: Profile): TimeAxis | undefined {
  const { whole = profile, time } = profile.selection ?? {};
  if (!axes.has(whole.samples)) axes.set(whole.samples, measureAxis(whole));
  const axis = axes.get(whole.samples);
  return axis && { ...axis, ...time };
}

/** For a table whose axis was stored with it. */
export function stateTimeAxis(samples: SampleTable, axis: TimeAxis): void {
  axes.set(samples, axis);
}

function measureAxis(profile: Profile): TimeAxis | undefined {
  const [isTimed, { event }] = [timedEvents(profile), profile.traces];
  let [high, low, from, to] = [0, 0, 0, 0];
  for (const block of blocksOf(profile.samples)) {
    const { trace, timeLow, timeHigh, length } = block.read();
    for (let sample = 0; sample < length; sample++) {
      if (!isTimed[event[trace[sample]]] || (timeLow[sample] === 0 && timeHigh[sample] === 0)) continue;
      if (to === 0) [high, low] = [timeHigh[sample], timeLow[sample]];
      const time = (timeHigh[sample] - high) * HIGH + timeLow[sample] - low;
      from = Math.min(from, time);
      to = Math.max(to, time + 1);
    }
  }
  if (to === 0) return undefined;
  const origin = high * HIGH + low;
  for (const { life } of profile.threads)
    if (life) [from, to] = [Math.min(from, life.start - origin), Math.max(to, life.end - origin)];
  return { start: { high, low: low + from }, length: to - from, from: 0, to: to - from };
}

/** The range that holds some of a profile's samples, with the waits that they begin. Undefined if one has no time. */
export function spanOf(profile: Profile, samples: SampleTable): TimeRange | undefined {
  const { trace, timeLow, timeHigh, blocked, runnable, length } = samples;
  const [isTimed, { event }, { start }] = [timedEvents(profile), profile.traces, requiredTimeAxis(profile)];
  let [from, to] = [Number.MAX_VALUE, -Number.MAX_VALUE];
  for (let sample = 0; sample < length; sample++) {
    if (!isTimed[event[trace[sample]]]) return undefined;
    const time = (timeHigh[sample] - start.high) * HIGH + timeLow[sample] - start.low;
    from = Math.min(from, time);
    to = Math.max(to, time + 1 + blocked[sample] + runnable[sample]);
  }
  return { from, to };
}

export function requiredTimeAxis(profile: Profile): TimeAxis {
  const axis = timeAxisOf(profile);
  if (axis) return axis;
  const what = profile.samples.length === 0 ? "has no samples" : "does not say when its samples were taken";
  throw new InputError(printable(`${profile.file === "-" ? "standard input" : profile.file} ${what}`));
}

/** By sample: the nanoseconds since the recording's first. */
export function sampleTimes(profile: Profile): Float64Array {
  const { samples } = profile;
  let times = allTimes.get(samples);
  if (times) return times;
  times = new Float64Array(samples.length);
  let at = 0;
  for (const block of blocksOf(samples)) {
    writeTimes(block.read(), requiredTimeAxis(profile), times.subarray(at));
    at += block.length;
  }
  allTimes.set(samples, times);
  return times;
}

function writeTimes({ timeLow, timeHigh, length }: SampleTable, axis: TimeAxis, times: Float64Array): void {
  const { high, low } = axis.start;
  for (let sample = 0; sample < length; sample++)
    times[sample] = (timeHigh[sample] - high) * HIGH + timeLow[sample] - low;
}

/** The axis's 0 by the recording's clock, which waits and threads' lives go by. */
export function originOf({ start }: TimeAxis): number {
  return start.high * HIGH + start.low;
}

/** Only what happened in a range. A wait that crosses an edge is cut there, so one that began earlier begins at `from`. */
export function selectTime(profile: Profile, range: TimeRange): Profile {
  const axis = requiredTimeAxis(profile);
  const [from, to] = [Math.max(Math.round(range.from), axis.from), Math.min(Math.round(range.to), axis.to)];
  const blocks = blocksOf(profile.samples).flatMap((block) => {
    const { span } = block;
    if (span && (span.to <= from || span.from >= to)) return [];
    return span && span.from >= from && span.to <= to ? block : samplesBetween(profile, block.read(), from, to);
  });
  const origin = originOf(axis);
  const cut = withParts(profile, {
    selection: () => ({ whole: profile.selection?.whole ?? profile, time: { from, to } }),
    threads: () => profile.threads.map((thread) => livingBetween(thread, origin + from, origin + to)),
  });
  return selectSamples(cut, blocks, waitsBetween(profile.waits, origin + from, origin + to));
}

function samplesBetween(profile: Profile, all: SampleTable, from: number, to: number): SampleBlock {
  const [axis, isTimed, { event }] = [requiredTimeAxis(profile), timedEvents(profile), profile.traces];
  const { trace, blocked, runnable } = all;
  const times = new Float64Array(all.length);
  writeTimes(all, axis, times);
  const rows = rowsWhere(all.length, (sample) => {
    const time = times[sample];
    const overlaps = time < to && (time >= from || time + blocked[sample] + runnable[sample] > from);
    return overlaps && isTimed[event[trace[sample]]];
  });
  const cutWaits = (lengths: Float64Array, before?: Float64Array) => (): Float64Array => {
    const values = new Float64Array(rows.length);
    for (let at = 0; at < rows.length; at++) {
      const length = lengths[rows[at]];
      if (length === 0) continue;
      const start = times[rows[at]] + (before?.[rows[at]] ?? 0);
      values[at] = Math.max(0, Math.min(start + length, to) - Math.max(start, from));
    }
    return values;
  };
  const fromEdge = (halves: Uint32Array, atEdge: number) => (): Uint32Array => {
    const values = new Uint32Array(rows.length);
    for (let at = 0; at < rows.length; at++) values[at] = times[rows[at]] < from ? atEdge : halves[rows[at]];
    return values;
  };
  const edge = axis.start.low + from;
  const read = (): SampleTable =>
    withParts(selectRows("samples", all, rows), {
      timeLow: fromEdge(all.timeLow, edge >>> 0),
      timeHigh: fromEdge(all.timeHigh, axis.start.high + Math.floor(edge / HIGH)),
      blocked: cutWaits(blocked),
      runnable: cutWaits(runnable, blocked),
    });
  return { length: rows.length, read };
}

function livingBetween(thread: Thread, from: number, to: number): Thread {
  const inside = (time: number): number => Math.min(Math.max(time, from), to);
  return thread.life ? { ...thread, life: { start: inside(thread.life.start), end: inside(thread.life.end) } } : thread;
}

function waitsBetween(all: WaitTable, from: number, to: number): WaitTable {
  const { start, blocked, runnable, unknown } = all;
  const rows = rowsWhere(
    all.length,
    (wait) => start[wait] < to && start[wait] + blocked[wait] + runnable[wait] + unknown[wait] > from,
  );
  const cut = (lengths: Float64Array, before?: Float64Array) => (): Float64Array =>
    Float64Array.from(rows, (wait) => {
      const since = start[wait] + (before?.[wait] ?? 0);
      return Math.max(0, Math.min(lengths[wait], to - since) - Math.max(0, from - since));
    });
  return withParts(selectRows("waits", all, rows), {
    start: () => Float64Array.from(rows, (wait) => Math.max(start[wait], from)),
    blocked: cut(blocked),
    runnable: cut(runnable, blocked),
    unknown: cut(unknown),
  });
}

/** `1.5-2`, `300ms-`, `-10%`. A number with no unit takes the other end's, or else is in seconds. */
export function parseTimeRange(text: string): (length: number) => TimeRange {
  const [matched, first, firstUnit, last, lastUnit] = RANGE.exec(text) ?? [];
  if (!matched) throw new InputError(printable(`--time ${text} is no range such as 1.5-2, 300ms-, or 10%-20%`));
  return (length) => {
    const inNs = (number: string, unit = ""): number =>
      Math.round(Number(number) * (unit === "%" ? length / 100 : UNITS[unit]));
    const from = first ? inNs(first, firstUnit || lastUnit) : 0;
    const to = last ? inNs(last, lastUnit || firstUnit) : length;
    if (from >= length)
      throw new InputError(`--time ${text} lies outside the recording, which lasts ${secondsOf(length)} s`);
    if (to <= from) throw new InputError(`--time ${text} ends before it begins`);
    return { from, to };
  };
}

/** As `--time` takes it, widened to whole milliseconds, or to less if it is short. */
export function timeRangeText({ from, to }: TimeRange): string {
  const digits = Math.min(Math.max(3, 10 - Math.floor(Math.log10(Math.max(to - from, 1)))), 6);
  const step = 10 ** (9 - digits);
  const [first, last] = [Math.floor(from / step), Math.ceil(to / step)];
  return [first, last].map((steps) => ((steps * step) / 1e9).toFixed(digits)).join("-");
}

function secondsOf(ns: number): string {
  return (ns / 1e9).toFixed(ns < 1e8 ? 6 : 3);
}
