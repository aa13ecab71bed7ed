/** What a stack's width counts, and which samples can be weighed that way. */

import type { Profile, ProfileEvent, SampleTable, TraceTable } from "../profile/profile.ts";
import { isSwitchEvent, measurementOf } from "../profile/recording-info.ts";
import { InputError } from "../util/errors.ts";
import { remember } from "../util/memo.ts";
import { counted, grouped, printable } from "../util/text.ts";

/** `blocked` is the time that a thread slept, and `runnable` the time that it waited for a CPU. */
export const WEIGHTS = ["samples", "period", "blocked", "runnable"] as const;
export type Weight = (typeof WEIGHTS)[number];
export type Unit = "samples" | "nanoseconds" | "events";

const RECORD_WAITS = "Record with: stackproof record --blocked -- COMMAND";
const SHARE_WORTH_A_WARNING = 0.01;
/** Of the blocked time. With this much runnable time, a thread that wakes is likely to wait for a CPU too. */
const BUSY_SHARE = 0.2;

export function isWait(weight: Weight): boolean {
  return weight === "blocked" || weight === "runnable";
}

/** The column that holds a weight. */
export function amountsOf(table: SampleTable | TraceTable, weight: Weight): Float64Array {
  return table[weight === "samples" ? "count" : weight];
}

/** What sampling makes of each trace's weight. Waits are timed, and not sampled. */
export function variancesOf(traces: TraceTable, weight: Weight): Float64Array {
  return isWait(weight) ? new Float64Array(traces.length) : weight === "period" ? traces.periodVariance : traces.count;
}

export function unitOf(event: ProfileEvent | undefined, weight: Weight): Unit {
  return weight === "samples" ? weight : isWait(weight) ? "nanoseconds" : (event?.periodUnit ?? "events");
}

/** The indexes of the events that have samples. */
export function sampledEvents({ traces, events }: Profile): number[] {
  const { event, count } = traces;
  const isSampled = new Uint8Array(events.length);
  for (let trace = 0; trace < traces.length; trace++) if (count[trace] > 0) isSampled[event[trace]] = 1;
  return [...isSampled.keys()].filter((index) => isSampled[index]);
}

/** Whether an event's samples say how long their threads waited in this way. */
export function timesWaits({ periodIsBlocked, switches }: ProfileEvent, weight: Weight): boolean {
  if (periodIsBlocked) return weight === "blocked";
  return isWait(weight) && switches !== undefined && switches.timed > switches.untimed;
}

/** The sampled events that suit a weight. Those that only time waits give way to a profile of the CPU. */
export function eventsFor(profile: Profile, weight: Weight): number[] {
  const sampled = sampledEvents(profile);
  if (!isWait(weight)) {
    const others = sampled.filter((event) => !timesWaits(profile.events[event], "blocked"));
    return others.some((event) => !profile.events[event].name.startsWith("sched:")) ? others : sampled;
  }
  const timed = sampled.filter((event) => timesWaits(profile.events[event], weight));
  if (timed.length === 0) throw new InputError(`${whyUntimed(profile, sampled, weight)}. ${RECORD_WAITS}`);
  // Each would give the same time again.
  return timed.slice(0, 1);
}

function whyUntimed({ recording, events }: Profile, sampled: number[], weight: Weight): string {
  if (!sampled.some((event) => isSwitchEvent(events[event]))) return `there is no ${weight} time in this input`;
  if (recording.printed) return "text shows where threads left the CPU, and only the perf.data shows for how long";
  return recording.hasSwitchRecords
    ? "most context switches have no sample, or their end was lost"
    : "the recording has no switch events (--switch-events), so it does not say when threads ran again";
}

/** Some events by what they measure. One that is alone in that keeps its full name. */
export function byMeasurement(profile: Profile, events: readonly number[]): Map<string, number[]> {
  const groups = new Map<string, number[]>();
  for (const event of events) remember(groups, measurementOf(profile.events[event].name), () => []).push(event);
  const namesOf = (group: number[]): string[] => [...new Set(group.map((event) => profile.events[event].name))];
  return new Map([...groups].map(([name, group]) => [namesOf(group).length === 1 ? namesOf(group)[0] : name, group]));
}

/** For a format with room for one measurement. */
export function onlyEvents(profile: Profile, weight: Weight, format: string): number[] {
  const events = eventsFor(profile, weight);
  const names = [...byMeasurement(profile, events).keys()];
  if (names.length <= 1) return events;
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
  if (!switches) return [];
  if (!isWait(weight)) {
    const cure = timesWaits(profile.events[event], "blocked") ? "For time, add --weight blocked" : RECORD_WAITS;
    return [`widths count context switches, not time: a long sleep weighs as much as a short one. ${cure}`];
  }
  const warnings: string[] = [];
  const [untimed, all] = [switches.untimed, switches.untimed + switches.timed];
  if (untimed >= SHARE_WORTH_A_WARNING * all) {
    warnings.push(
      `the time of ${grouped(untimed)} of ${grouped(all)} context switches is missing, since they have no sample or no end`,
    );
  }
  const wasBusy = switches.runnable > BUSY_SHARE * switches.blocked;
  if (weight === "blocked" && wasBusy && switches.wakeUps < all / 2) {
    warnings.push(
      "CPUs were scarce, and a sleep counts until its thread had one again, so short sleeps look longer than they were",
    );
  }
  return warnings;
}
