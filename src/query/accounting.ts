/**
 * Holds the samples to what the kernel counted, and gives a reason for the rest.
 *
 *     │◀──────────────────────────── measured: the command's user and system time ────────────────────────────▶│
 *     │◀───────────────────────── observed: while the tasks had their events ─────────────────────────▶│       │
 *     │ sampled │ lost │ throttled │ multiplexed │ kernel │ short-tasks │ other                        │ exit  │
 */

import type { Profile, ProfileEvent } from "../profile/profile.ts";
import { type Coverage, isSleeperEvent, isSwitchEvent } from "../profile/recording-info.ts";
import { passesFilter } from "../profile/sample-filter.ts";
import { counted, percent } from "../util/text.ts";
import { type Reason, type Unsampled, worded } from "./unsampled.ts";
import { amountsOf, byMeasurement, isWait, type Weight } from "./weights.ts";

export interface Accounting {
  /** The CPU time in nanoseconds, which is the samples' weight and all of `unsampled`. Null if the input cannot say. */
  measured: number | null;
  /** In the weight's unit, largest first. */
  unsampled: Unsampled[];
  warnings: string[];
}

/** Less than this share, or than this many samples' worth, changes no conclusion. */
const [NOTABLE_SHARE, NOTABLE_SAMPLES] = [0.03, 5];
const TRIFLING_SHARE = 0.005;
/** About what a switch takes before the task's events are running again. */
const SWITCH_NS = 2000;
/** Two counters of the same time differ by less. */
const LEAST_MULTIPLEXING = 0.02;
const SURVIVORS_NAMED = 3;

type Parts = Partial<Record<Reason, number>>;

interface Sum {
  samples: number;
  period: number;
}

/** Amounts in nanoseconds where the event tells time, and otherwise in its own unit. */
interface Split {
  sampled: number;
  parts: Parts;
  isMeasured: boolean;
}

const sumOf = <T>(list: readonly T[], amountOf: (item: T) => number): number =>
  list.reduce((sum, item) => sum + amountOf(item), 0);

export const unsampledTotal = (unsampled: readonly Unsampled[]): number => sumOf(unsampled, ({ total }) => total);

/** Whether a reader must be told. `total` is the weight of `samples`. */
export function isNotable(unsampled: readonly Unsampled[], total: number, samples: number): boolean {
  const missing = unsampledTotal(unsampled);
  return missing > NOTABLE_SHARE * (total + missing) && missing * samples >= NOTABLE_SAMPLES * total;
}

/** Those to show: none unless a reader must be told, and then all but the trifles. */
export function notableParts(unsampled: readonly Unsampled[], total: number, samples: number): Unsampled[] {
  const least = TRIFLING_SHARE * (total + unsampledTotal(unsampled));
  return isNotable(unsampled, total, samples) ? unsampled.filter((part) => part.total >= least) : [];
}

/** For the events of one measurement, in the threads and the time that the profile holds. */
export function accountFor(profile: Profile, given: readonly number[], weight: Weight = "period"): Accounting {
  const { recording, traces } = profile;
  const warnings = survivorWarnings(recording.coverage);
  // Wall time also counts the events that time waits, and those miss nothing.
  const events = given.filter((event) => isSampledAtWork(profile, [event]));
  if (events.length === 0 || isWait(weight)) return { measured: null, unsampled: [], warnings };
  const [isCounted, { event: eventOf }] = [profile.events.map((_, event) => events.includes(event)), traces];
  const weigh = (amounts: Float64Array): number => {
    let sum = 0;
    for (let trace = 0; trace < amounts.length; trace++) if (isCounted[eventOf[trace]]) sum += amounts[trace];
    return sum;
  };
  const own = { samples: weigh(traces.count), period: weigh(traces.period) };
  const all = recording.coverage ? recorded(recording.coverage, events) : own;
  const whole = splitOf(profile, events, all);
  const isPart = recording.isExcerpt || (recording.threadFilters?.length && own.samples < all.samples);
  const split = isPart ? splitOfPart(profile, events, own, whole) : whole;
  if (split) return { ...inUnitOf(profile, events, split, weigh(amountsOf(traces, weight)), weight), warnings };
  const missing = worded(whole.parts, profile);
  const share = percent(unsampledTotal(missing), whole.sampled + unsampledTotal(missing));
  if (isNotable(missing, whole.sampled, all.samples))
    warnings.push(`${share} of the whole recording has no sample (${missing[0].reason}), and some may be in this part`);
  return { measured: null, unsampled: [], warnings };
}

/** The same by period for the whole recording, whatever the filters. It reads no samples. */
export function accountForRecording(profile: Profile): Accounting & { sampled: Sum } {
  const { coverage } = profile.recording;
  const warnings = survivorWarnings(coverage);
  const atWork = [...profile.events.keys()].filter(
    (event) => coverage?.events[event]?.samples && isSampledAtWork(profile, [event]),
  );
  const [events = eventsWithoutSamples(profile)] = byMeasurement(profile, atWork).values();
  if (!coverage || events.length === 0)
    return { measured: null, unsampled: [], warnings, sampled: { samples: 0, period: 0 } };
  const sampled = recorded(coverage, events);
  return {
    ...inUnitOf(profile, events, splitOf(profile, events, sampled), sampled.period, "period"),
    warnings,
    sampled,
  };
}

/** Nothing says how long the kernel ran, and the samples leave room for that to be most of the time. */
export function mayLackKernelTime({ recording: { coverage, run }, events }: Profile): boolean {
  if (!coverage || coverage.isWhole || run?.observedNs !== undefined) return false;
  return events.some(({ omitsKernel, periodUnit }, event) => {
    const sampledNs = periodUnit === "nanoseconds" ? (coverage.events[event]?.period ?? 0) : 0;
    return omitsKernel && sampledNs > 0 && sampledNs < coverage.spanNs / 3;
  });
}

/** What shares are of. A trifle that is only an estimate is left out. */
export function wholeOf(
  report: Pick<Accounting, "measured" | "unsampled"> & { total: number; samples: number },
): number {
  const { measured, unsampled, total, samples } = report;
  return measured ?? total + (isNotable(unsampled, total, samples) ? unsampledTotal(unsampled) : 0);
}

/** Where every task ended before its first sample, the clock still has time to account for. */
export function eventsWithoutSamples({ recording: { coverage, run }, events }: Profile): number[] {
  const isEmpty = coverage?.events.every(({ samples }) => samples === 0);
  return isEmpty && run?.observedNs && events[0].periodUnit === "nanoseconds" ? [0] : [];
}

/** And not as their threads wait. */
function isSampledAtWork(profile: Profile, [first]: readonly number[]): boolean {
  const event: ProfileEvent | undefined = profile.events[first];
  return event !== undefined && !event.periodIsBlocked && !isSwitchEvent(event) && !isSleeperEvent(event);
}

/** `total` is the samples' weight. */
function inUnitOf(
  profile: Profile,
  events: readonly number[],
  split: Split,
  total: number,
  weight: Weight,
): Omit<Accounting, "warnings"> {
  const isTime = weight === "period" && profile.events[events[0]].periodUnit === "nanoseconds";
  const scale = isTime ? 1 : total / (split.sampled || 1);
  const scaled = Object.entries(split.parts).map(([reason, part]) => [reason, Math.round(part * scale)]);
  const unsampled = worded(Object.fromEntries(scaled), profile);
  return { measured: split.isMeasured && isTime ? total + unsampledTotal(unsampled) : null, unsampled };
}

function recorded(coverage: Coverage, events: readonly number[]): Sum {
  const sum = (key: keyof Sum): number => sumOf(events, (event) => coverage.events[event]?.[key] ?? 0);
  return { samples: sum("samples"), period: sum("period") };
}

function survivorWarnings(coverage: Coverage | undefined): string[] {
  const survivors = coverage?.survivors ?? [];
  if (survivors.length === 0) return [];
  const names = survivors.slice(0, SURVIVORS_NAMED).map(({ pid, comm }) => `${comm} (pid ${pid})`);
  const more = survivors.length > SURVIVORS_NAMED ? ` and ${counted(survivors.length - SURVIVORS_NAMED, "other")}` : "";
  return [
    `${names.join(", ")}${more} ran on after the command had ended, and that was not recorded. ` +
      "Keep it in the foreground, or record it with -p PID",
  ];
}

/** How long the samples of a count of cycles stand for, where that can be said. */
function timeOfCycles(
  { recording: { run }, events: all }: Profile,
  events: readonly number[],
  sum: Sum,
): number | undefined {
  const { quantity, omitsKernel, opened } = all[events[0]];
  if (!/^(cpu-|ref-)?cycles$/.test(quantity)) return undefined;
  const count = run?.counts?.[events[0]];
  if (!count?.value) return opened?.isFrequency && opened.rate ? (sum.samples * 1e9) / opened.rate : undefined;
  const inKernel = omitsKernel && run?.cpuNs ? (run.systemNs ?? 0) / run.cpuNs : 0;
  return count.runningNs * (1 - inKernel) * Math.min(sum.period / count.value, 1);
}

function splitOf(profile: Profile, events: readonly number[], sum: Sum): Split {
  const { run, coverage, lostSamples, filteredOut } = profile.recording;
  const event = profile.events[events[0]];
  const isClock = event.periodUnit === "nanoseconds";
  const time = isClock ? sum.period : timeOfCycles(profile, events, sum);
  const sampled = time ?? sum.period;
  // The kernel does not say which event's samples it lost.
  const kept = coverage ? sumOf(coverage.events, ({ samples }) => samples) : sum.samples + filteredOut;
  const lost = (sampled * lostSamples) / (kept || 1);
  const throttled = time === undefined ? 0 : sumOf(events, (index) => coverage?.events[index]?.throttledNs ?? 0);
  const running = run?.counts?.[events[0]]?.runningNs;
  const countedShare =
    running && run.observedNs ? running / run.observedNs : (coverage?.events[events[0]]?.countedShare ?? 1);
  // On a hybrid CPU, each of perf's events has no counter while the task is on the other kind of core.
  const takesTurns = !isClock && events.length === 1 && countedShare > 0 && countedShare < 1 - LEAST_MULTIPLEXING;
  const known = { lost, throttled, multiplexed: takesTurns ? (sampled + lost) * (1 / countedShare - 1) : 0 };
  const switched = isClock && coverage?.isWhole ? sumOf(coverage.times, ({ cpuNs }) => cpuNs) : undefined;
  const observed = time === undefined ? undefined : (run?.observedNs ?? switched);
  if (observed === undefined) {
    const remainders = isClock && coverage && coverage.tasks > 1 ? coverage.remainderNs : 0;
    return { sampled, parts: { ...known, "short-tasks": remainders }, isMeasured: false };
  }
  const unobserved = Math.max((run?.cpuNs ?? 0) - Math.max(observed, sampled), 0);
  const systemNs = run?.systemNs && Math.max(run.systemNs - unobserved, 0);
  const parts = splitGap(
    observed - sampled,
    known,
    event,
    { tasks: coverage?.tasks ?? 1, systemNs },
    sampled / sum.samples || Number.POSITIVE_INFINITY,
  );
  const isExit = !coverage?.privileged.length && (run?.switches ?? 0) * SWITCH_NS < unobserved / 2;
  return {
    sampled,
    parts: isExit ? { ...parts, exit: unobserved } : { ...parts, other: (parts.other ?? 0) + unobserved },
    isMeasured: true,
  };
}

/** Of some threads, if the time of each is known. It is not known whose exits took how long. */
function splitOfPart(profile: Profile, events: readonly number[], sum: Sum, whole: Split): Split | undefined {
  const { recording, traces, threads } = profile;
  const { coverage, threadFilters = [], isExcerpt } = recording;
  const event = profile.events[events[0]];
  if (isExcerpt || !coverage || event.periodUnit !== "nanoseconds" || sum.samples === 0) return undefined;
  const chosen = coverage.times.filter((task) => threadFilters.every((filter) => passesFilter(filter, "", task)));
  const tids = new Set(chosen.map(({ tid }) => tid));
  if (!traces.thread.every((thread) => tids.has(threads[thread].tid))) return undefined;
  const observed = sumOf(chosen, ({ cpuNs }) => cpuNs);
  const share = observed / (sumOf(coverage.times, ({ cpuNs }) => cpuNs) || 1);
  const known = { lost: share * (whole.parts.lost ?? 0), throttled: share * (whole.parts.throttled ?? 0) };
  const parts = splitGap(observed - sum.period, known, event, { tasks: chosen.length }, sum.period / sum.samples);
  return { sampled: sum.period, parts, isMeasured: true };
}

/** Each reason takes what it can explain of the observed time that has no sample, the surest first. */
function splitGap(
  gap: number,
  known: Parts,
  { omitsKernel }: ProfileEvent,
  { tasks, systemNs }: { tasks: number; systemNs?: number },
  period: number,
): Parts {
  const parts: Parts = {};
  let left = Math.max(gap, 0);
  const take = (reason: Reason, most: number): void => {
    const part = Math.min(left, most);
    parts[reason] = (parts[reason] ?? 0) + part;
    left -= part;
  };
  for (const [reason, part] of Object.entries(known)) take(reason as Reason, part);
  if (omitsKernel) take("kernel", systemNs ?? Math.max(left - (tasks * period) / 2, 0));
  // A task has a period under way on each CPU that it has visited.
  take("short-tasks", 2 * tasks * period);
  take(omitsKernel ? "kernel" : "other", left);
  return parts;
}
