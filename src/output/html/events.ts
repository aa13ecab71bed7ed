import type { Profile } from "../../profile/profile.ts";
import { timesWaits, unitOf, type Weight, weightWarnings } from "../../query/weights.ts";
import { printable } from "../../util/text.ts";
import type { PageEvent } from "./data.ts";

const WAITS: Weight[] = ["blocked", "runnable"];

export function eventsOf(profile: Profile): PageEvent[] {
  return profile.events.map((info, event) => {
    const waits = WAITS.filter((weight) => timesWaits(info, weight));
    const counts: Weight[] = info.commonPeriod === 1 || info.periodIsBlocked ? ["samples"] : ["period", "samples"];
    return {
      name: printable(info.name),
      weights: [...waits, ...counts].map((weight) => ({
        weight,
        unit: unitOf(info, weight),
        warnings: weightWarnings(profile, event, weight),
      })),
      isUneven: waits.length > 0 || info.commonPeriod === undefined,
      limit: info.depthLimit,
      dumpSize: info.dumpSize,
    };
  });
}
