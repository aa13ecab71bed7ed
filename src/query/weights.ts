/** What a stack's width counts, and which samples can be weighed that way. */

import type { Profile, ProfileEvent, SampleTable, TraceTable } from "../profile/profile.ts";
import { isSleeperEvent, isSwitchEvent, isWakeUpEvent, measurementOf } from "../profile/recording-info.ts";
import { InputError } from "../util/errors.ts";
import { groupBy } from "../util/memo.ts";
import { counted, grouped, printable } from "../util/text.ts";

/** `blocked` is the time that a thread slept, `runnable` the time that it waited for a CPU, and `wall` both with its time on one. */
export const WEIGHTS = ["samples", "period", "blocked", "runnable", "wall"] as const;
export type Weight = (typeof WEIGHTS)[number];
export type Unit = "samples" | "nanoseconds" | "events";

const RECORD_WAITS = "Record with: stackproof record --blocked -- COMMAND";
const SHARE_WORTH_A_WARNING = 0.01;
/** Of the blocked time. With this much runnable time, a thread that wakes is likely to wait for a CPU too. */
const BUSY_SHARE = 0.2;
/** With this share of the waits told apart into sleep and queue, the rest do not mislead. */
const SPLIT_SHARE = 0.75;

export function isWait(weight: Weight): boolean {
  return weight === "blocked" || weight === "runnable";
}

/** Such a weight is one measurement, however many events it is made from. */
export function needsWaits(weight: Weight): boolean {
  return isWait(weight) || weight === "wall";
}

const wallTimes = new WeakMap<SampleTable | TraceTable, Float64Array>();

/** The column that holds a weight. Only the traces have the waits that had no sample. */
export function amountsOf(table: SampleTable | TraceTable, weight: Weight): Float64Array {
  if (weight !== "wall") return table[weight === "samples" ? "count" : weight];
  const { running, blocked, runnable } = table;
  const wall = wallTimes.get(table) ?? running.map((ns, row) => ns + blocked[row] + runnable[row]);
  wallTimes.set(table, wall);
  return wall;
}

/** What sampling makes of each trace's weight. Waits are timed, and not sampled. */
export function variancesOf(traces: TraceTable, weight: Weight): Float64Array {
  const { period, periodVariance } = traces;
  if (weight === "wall")
    return traces.running.map((ns, trace) => ns && periodVariance[trace] * (ns / period[trace]) ** 2);
  return isWait(weight) ? new Float64Array(traces.length) : weight === "period" ? periodVariance : traces.count;
}

export function unitOf(event: ProfileEvent | undefined, weight: Weight): Unit {
  return weight === "samples" ? weight : needsWaits(weight) ? "nanoseconds" : (event?.periodUnit ?? "events");
}

/** The indexes of the events that have samples, or waits. */
export function sampledEvents({ traces, events }: Profile): number[] {
  const { event, count } = traces;
  const isSampled = new Uint8Array(events.length);
  for (let trace = 0; trace < traces.length; trace++)
    if (count[trace] > 0 || events[event[trace]].switches) isSampled[event[trace]] = 1;
  return [...isSampled.keys()].filter((index) => isSampled[index]);
}

/** Whether an event's samples say how long their threads waited in this way. */
export function timesWaits(event: ProfileEvent, weight: Weight): boolean {
  if (event.periodIsBlocked) return weight === "blocked";
  return needsWaits(weight) && (isSleeperEvent(event) || event.switches?.isTimed === true);
}

/** The events that time the waits, of those that the filters left. Empty if there are none. */
export function waitEvents(profile: Profile, weight: Weight = "blocked"): number[] {
  const timing = [...profile.events.keys()].filter((event) => timesWaits(profile.events[event], weight));
  if (timing.length === 0) return timing;
  const sampled = sampledEvents(profile);
  const isSleeper = (event: number): boolean => isSleeperEvent(profile.events[event]);
  const own = timing.filter((event) => !isSleeper(event));
  // A second switch event would give the same time again.
  const first = own.find((event) => sampled.includes(event)) ?? own[0];
  return timing.filter((event) => event === first || isSleeper(event));
}

/** The sampled events that suit a weight. Those that only serve to time waits give way to a profile of the CPU. */
export function eventsFor(profile: Profile, weight: Weight): number[] {
  const { events, traces } = profile;
  const sampled = sampledEvents(profile);
  if (!needsWaits(weight)) {
    const isTimed = events.some((event) => timesWaits(event, "blocked"));
    const others = sampled.filter(
      (event) => !timesWaits(events[event], "blocked") && !(isTimed && isWakeUpEvent(events[event])),
    );
    return others.some((event) => !events[event].name.startsWith("sched:")) ? others : sampled;
  }
  const timed = waitEvents(profile, weight);
  if (timed.length === 0) throw new InputError(`${whyUntimed(profile, sampled, weight)}. ${RECORD_WAITS}`);
  if (weight !== "wall") return timed;
  if (!events.some(({ periodUnit, name }) => periodUnit === "nanoseconds" || name.includes("cycles")))
    throw new InputError(`the recording has no samples of time on a CPU. ${RECORD_WAITS}`);
  const { running, event } = traces;
  const onCpu = new Set<number>();
  for (let trace = 0; trace < traces.length; trace++) if (running[trace] > 0) onCpu.add(event[trace]);
  return [...onCpu, ...timed];
}

function whyUntimed({ recording, events }: Profile, sampled: number[], weight: Weight): string {
  const event = events[sampled.find((each) => isSwitchEvent(events[each])) ?? -1];
  if (!event) return `there is no ${weight} time in this input`;
  if (recording.printed) return "text shows where threads left the CPU, and only the perf.data shows for how long";
  if (event.switches?.onlySomeCpus)
    return "only some CPUs were recorded (-C), so a thread that seems to wait may have been running on another";
  return recording.hasSwitchRecords
    ? "most context switches have no sample, or their end was lost"
    : "the recording has no switch events (--switch-events), so it does not say when threads ran again";
}

/** The events that suit a weight, by what they measure. */
export function measurementsFor(profile: Profile, weight: Weight): Map<string, number[]> {
  const events = eventsFor(profile, weight);
  if (!needsWaits(weight)) return byMeasurement(profile, events);
  return new Map([[weight === "wall" ? "wall time" : profile.events[events[0]].name, events]]);
}

/** Some events by what they measure. One that is alone in that keeps its full name. */
export function byMeasurement(profile: Profile, events: readonly number[]): Map<string, number[]> {
  const groups = groupBy(events, (event) => measurementOf(profile.events[event].name));
  const namesOf = (group: number[]): string[] => [...new Set(group.map((event) => profile.events[event].name))];
  return new Map([...groups].map(([name, group]) => [namesOf(group).length === 1 ? namesOf(group)[0] : name, group]));
}

/** For a format with room for one measurement. */
export function onlyEvents(profile: Profile, weight: Weight, format: string): number[] {
  const measurements = measurementsFor(profile, weight);
  const names = [...measurements.keys()];
  if (names.length <= 1) return measurements.get(names[0]) ?? [];
  throw new InputError(printable(`${format} holds one event, so choose one with --event: ${names.join(", ")}`));
}

/** What would mislead someone who took an event's widths for time. */
export function weightWarnings(profile: Profile, event: number, weight: Weight): string[] {
  const { switches, impossiblePeriods, name } = profile.events[event];
  if (impossiblePeriods && weight === "period") {
    return [
      `${counted(impossiblePeriods, "sample")} of ${name} had a period that no CPU could count in the time; each weighs as the one before it`,
    ];
  }
  if (isSleeperEvent({ name }) && !needsWaits(weight))
    return ["widths count the threads that were found asleep, not time. For time, add --weight blocked"];
  if (!switches) return [];
  if (!needsWaits(weight)) {
    const cure = timesWaits(profile.events[event], "blocked") ? "For time, add --weight blocked" : RECORD_WAITS;
    return [`widths count context switches, not time: a long sleep weighs as much as a short one. ${cure}`];
  }
  const warnings: string[] = [];
  const [untimed, all] = [switches.untimed, switches.untimed + switches.timed];
  const time = switches.blocked + switches.runnable;
  if (untimed > 0 && (untimed >= SHARE_WORTH_A_WARNING * all || switches.unknown >= SHARE_WORTH_A_WARNING * time)) {
    warnings.push(
      `the time of ${grouped(untimed)} of ${grouped(all)} context switches is missing, since they have no sample or no end`,
    );
  }
  if (switches.cutShort > 0) {
    warnings.push(
      `${counted(switches.cutShort, "wait")} went on at the last record, and may have lasted much longer: perf does not store when it stopped. ${RECORD_WAITS}`,
    );
  }
  const wasBusy = switches.runnable > BUSY_SHARE * switches.blocked;
  if (weight === "blocked" && wasBusy && switches.wakeUps < SPLIT_SHARE * all) {
    warnings.push(
      "CPUs were scarce, and a sleep counts until its thread had one again, so short sleeps look longer than they were",
    );
  }
  return warnings;
}
