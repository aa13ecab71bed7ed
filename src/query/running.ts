/** For how long each sample says that its thread ran. */
import type { Profile, ProfileEvent } from "../profile/profile.ts";
import { isSleeperEvent, isSwitchEvent } from "../profile/recording-info.ts";
import { blocksOf } from "../profile/sample-blocks.ts";
import { sampleTimes, timedEvents } from "../profile/time.ts";
import { byMeasurement, sampledEvents, timesWaits } from "./weights.ts";

export interface Running {
  /**
   * - `clock`: the periods of a clock event.
   * - `switches`: from the end of each wait to the start of the next.
   * - `spacing`: estimated from how often samples came, as for `cycles`.
   */
  basis: "clock" | "switches" | "spacing";
  /** The events whose samples have running time, and the one whose samples have waits. */
  events: number[];
  waitEvent: number | undefined;
  /** By sample: the nanoseconds that end at its time. */
  ns: Float64Array;
}

const known = new WeakMap<Profile["samples"], Running>();

export function runningOf(profile: Profile): Running {
  const running = known.get(profile.samples) ?? measure(profile);
  known.set(profile.samples, running);
  return running;
}

function measure(profile: Profile): Running {
  const { events: all, samples, traces } = profile;
  const isTimed = timedEvents(profile);
  const sampled = sampledEvents(profile.selection?.whole ?? profile).filter((event) => isTimed[event]);
  const waitEvent = sampled.find((event) => timesWaits(all[event], "blocked"));
  const firstOf = (test: (event: ProfileEvent) => boolean): number[] | undefined => {
    const passing = sampled.filter((event) => test(all[event]));
    return [...byMeasurement(profile, passing).values()][0];
  };
  // Text may have been printed without periods.
  const clock = firstOf(({ periodUnit, commonPeriod }) => periodUnit === "nanoseconds" && commonPeriod !== 1);
  if (clock) {
    const [isClock, { event }] = [all.map((_, index) => clock.includes(index)), traces];
    const ns = new Float64Array(samples.length);
    let first = 0;
    for (const block of blocksOf(samples)) {
      const { trace, period, length } = block.read();
      ns.set(period, first);
      if (isClock.includes(false))
        for (let sample = 0; sample < length; sample++) if (!isClock[event[trace[sample]]]) ns[first + sample] = 0;
      first += length;
    }
    return { basis: "clock", events: clock, waitEvent, ns };
  }
  const others = firstOf(
    (event) =>
      !isSwitchEvent(event) && !isSleeperEvent(event) && !event.name.startsWith("sched:") && !event.isOnlyCounted,
  );
  if (!others && waitEvent !== undefined)
    return { basis: "switches", events: [waitEvent], waitEvent, ns: gapsBefore(profile, [waitEvent]) };
  const events = others ?? firstOf(() => true) ?? [];
  const gaps = gapsBefore(profile, events);
  const { opened } = all[events[0]] ?? {};
  const sorted = gaps.filter((gap) => gap > 0).sort();
  const usual = opened?.isFrequency ? 1e9 / opened.rate : (sorted[sorted.length >> 1] ?? 1);
  const isCounted = (sample: number): boolean => events.includes(traces.event[samples.trace[sample]]);
  const ns = gaps.map((gap, sample) => (isCounted(sample) ? Math.min(gap || usual, usual) : 0));
  return { basis: "spacing", events, waitEvent, ns };
}

/** By sample of these events: the time since its thread's last one, and any wait after that, ended. 0 for the first. */
function gapsBefore(profile: Profile, events: readonly number[]): Float64Array {
  const { trace, blocked, runnable, length } = profile.samples;
  const [{ event, thread }, times] = [profile.traces, sampleTimes(profile)];
  const [gaps, ends] = [new Float64Array(length), new Map<number, number>()];
  for (let sample = 0; sample < length; sample++) {
    if (!events.includes(event[trace[sample]])) continue;
    const { tid } = profile.threads[thread[trace[sample]]];
    gaps[sample] = Math.max(times[sample] - (ends.get(tid) ?? times[sample]), 0);
    ends.set(tid, times[sample] + blocked[sample] + runnable[sample]);
  }
  return gaps;
}
