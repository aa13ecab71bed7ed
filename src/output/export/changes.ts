/** How the differential pictures colour and word a change. The page runs this too. */

import { type BoxMargins, excludesZero, intervalOf, type Measured } from "../../query/diff/margins.ts";
import type { DiffReport, DiffRow } from "../../query/diff/report.ts";
import { hasCrashed } from "../../query/diff/sides.ts";
import { unitFromReport } from "../../query/subject.ts";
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
  "Red got slower and blue faster, darker from 1.5 and from 3 times. Grey is not shown to have changed. Incomplete stacks could explain what is striped.";

export interface BoxChange {
  shade: Shade;
  /** "1.20 s → 400 ms, -67%" */
  words: string;
}

export type Sides = Pick<DiffReport, "before" | "after">;

const UNPROVEN = "not shown to have changed";

/** `row` is the box's function, if it is not the root. A box agrees with the verdicts in the report. */
export function boxChange(
  measured: Measured,
  row: DiffRow | undefined,
  report: DiffReport,
  margins: BoxMargins,
): BoxChange {
  const { before, after } = measured;
  const unit = unitFromReport(report.unit);
  // One caller that is renamed, inlined or not recorded makes every place above it new, although nothing there changed.
  if (row && (before === 0 || after === 0) && row.before.total > 0 && row.after.total > 0) {
    const { shade, words } = changeOfFunction(row, unit);
    return {
      shade,
      words: `${amountOf(before + after, unit)} under these callers, only ${before ? "before" : "after"}; ${words}`,
    };
  }
  const words = inWords(before, after, unit);
  const changed = { shade: shadeOf(before, after), words: `${words}, ${after > before ? "slower" : "faster"}` };
  const unchanged = { shade: "same", words: `${words}, ${UNPROVEN}` } as const;
  if (!row) return report.significant && (report.verdict === "slower") === after > before ? changed : unchanged;
  if (row.totalSignificant && (after - before) / row.totalChange.amount >= 0.5) return changed;
  const standsOut = (figures: Measured): boolean => excludesZero(intervalOf(margins, figures));
  if (!standsOut(measured) || hasCrashed(report.before.exit) !== hasCrashed(report.after.exit)) return unchanged;
  if (row.significant || row.totalSignificant || standsOut(nearest(measured, report))) return changed;
  return {
    shade: after > before ? "more-unsure" : "less-unsure",
    words: `${words}, which incomplete stacks could explain`,
  };
}

function changeOfFunction({ before, after, significant, totalSignificant }: DiffRow, unit: Unit): BoxChange {
  const column = significant && !totalSignificant ? "self" : "total";
  const words = `${column === "self" ? "itself, " : ""}everywhere ${inWords(before[column], after[column], unit)}`;
  if (!significant && !totalSignificant) return { shade: "same", words: `${words}, ${UNPROVEN}` };
  return { shade: shadeOf(before[column], after[column]), words };
}

function inWords(before: number, after: number, unit: Unit): string {
  return `${amountOf(before, unit)} → ${amountOf(after, unit)}, ${relative(before, after)}`;
}

/** "old/perf.data → new/perf.data", without the folders that the two share. */
export function titleOf({ before, after }: Sides): string {
  if (before.command !== undefined) return `${before.command} → ${after.command}`;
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

/** Pages and summaries are made to be shared, and a command's arguments can hold secrets. */
export function withoutCommandArguments(report: DiffReport): DiffReport {
  const [before, after] = [report.before, report.after].map((side) => {
    if (side.command === undefined) return side;
    const words = side.command.trim().split(/\s+/);
    // A value that is set before the program can be a secret too, and can hold spaces.
    const program = /^[\w./+-]+$/.test(words[0]) ? words[0] : "sh";
    return { ...side, command: words.length > 1 || program !== words[0] ? `${program} …` : program };
  });
  return { ...report, before, after };
}
