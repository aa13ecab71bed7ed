/** With one run on a side, how much runs vary is not known. So it is assumed, and added to what sampling explains. */

import type { Interval } from "../intervals.ts";
import { type BoxMargins, intervalOf, type Margins, meansOf, type Series } from "./margins.ts";

export const ASSUMED_PERCENT = 10;
/** The chance that sampling alone marks any function of a comparison. */
const FALSE_ALARMS = 0.01;
/** The machine's speed is read from the functions that are measured this precisely, if there are enough of them. */
const LARGEST_RELATIVE_ERROR = 0.3;
const FEWEST_WITNESSES = 3;
/** When everything changes by more than this many allowances, the machine is not the likely cause. */
const LARGEST_DRIFT = 3;

export class OneRunMargins implements Margins {
  readonly boxes: BoxMargins;

  constructor(selves: readonly Series[], allowance: number, floor: number) {
    const functions = selves.map(meansOf).filter(({ before, after }) => before + after > 0);
    // By Chernoff's bound on the normal tail, with the false alarms shared among the functions.
    const deviations = Math.sqrt(2 * Math.log(Math.max(functions.length, 1) / FALSE_ALARMS));
    const ratios = functions
      .filter(({ before, after, variance }) => Math.sqrt(variance) < LARGEST_RELATIVE_ERROR * Math.min(before, after))
      .map(({ before, after }) => after / before)
      .sort((a, b) => a - b);
    const median = Math.sqrt(ratios[(ratios.length - 1) >> 1] * ratios[ratios.length >> 1]);
    const isDrift = ratios.length >= FEWEST_WITNESSES && Math.max(median, 1 / median) <= 1 + LARGEST_DRIFT * allowance;
    this.boxes = { deviations, allowance, drift: isDrift ? median : 1, floor };
  }

  ofFunction(series: Series): Interval {
    return intervalOf(this.boxes, meansOf(series));
  }

  /** Drift excuses no total: work that grew everywhere looks just the same. A total is off by a sample at most. */
  ofWhole(series: Series, scale = meansOf(series).before): { shrinking: number; fixed: number } {
    const { before, after, variance } = meansOf(series);
    return { shrinking: 0, fixed: this.boxes.allowance * scale + (2 * variance) / (before + after || 1) };
  }
}
