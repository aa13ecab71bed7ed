import type { Profile } from "../profile/profile.ts";
import { waitEvents } from "./weights.ts";

/** Nanoseconds. The other four add up to `life`. */
export interface ThreadTimes {
  /** The part of the recording that the thread lived through. */
  life: number;
  running: number;
  runnable: number;
  blocked: number;
  /** Records were lost. */
  unknown: number;
}

/** By row of the profile's threads, for those that the filters left. Empty unless the profile times each wait. */
export function threadTimes(profile: Profile): Map<number, ThreadTimes> {
  const { threads, traces, waits, events } = profile;
  const times = new Map<number, ThreadTimes>();
  const timing = waitEvents(profile, "runnable");
  const { thread, event, blocked, runnable } = traces;
  const lacksWaits = events[timing[0]]?.switches?.timed && !event.some((each) => timing.includes(each));
  if (timing.length === 0 || lacksWaits) return times;
  const add = (trace: number, state: keyof ThreadTimes, ns: number): void => {
    const own = times.get(thread[trace]);
    if (!own || !timing.includes(event[trace])) return;
    own[state] += ns;
    own.running -= ns;
  };
  for (let trace = 0; trace < traces.length; trace++) {
    const { life: { start, end } = { start: 0, end: 0 } } = threads[thread[trace]];
    const life = end - start;
    if (!times.has(thread[trace])) times.set(thread[trace], { life, running: life, runnable: 0, blocked: 0, unknown: 0 });
    add(trace, "blocked", blocked[trace]);
    add(trace, "runnable", runnable[trace]);
  }
  for (const [wait, ns] of waits.unknown.entries()) if (ns > 0) add(waits.trace[wait], "unknown", ns);
  return times;
}
