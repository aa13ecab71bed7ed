import { DEFAULT_MAX_STACK } from "../../import/capture/depth-limits.ts";
import type { Results } from "../../judge/results.ts";
import { timesWaits, unitOf, type Weight, weightWarnings } from "../../judge/weights.ts";
import { printable } from "../../util/text.ts";
import { commonPeriods } from "../export/periods.ts";
import type { PageEvent } from "./data.ts";

const WAITS: Weight[] = ["blocked", "runnable"];

export function eventsOf(results: Results): PageEvent[] {
  const { capture } = results;
  const periods = commonPeriods(capture);
  return capture.info.events.map((info, event) => {
    const waits = WAITS.filter((weight) => timesWaits(capture, event, weight));
    const counts: Weight[] = periods[event] === 1 || info.periodIsBlocked ? ["samples"] : ["period", "samples"];
    return {
      name: printable(info.name),
      weights: [...waits, ...counts].map((weight) => ({
        weight,
        unit: unitOf(info, weight),
        warnings: weightWarnings(capture, event, weight),
      })),
      isUneven: waits.length > 0 || Number.isNaN(periods[event]),
      limit: limitOf(results, event),
      dumpSize: info.dumpSize,
    };
  });
}

function limitOf({ capture, limits }: Results, event: number): PageEvent["limit"] {
  const seen = limits.of(event);
  if (seen?.certain || seen?.piledUp) return { depth: seen.depth, assumed: false };
  const couldBeDefault = capture.info.events[event].userStacks === "fp" && (seen?.depth ?? 0) < DEFAULT_MAX_STACK;
  return couldBeDefault ? { depth: DEFAULT_MAX_STACK, assumed: true } : undefined;
}
