/** What a stack's width counts, and which samples can be weighed that way. */

import type { Capture } from "../import/capture/capture.ts";
import type { SampleRow } from "../import/capture/sample-log.ts";
import { isSwitchEvent } from "../import/capture/waits.ts";
import type { EventInfo } from "../profile/recording-info.ts";
import { InputError } from "../util/errors.ts";
import { grouped, printable } from "../util/text.ts";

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

export function weigher({ waits, info, traces }: Capture, weight: Weight): (row: SampleRow) => number {
  if (weight === "samples") return (row) => row.weight;
  if (weight === "period") return (row) => row.period;
  if (weight === "runnable") return (row) => waits.runnableNs(row.wait);
  return (row) => (info.events[traces.event(row.trace)].periodIsBlocked ? row.period : waits.blockedNs(row.wait));
}

export function unitOf(event: EventInfo | undefined, weight: Weight): Unit {
  return weight === "samples" ? weight : isWait(weight) ? "nanoseconds" : (event?.periodUnit ?? "events");
}

/** The indexes of the events that have samples. */
export function sampledEvents({ traces, info }: Capture): number[] {
  const isSampled = new Uint8Array(info.events.length);
  for (let trace = 0; trace < traces.size; trace++) if (traces.samples[trace] > 0) isSampled[traces.event(trace)] = 1;
  return [...isSampled.keys()].filter((event) => isSampled[event]);
}

/** Whether an event's samples say how long their threads waited in this way. */
export function timesWaits({ info, waits }: Capture, event: number, weight: Weight): boolean {
  if (info.events[event].periodIsBlocked) return weight === "blocked";
  return isWait(weight) && waits.timed.get(event) > waits.untimed.get(event);
}

/** The sampled events that suit a weight. Those that only time waits give way to a profile of the CPU. */
export function eventsFor(capture: Capture, weight: Weight): number[] {
  const sampled = sampledEvents(capture);
  if (!isWait(weight)) {
    const others = sampled.filter((event) => !timesWaits(capture, event, "blocked"));
    return others.some((event) => !capture.info.events[event].name.startsWith("sched:")) ? others : sampled;
  }
  const timed = sampled.filter((event) => timesWaits(capture, event, weight));
  if (timed.length === 0) throw new InputError(`${whyUntimed(capture, sampled, weight)}. ${RECORD_WAITS}`);
  // Each would give the same time again.
  return timed.slice(0, 1);
}

function whyUntimed({ info }: Capture, sampled: number[], weight: Weight): string {
  if (!sampled.some((event) => isSwitchEvent(info.events[event]))) return `there is no ${weight} time in this input`;
  if (info.printed) return "text shows where threads left the CPU, and only the perf.data shows for how long";
  return info.hasSwitchRecords
    ? "most context switches have no sample, or their end was lost"
    : "the recording has no switch events (--switch-events), so it does not say when threads ran again";
}

/** For a format with room for one event. Several of one name count as one. */
export function onlyEvents(capture: Capture, weight: Weight, format: string): number[] {
  const events = eventsFor(capture, weight);
  const names = [...new Set(events.map((event) => capture.info.events[event].name))];
  if (names.length <= 1) return events;
  throw new InputError(printable(`${format} holds one event, so choose one with --event: ${names.join(", ")}`));
}

/** What would mislead someone who took an event's widths for time. */
export function weightWarnings(capture: Capture, event: number, weight: Weight): string[] {
  const { waits, info } = capture;
  if (!isSwitchEvent(info.events[event])) return [];
  if (!isWait(weight)) {
    const cure = timesWaits(capture, event, "blocked") ? "For time, add --weight blocked" : RECORD_WAITS;
    return [`widths count context switches, not time: a long sleep weighs as much as a short one. ${cure}`];
  }
  const warnings: string[] = [];
  const [untimed, all] = [waits.untimed.get(event), waits.untimed.get(event) + waits.timed.get(event)];
  if (untimed >= SHARE_WORTH_A_WARNING * all) {
    warnings.push(
      `the time of ${grouped(untimed)} of ${grouped(all)} context switches is missing, since they have no sample or no end`,
    );
  }
  const wasBusy = waits.totals.runnable.get(event) > BUSY_SHARE * waits.totals.blocked.get(event);
  if (weight === "blocked" && wasBusy && waits.wakeUps < all / 2) {
    warnings.push(
      "CPUs were scarce, and a sleep counts until its thread had one again, so short sleeps look longer than they were",
    );
  }
  return warnings;
}
