/** From intervals to verdicts, so that the two always agree. */

import type { Interval } from "../intervals.ts";
import { type Margins, meansOf, type Series } from "./margins.ts";
import type { Change, ChangeVerdict, Overall } from "./report.ts";

/** Of the whole run, and of the function itself. */
export const [SAME_WITHIN_PERCENT, FUNCTION_SAME_WITHIN_PERCENT] = [2, 10];
const MOST_RUNS_TO_SUGGEST = 1000;

/** `whole` is the earlier run's weight, and `own` the function's in it. */
export function verdictOf([low, high]: Interval, whole: number, own = whole): ChangeVerdict {
  if (low > 0) return "slower";
  if (high < 0) return "faster";
  const bound = Math.min(SAME_WITHIN_PERCENT * whole, FUNCTION_SAME_WITHIN_PERCENT * own) / 100;
  return Math.max(-low, high) <= bound ? "same" : "undecided";
}

export function changeOf(before: number, after: number, [low, high]: Interval): Change {
  // Nothing falls by more than all of it. JSON has no -0.
  const [amount, amountLow, amountHigh] = [after - before, Math.max(low, 0 - before), high];
  const inPercent = (part: number): number | null => (before > 0 ? (100 * part) / before : null);
  return {
    percent: inPercent(amount),
    low: inPercent(amountLow),
    high: inPercent(amountHigh),
    amount,
    amountLow,
    amountHigh,
  };
}

/** The last two are as for `Margins.ofWhole`. */
export function overallOf(series: Series, margins: Margins, scale?: number, isSecondary?: boolean): Overall {
  const { before, after } = meansOf(series);
  const { shrinking, fixed } = margins.ofWhole(series, scale, isSecondary);
  const [amount, margin, whole] = [after - before, shrinking + fixed, scale ?? before];
  const interval: Interval = [amount - margin, amount + margin];
  const verdict = verdictOf(interval, whole);
  // If the means stay where they are, this margin would either leave 0 out or fit within the bound.
  const wanted = Math.max(Math.abs(amount), (SAME_WITHIN_PERCENT * whole) / 100 - Math.abs(amount)) - fixed;
  const runs = Math.min(series.before.length, series.after.length);
  const more = Math.max(Math.ceil(runs * (shrinking / wanted) ** 2) - runs, 1);
  const canSettle = verdict === "undecided" && shrinking > 0 && wanted > 0 && more <= MOST_RUNS_TO_SUGGEST;
  return {
    before,
    after,
    verdict,
    change: changeOf(before, after, interval),
    smallestChange: whole > 0 ? (100 * margin) / whole : null,
    moreRuns: canSettle ? more : null,
  };
}
