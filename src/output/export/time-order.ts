import type { Profile } from "../../profile/profile.ts";
import { originOf, sampleTimes, timeAxisOf, timedEvents } from "../../profile/time.ts";
import { amountsOf, needsWaits, type Weight } from "../../query/weights.ts";

/** `time` is on the profile's time axis, or NaN if it is not known. A wait begins then, and a sample's period ends. */
export type Visit = (trace: number, amount: number, time: number, isWait: boolean) => void;

/** Samples, and among them the waits if the weight counts those. */
export function visitInTimeOrder(profile: Profile, weight: Weight, take: Visit): void {
  const { samples, waits, traces } = profile;
  const [{ trace }, axis, isTimed] = [samples, timeAxisOf(profile), timedEvents(profile)];
  const times = axis && sampleTimes(profile);
  const timeOf = (sample: number): number =>
    times && isTimed[traces.event[trace[sample]]] ? times[sample] : Number.NaN;
  if (!needsWaits(weight) || waits.length === 0) {
    for (const [sample, amount] of amountsOf(samples, weight).entries())
      take(trace[sample], amount, timeOf(sample), false);
    return;
  }
  const { start, blocked, runnable } = waits;
  const origin = axis ? originOf(axis) : 0;
  let wait = 0;
  const takeWaitsBefore = (time: number): void => {
    for (; wait < start.length && start[wait] - origin < time; wait++) {
      const skipped = weight === "runnable" ? blocked[wait] : 0;
      const amount = blocked[wait] - skipped + (weight === "blocked" ? 0 : runnable[wait]);
      take(waits.trace[wait], amount, start[wait] - origin + skipped, true);
    }
  };
  for (const [sample, ns] of weight === "wall" ? samples.running.entries() : []) {
    takeWaitsBefore(timeOf(sample));
    if (ns > 0) take(trace[sample], ns, timeOf(sample), false);
  }
  takeWaitsBefore(Number.POSITIVE_INFINITY);
}
