import { isNotable, wholeOf } from "../../query/accounting.ts";
import type { Interval } from "../../query/intervals.ts";
import { missedByFunctions } from "../../query/unsampled.ts";
import { shareWithMargin } from "./amounts.ts";

/** Words a part's share as every table of functions does, with its margin. `range` is what incomplete stacks leave open. */
export type ShareWords = (weight: number, interval: Interval, range?: readonly [number, number]) => string;

export function shareWordsFor(counted: Parameters<typeof wholeOf>[0]): ShareWords {
  const { unsampled, total, samples } = counted;
  // Any function may have had its share of the time that was missed.
  const growth = isNotable(unsampled, total, samples) ? 1 + missedByFunctions(unsampled) / total : 1;
  return (weight, interval, [least, most] = [weight, weight]) =>
    shareWithMargin(weight, interval, wholeOf(counted), [least, most * growth]);
}
