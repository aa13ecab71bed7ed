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

/** "12.0–30.5%", or one figure where the ends look the same. */
export function shareRange([least, most]: readonly [number, number], total: number): string {
  const [low, high] = [percent(least, total), percent(most, total)];
  return low === high ? low : `${low.slice(0, -1)}–${high}`;
}

export function relative(before: number, after: number): string {
  if (before === 0 || after === 0) return before === after ? "0%" : before === 0 ? "new" : "gone";
  const change = (100 * (after - before)) / before;
  return `${change < 0 ? "" : "+"}${change.toFixed(Math.abs(change) < 10 ? 1 : 0)}%`;
}
