/** Tells a change from what two runs of the same program would show. */

/** A weight in two recordings, and the sum of its sampling variances. */
export interface Measured {
  before: number;
  after: number;
  variance: number;
}

/** The chance that sampling alone marks any function of a comparison. */
const FALSE_ALARMS = 0.01;
/** The machine's speed is read from the functions that are measured this precisely, if there are enough of them. */
const LARGEST_RELATIVE_ERROR = 0.3;
const FEWEST_WITNESSES = 3;
/** When everything changes by more than this many allowances, the machine is not the likely cause. */
const LARGEST_DRIFT = 3;

/** All that the test needs, as plain data for a page. */
export type NoiseBounds = Pick<Noise, "drift" | "deviations" | "allowance" | "floor">;

export class Noise {
  /** The ratio by which most functions changed, as they do when the machine runs faster or slower. */
  readonly drift: number;
  readonly deviations: number;

  /** `allowance` is the fraction by which one function may vary between runs, and `floor` the least change that counts. */
  constructor(
    functions: readonly Measured[],
    readonly allowance: number,
    readonly floor: number,
  ) {
    // By Chernoff's bound on the normal tail, with the false alarms shared among the functions.
    this.deviations = Math.sqrt(2 * Math.log(Math.max(functions.length, 1) / FALSE_ALARMS));
    const ratios = functions
      .filter(({ before, after, variance }) => Math.sqrt(variance) < LARGEST_RELATIVE_ERROR * Math.min(before, after))
      .map(({ before, after }) => after / before)
      .sort((a, b) => a - b);
    const median = Math.sqrt(ratios[(ratios.length - 1) >> 1] * ratios[ratios.length >> 1]);
    const isDrift = ratios.length >= FEWEST_WITNESSES && Math.max(median, 1 / median) <= 1 + LARGEST_DRIFT * allowance;
    this.drift = isDrift ? median : 1;
  }

  isExceededBy(measured: Measured): boolean {
    return isExceeded(this, measured);
  }
}

/** A change must stand out both as it is and beside the drift. */
export function isExceeded(noise: NoiseBounds, { before, after, variance }: Measured): boolean {
  const bound = noise.deviations * Math.sqrt(variance) + noise.allowance * Math.max(before, after);
  return Math.min(Math.abs(after - before), Math.abs(after - noise.drift * before)) > Math.max(bound, noise.floor);
}
