/** How the differential pictures colour and word a change. The page runs this too. */

import type { DiffReport, DiffRow } from "../../query/diff.ts";
import { isExceeded, type Measured, type NoiseBounds } from "../../query/noise.ts";
import type { Unit } from "../../query/weights.ts";
import { amountOf, relative } from "./amounts.ts";

/** Red and blue stay apart in every common kind of colour blindness. */
export const SHADES = {
  "less-3": "#4f97ee",
  "less-2": "#8bbaf5",
  "less-1": "#c3dbfa",
  same: "#d9dce3",
  "more-1": "#fbcdc6",
  "more-2": "#f79f94",
  "more-3": "#f06e61",
};
/** Drawn across the grey, for a change that incomplete stacks could explain. */
export const STRIPES = { "less-unsure": SHADES["less-2"], "more-unsure": SHADES["more-2"] };
export type Shade = keyof typeof SHADES | keyof typeof STRIPES;

/** The ratios from which a change gets the second shade and the third. */
const STEPS = [1.5, 3];

export const SHADES_IN_WORDS =
  "Red grew and blue shrank, darker from 1.5 and from 3 times. Grey is within noise. Incomplete stacks could explain what is striped.";

export interface Change {
  shade: Shade;
  /** "1.20 s → 400 ms, -67%" */
  words: string;
}

export type Sides = Pick<DiffReport, "before" | "after">;

/** `row` is the box's function, if it is not the root. */
export function changeOf(
  measured: Measured,
  row: DiffRow | undefined,
  sides: Sides,
  noise: NoiseBounds,
  unit: Unit,
): Change {
  const { before, after } = measured;
  // One caller that is renamed, inlined or not recorded makes every place above it new, although nothing there changed.
  if (row && (before === 0 || after === 0) && row.before.total > 0 && row.after.total > 0) {
    const { shade, words } = changeOfFunction(row, unit);
    return {
      shade,
      words: `${amountOf(before + after, unit)} under these callers, only ${before ? "before" : "after"}; ${words}`,
    };
  }
  const words = inWords(before, after, unit);
  if (!isExceeded(noise, measured)) return { shade: "same", words: `${words}, within noise` };
  const isSure = !row || row.significant || row.totalSignificant || isExceeded(noise, nearest(measured, sides));
  if (isSure) return { shade: shadeOf(before, after), words };
  return {
    shade: after > before ? "more-unsure" : "less-unsure",
    words: `${words}, which incomplete stacks could explain`,
  };
}

function changeOfFunction({ before, after, significant, totalSignificant }: DiffRow, unit: Unit): Change {
  const column = significant && !totalSignificant ? "self" : "total";
  const words = `${column === "self" ? "itself, " : ""}everywhere ${inWords(before[column], after[column], unit)}`;
  if (!significant && !totalSignificant) return { shade: "same", words: `${words}, within noise` };
  return { shade: shadeOf(before[column], after[column]), words };
}

function inWords(before: number, after: number, unit: Unit): string {
  return `${amountOf(before, unit)} → ${amountOf(after, unit)}, ${relative(before, after)}`;
}

/** "old/perf.data → new/perf.data", without the folders that the two share. */
export function titleOf({ before, after }: Sides): string {
  const paths = [before.file.split("/"), after.file.split("/")];
  while (paths.every((path) => path.length > 1 && path[0] === paths[0][0])) for (const path of paths) path.shift();
  return paths.map((path) => path.join("/")).join(" → ");
}

export function shadeOf(before: number, after: number): Shade {
  const step = 1 + STEPS.filter((ratio) => Math.max(before, after) >= ratio * Math.min(before, after)).length;
  return `${after > before ? "more" : "less"}-${step as 1 | 2 | 3}`;
}

/** With the lighter side's incomplete stacks added, since any of them may belong there. */
function nearest({ before, after, variance }: Measured, sides: Sides): Measured {
  const grown = (weight: number, { total, trusted }: Sides["before"]): number =>
    Math.min(weight + total - trusted, Math.max(before, after));
  return { before: grown(before, sides.before), after: grown(after, sides.after), variance };
}

export function noiseNote({ noise: { percent, drift } }: DiffReport): string {
  const common = drift === 1 ? "" : `, and the ${relative(1, drift)} by which most functions moved`;
  return (
    `Noise here is that of sampling, plus ${percent}% (--noise)${common}. Two recordings cannot show how much load, ` +
    "clock speed, caches and input vary between runs: record the same build twice to see that."
  );
}
