/** How far a difference between two sides can be off. `one-run.ts` and `many-runs.ts` each know a way to tell. */

import type { CallTree } from "../call-tree.ts";
import type { Interval } from "../intervals.ts";

/** One figure in each run of the two sides. */
export interface Series {
  before: readonly number[];
  after: readonly number[];
  /** What counting random samples would give each side's mean, as a variance. */
  samplingVariance: readonly [before: number, after: number];
}

/** A weight on both sides, and the sum of their sampling variances. */
export interface Measured {
  before: number;
  after: number;
  variance: number;
}

/** The test for one box of a flame graph, as plain data for a page. */
export interface BoxMargins {
  deviations: number;
  /** The fraction by which a figure may vary beyond sampling. */
  allowance: number;
  /** The ratio by which most functions changed, as they do when the machine runs faster or slower. */
  drift: number;
  /** The least change that counts. */
  floor: number;
}

export interface Margins {
  readonly boxes: BoxMargins;
  /** Where the true difference lies. The intervals of all functions hold together. */
  ofFunction(series: Series): Interval;
  /**
   * For a figure of the whole run: the margin that more runs would shrink, and the one that they would not. The second is
   * relative to `scale`. A figure that is a part of another, and can be near 0, takes that one's. A secondary figure is
   * one that the verdict is not about.
   */
  ofWhole(series: Series, scale?: number, isSecondary?: boolean): { shrinking: number; fixed: number };
}

export function mean(values: readonly number[]): number {
  let sum = 0;
  for (let at = 0; at < values.length; at++) sum += values[at];
  return sum / values.length;
}

export function meansOf({ before, after, samplingVariance }: Series): Measured {
  return { before: mean(before), after: mean(after), variance: samplingVariance[0] + samplingVariance[1] };
}

/** It covers the change both as it is and beside the drift. */
export function intervalOf(
  { deviations, allowance, drift, floor }: BoxMargins,
  { before, after, variance }: Measured,
): Interval {
  const margin = Math.max(deviations * Math.sqrt(variance) + allowance * Math.max(before, after), floor);
  const changes = [after - before, after - drift * before];
  return [Math.min(...changes) - margin, Math.max(...changes) + margin];
}

export function excludesZero([low, high]: Interval): boolean {
  return low > 0 || high < 0;
}

/** Both sides' stacks as one tree, whose labels are indexes into `DiffReport.functions`. */
export interface DiffTree {
  tree: CallTree;
  /** By node: the mean figures of the stacks that end there. */
  own: Record<keyof Measured, CallTree["self"]>;
  margins: BoxMargins;
}
