/** The events and weights that a profile can be counted by. */

import type { Profile } from "../../../../profile/profile.ts";
import type { Weight } from "../../../../query/weights.ts";
import { measurementsFor, timesWaits, waitEvents } from "../../../../query/weights.ts";

export const WEIGHT_NAMES: Record<Weight, string> = {
  samples: "samples",
  period: "period",
  blocked: "time asleep",
  runnable: "time waiting for a CPU",
  wall: "wall time",
};

export class Offers {
  /** In the order in which `top` picks them. Those that only serve to time waits are not among them. */
  readonly events: { name: string; indexes: number[] }[];
  /** Each is made from the events that time it, whichever event is chosen. */
  readonly waits: Weight[];

  constructor(private readonly profile: Profile) {
    this.events = [...measurementsFor(profile, "period")].map(([name, indexes]) => ({ name, indexes }));
    const hasCpuTime = profile.traces.running.some((ns) => ns > 0);
    this.waits = (["wall", "blocked", "runnable"] as const).filter(
      (weight) => waitEvents(profile, weight).length > 0 && (weight !== "wall" || hasCpuTime),
    );
  }

  /** The usual one first. With even periods, counting samples would draw the same picture. */
  weightsOf(event: number): Weight[] {
    const own = (this.events[event]?.indexes ?? []).map((index) => this.profile.events[index]);
    if (own.some((each) => timesWaits(each, "blocked")))
      return [...this.waits.filter((weight) => weight !== "wall"), "samples"];
    const isEven = own.every(({ commonPeriod }) => commonPeriod !== undefined && commonPeriod === own[0].commonPeriod);
    return [
      ...(!isEven
        ? (["period", "samples"] as const)
        : own[0]?.commonPeriod === 1
          ? (["samples"] as const)
          : (["period"] as const)),
      ...this.waits,
    ];
  }
}
