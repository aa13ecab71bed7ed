import type { Unit } from "../../query/weights.ts";
import { counted, percent } from "../../util/text.ts";

const TIME_UNITS: [nanoseconds: number, symbol: string][] = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** "2.56 s", "1,204 events". */
export function amountOf(weight: number, unit: Unit): string {
  if (unit !== "nanoseconds") return counted(Math.round(weight), unit.slice(0, -1));
  const [size, symbol] = TIME_UNITS.find(([size]) => weight >= 0.9995 * size) ?? [1, "ns"];
  const value = weight / size;
  return `${value.toFixed(size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${symbol}`;
}

export function relative(before: number, after: number): string {
  if (before === 0 || after === 0) return before === after ? "0%" : before === 0 ? "new" : "gone";
  const change = (100 * (after - before)) / before;
  return `${change < 0 ? "" : "+"}${change.toFixed(Math.abs(change) < 10 ? 1 : 0)}%`;
}

/** In percentage points. A margin is shown from the first, and tenths only under the second. */
const [NOTABLE_MARGIN, MARGIN_FOR_TENTHS] = [1.5, 0.5];

/**
 * A share with only the digits that mean something: "23.6%", "42%", "60% ±9". Where incomplete stacks leave more open than
 * sampling does, the interval itself: "61–84%".
 */
export function shareWithMargin(
  weight: number,
  interval: readonly [number, number],
  total: number,
  range = [weight, weight],
): string {
  const [share, low, high, doubt] = [weight, ...interval, range[1] - range[0]].map(
    (part) => (100 * part) / (total || 1),
  );
  const margin = (Math.min(high, 100) - low) / 2;
  if (doubt >= margin && margin >= MARGIN_FOR_TENTHS) return `${Math.floor(low)}–${Math.min(Math.ceil(high), 100)}%`;
  if (margin < MARGIN_FOR_TENTHS || weight === 0) return percent(weight, total);
  const rounded = share < 0.5 ? "<1%" : share > 99.5 && share < 100 ? ">99%" : `${Math.round(share)}%`;
  return margin < NOTABLE_MARGIN ? rounded : `${rounded} ±${Math.round(margin)}`;
}
