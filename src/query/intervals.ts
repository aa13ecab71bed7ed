/** How far sampling can be off. */

export type Interval = [low: number, high: number];

/** The normal distribution's two-sided 95% point. */
const Z = 1.96;

/** A weight, and the sum of the squares of its samples' weights. */
export interface Sampled {
  weight: number;
  variance: number;
  /** Of a whole: the weight that has no sample, though it was spent like the rest. */
  missed?: number;
}

/**
 * Where the true weight of a part lies, at 95%. Each sample falls in the part or not, so this is Wilson's interval for a
 * proportion. Samples of unequal weight count as fewer of equal weight.
 */
export function samplingInterval(part: Sampled, whole: Sampled): Interval {
  if (whole.variance === 0 || whole.weight === 0) return [part.weight, part.weight];
  const share = Math.min(part.weight / whole.weight, 1);
  const spread = (1 - share) ** 2 * part.variance + share ** 2 * Math.max(whole.variance - part.variance, 0);
  const samples =
    whole.weight ** 2 * (spread > 0 && share > 0 && share < 1 ? (share * (1 - share)) / spread : 1 / whole.variance);
  const centre = (share * samples + Z ** 2 / 2) / (samples + Z ** 2);
  const margin = (Z * Math.sqrt(samples * share * (1 - share) + Z ** 2 / 4)) / (samples + Z ** 2);
  // What ran after the last sample is in no sample.
  const remainder = whole.variance / whole.weight;
  const low = (centre - margin) * whole.weight;
  const high = (centre + margin) * whole.weight + share * Math.max(remainder, whole.missed ?? 0);
  return [Math.max(Math.min(Math.floor(low), part.weight), 0), Math.max(Math.ceil(high), part.weight)];
}

/** The same for a part that is only known to lie between two weights. */
export function intervalAround(least: number, most: number, part: Sampled, whole: Sampled): Interval {
  const scaled = (weight: number): Sampled => {
    const typical = part.weight > 0 ? part : whole;
    return { weight, variance: (weight * typical.variance) / (typical.weight || 1) };
  };
  return [samplingInterval(scaled(least), whole)[0], samplingInterval(scaled(most), whole)[1]];
}
