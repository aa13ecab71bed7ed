/** Time with no sample is exported as a stack of one frame, so that every viewer's shares are of all the time. */

import type { Profile } from "../../profile/profile.ts";
import { accountFor, notableParts } from "../../query/accounting.ts";
import type { Unsampled } from "../../query/unsampled.ts";
import { amountsOf, type Weight } from "../../query/weights.ts";
import type { ExportSettings } from "./settings.ts";

export function notableUnsampled(profile: Profile, events: readonly number[], weight: Weight): Unsampled[] {
  const { traces } = profile;
  const sumOf = (amounts: Float64Array): number =>
    amounts.reduce((sum, amount, trace) => sum + (events.includes(traces.event[trace]) ? amount : 0), 0);
  const { unsampled } = accountFor(profile, events, weight);
  return unsampled.length > 0 ? notableParts(unsampled, sumOf(amountsOf(traces, weight)), sumOf(traces.count)) : [];
}

/** A count of the samples in one of perf's recordings stays the count that perf gives. */
export function unsampledStacks(
  profile: Profile,
  events: readonly number[],
  { weight, omitsUnsampled }: Pick<ExportSettings, "weight" | "omitsUnsampled">,
): Unsampled[] {
  const isPerfsCount = weight === "samples" && profile.recording.run?.observedNs === undefined;
  return omitsUnsampled || isPerfsCount ? [] : notableUnsampled(profile, events, weight);
}
