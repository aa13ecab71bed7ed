/**
 * With several runs on each side, the run is the unit: margins come from how much the runs vary.
 *
 * Among thousands of functions, some always stand out by chance. So the runs are dealt to the sides again and again, and
 * each time the function that stands out most is noted. A real change has to beat nearly all of those.
 */

import { jStat } from "jstat";
import type { Interval } from "../intervals.ts";
import { arrangementsOf, countOfChoices } from "./arrangements.ts";
import { type BoxMargins, type Margins, mean, meansOf, type Series } from "./margins.ts";

/** For what no repeating averages out, such as where each side's files lie in memory. */
export const BIAS_PERCENT = 0.5;
/** Of any false alarm among the functions. It is half of 5%, since the total can raise one too. */
const FALSE_ALARMS = 0.025;
const FALSE_ALARMS_OF_WHOLE = 0.05;
/** Wall time, waiting and unsampled time would each add as many again. */
const FALSE_ALARMS_OF_SECONDARY = 0.01;
/** Fewer pairs have too few ways to be swapped. */
export const FEWEST_PAIRS = 8;
/** A figure varies at least as a count of this many samples does. */
const LEAST_SAMPLES = 4;

export class ManyRunMargins implements Margins {
  readonly boxes: BoxMargins;
  private readonly before: number;
  private readonly after: number;
  private readonly isPaired: boolean;
  private readonly asRun: Int32Array;
  /** How much the usual function varies, as a share of what random samples would. Work in long stretches varies less. */
  private readonly usualSpread: number;
  /** How many standard errors a function must change by. */
  private readonly critical: number;

  /** `functions` has every figure that `ofFunction` will be asked about. */
  constructor(
    whole: Series,
    functions: readonly Series[],
    private readonly allowance: number,
    private readonly floor: number,
  ) {
    [this.before, this.after] = [whole.before.length, whole.after.length];
    this.isPaired = this.before === this.after && this.before >= FEWEST_PAIRS;
    this.asRun = Int32Array.from({ length: this.before + this.after }, (_, run) => run);
    const present = functions.filter(({ before, after }) => mean(before) + mean(after) > 0);
    this.usualSpread = usualSpreadOf(present);
    const canPermute = countOfChoices(this.before, this.after) >= 4 / FALSE_ALARMS;
    this.critical = canPermute
      ? Math.max(this.byPermuting(present), this.studentPoint(FALSE_ALARMS))
      : this.studentPoint(FALSE_ALARMS / Math.max(present.length, 1));
    const { shrinking, fixed } = this.ofWhole(whole);
    this.boxes = {
      deviations: this.critical,
      allowance: (shrinking + fixed) / (mean(whole.before) || 1),
      drift: 1,
      floor,
    };
  }

  ofFunction(series: Series): Interval {
    const { before, after } = meansOf(series);
    const error = this.errorOf(valuesOf(series), this.asRun, this.leastVarianceOf(series));
    const margin = Math.max(this.critical * error + this.allowance * Math.max(before, after), this.floor);
    return [after - before - margin, after - before + margin];
  }

  ofWhole(series: Series, scale?: number, isSecondary = false): { shrinking: number; fixed: number } {
    const { before, after, variance } = meansOf(series);
    // The change is given as a ratio, whose error has the earlier side's in proportion.
    const ratio = scale === undefined && before > 0 ? after / before : 1;
    const values = valuesOf({ ...series, before: series.before.map((value) => ratio * value) });
    const error = this.errorOf(values, this.asRun, 0);
    const oneSample = variance / (before / this.before + after / this.after || 1);
    return {
      shrinking: this.studentPoint(isSecondary ? FALSE_ALARMS_OF_SECONDARY : FALSE_ALARMS_OF_WHOLE) * error,
      fixed: this.allowance * (scale ?? before) + oneSample,
    };
  }

  private studentPoint(twoSidedChance: number): number {
    // With unequal spreads, the smaller side's degrees of freedom are the safe choice. Equal sides can pool theirs.
    const pools = !this.isPaired && this.before === this.after;
    return jStat.studentt.inv(1 - twoSidedChance / 2, (pools ? 2 : 1) * (Math.min(this.before, this.after) - 1));
  }

  private byPermuting(functions: readonly Series[]): number {
    const arrangements = arrangementsOf(this.before, this.after, this.isPaired);
    const largest = new Float64Array(arrangements.length);
    const least = this.studentPoint(FALSE_ALARMS);
    for (const series of functions) {
      const [values, leastVariance] = [valuesOf(series), this.leastVarianceOf(series)];
      // Most functions have a few samples, and could not stand out even if one side had them all.
      const all = values.reduce((sum, value) => sum + value, 0) / Math.min(this.before, this.after);
      if (all <= this.floor || all <= least * this.errorAt(leastVariance)) continue;
      for (let index = 0; index < arrangements.length; index++) {
        const order = arrangements[index];
        const change = Math.abs(this.changeOf(values, order));
        if (change <= largest[index] * this.errorAt(leastVariance)) continue;
        largest[index] = Math.max(largest[index], change / this.errorOf(values, order, leastVariance));
      }
    }
    return largest.sort()[Math.ceil((1 - FALSE_ALARMS) * largest.length) - 1];
  }

  private changeOf(values: Float64Array, order: Int32Array): number {
    let [before, after] = [0, 0];
    for (let at = 0; at < this.before; at++) before += values[order[at]];
    for (let at = this.before; at < order.length; at++) after += values[order[at]];
    return after / this.after - before / this.before;
  }

  /** The standard error of the change. */
  private errorOf(values: Float64Array, order: Int32Array, leastVariance: number): number {
    const { before, after } = this;
    const variance = this.isPaired
      ? varianceOf(before, (at) => values[order[before + at]] - values[order[at]]) / before
      : varianceOf(before, (at) => values[order[at]]) / before +
        varianceOf(after, (at) => values[order[before + at]]) / after;
    return Math.max(Math.sqrt(variance), this.errorAt(leastVariance));
  }

  private errorAt(varianceOfRun: number): number {
    return Math.sqrt(varianceOfRun / this.before + varianceOfRun / this.after);
  }

  /** Ten runs can agree by luck. This must not depend on which side a run is on, or dealing them again would prove nothing. */
  private leastVarianceOf(series: Series): number {
    const { weight, variance } = pooled(series);
    const period = variance / weight || 0;
    // A timed figure has no sampling, and still must not divide by 0.
    return Math.max(Math.min(variance, LEAST_SAMPLES * period ** 2), this.usualSpread * variance, (1e-6 * weight) ** 2);
  }
}

function valuesOf({ before, after }: Series): Float64Array {
  return Float64Array.from([...before, ...after]);
}

function varianceOf(count: number, valueAt: (index: number) => number): number {
  let [average, squares] = [0, 0];
  for (let index = 0; index < count; index++) {
    const distance = valueAt(index) - average;
    average += distance / (index + 1);
    squares += (distance * distance * index) / (index + 1);
  }
  return squares / (count - 1);
}

/** The mean weight of a run on either side, and its sampling variance. */
function pooled({ before, after, samplingVariance }: Series): { weight: number; variance: number } {
  const sum = samplingVariance[0] * before.length ** 2 + samplingVariance[1] * after.length ** 2;
  return { weight: mean([...before, ...after]), variance: sum / (before.length + after.length) };
}

function usualSpreadOf(functions: readonly Series[]): number {
  const ratios = functions.flatMap((series) => {
    const [values, { weight, variance }] = [valuesOf(series), pooled(series)];
    const hasEnoughSamples = variance > 0 && weight ** 2 >= LEAST_SAMPLES * variance;
    return hasEnoughSamples ? varianceOf(values.length, (at) => values[at]) / variance : [];
  });
  // The lower quartile, since the functions that did change have large ratios.
  return Math.min(ratios.sort((a, b) => a - b)[ratios.length >> 2] ?? 1, 1);
}
