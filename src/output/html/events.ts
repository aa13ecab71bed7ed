import type { Results } from "../../analysis/results.ts";
import { timesWaits, unitOf, type Weight, weightWarnings } from "../../analysis/weights.ts";
import { DEFAULT_MAX_STACK } from "../../profile/depth-limits.ts";
import { printable } from "../../util/text.ts";
import { commonPeriods } from "../export/periods.ts";
import type { PageEvent } from "./data.ts";

const WAITS: Weight[] = ["blocked", "runnable"];

export function eventsOf(results: Results): PageEvent[] {
  const { profile } = results;
  const periods = commonPeriods(profile);
  return profile.info.events.map((info, event) => {
    const waits = WAITS.filter((weight) => timesWaits(profile, event, weight));
    const counts: Weight[] = periods[event] === 1 || info.periodIsBlocked ? ["samples"] : ["period", "samples"];
    return {
      name: printable(info.name),
      weights: [...waits, ...counts].map((weight) => ({
        weight,
        unit: unitOf(info, weight),
        warnings: weightWarnings(profile, event, weight),
      })),
      isUneven: waits.length > 0 || Number.isNaN(periods[event]),
      limit: limitOf(results, event),
      dumpSize: info.dumpSize,
    };
  });
}

function limitOf({ profile, limits }: Results, event: number): PageEvent["limit"] {
  const seen = limits.of(event);
  if (seen?.certain || seen?.piledUp) return { depth: seen.depth, assumed: false };
  const couldBeDefault = profile.info.events[event].userStacks === "fp" && (seen?.depth ?? 0) < DEFAULT_MAX_STACK;
  return couldBeDefault ? { depth: DEFAULT_MAX_STACK, assumed: true } : undefined;
}
