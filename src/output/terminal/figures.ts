/** What the tables of `top` and `diff` share. */

import { basename } from "node:path";
import type { FunctionNames } from "../../query/function-names.ts";
import { type ReportUnit, unitFromReport } from "../../query/subject.ts";
import { printable } from "../../util/text.ts";
import { amountOf } from "../export/amounts.ts";
import { type Cell, distinctShortName, shortName, table } from "./layout.ts";
import { type Style, wrap } from "./style.ts";

const MODULE_WIDTH = 16;
const SUFFIX_WIDTH = 24;
const [LEAST_NAME_WIDTH, WIDEST_ALIGNED_NAME] = [20, 72];

export function amountIn(unit: ReportUnit, weight: number): string {
  return amountOf(weight, unitFromReport(unit));
}

export function moduleLabel(path: string): string {
  if (path === "[unknown]") return "";
  return path === "[kernel.kallsyms]" ? "[kernel]" : path.startsWith("[") ? path : basename(path);
}

export function prose(text: string, style: Style): string[] {
  return wrap(printable(text), style.width).flatMap((line) =>
    line.length > style.width ? shortName(line, style.width) : line,
  );
}

/** What follows a function's name: the file that tells it from a namesake, and the functions that share its code. */
export function suffixOf({ definedIn, otherNames = [] }: Pick<FunctionNames, "definedIn" | "otherNames">): string {
  const more = otherNames.length > 1 ? ` and ${otherNames.length - 1} more` : "";
  const [file, other] = [definedIn, otherNames[0]].map((text) => text && shortName(text, SUFFIX_WIDTH));
  return (file ? ` (${file})` : "") + (other ? ` = ${other}${more}` : "");
}

/** Shares line up at their percent signs, whether or not a margin follows. */
function alignMargins(rows: NamedRow[], column: number): Cell[] {
  const parts = rows.map(({ figures }) => figures[column].text.split(/(?= ±)/));
  const width = parts.reduce((widest, [, margin = ""]) => Math.max(widest, margin.length), 0);
  return parts.map(([share, margin = ""], at) => ({ ...rows[at].figures[column], text: share + margin.padEnd(width) }));
}

/** Figures, then a name that gets whatever room is left, then where it is. */
export interface NamedRow {
  figures: Cell[];
  /** Drawn before the name, as the branches of a tree are. */
  prefix?: string;
  name: string;
  suffix?: string;
  where: string;
}

export function namedTable(headings: string[], rows: NamedRow[], style: Style): string[] {
  const widest = (texts: string[]): number => texts.reduce((width, text) => Math.max(width, text.length), 0);
  const count = headings.length - 2;
  const columns = Array.from({ length: count }, (_, column) => alignMargins(rows, column));
  let room = style.tableWidth - 2;
  for (let at = 0; at < count; at++) room -= widest([headings[at], ...columns[at].map(({ text }) => text)]) + 2;
  const spare = room - widest(rows.map(({ prefix = "", name, suffix = "" }) => prefix + name + suffix));
  const wheres = rows.map(({ where }) => shortName(where, Math.max(spare, MODULE_WIDTH)));
  room -= widest([headings[count + 1], ...wheres]);
  const names = rows.map(({ name }) => name);
  return table([
    headings.map((text, at) => ({ text, right: at < count, paint: style.dim })),
    ...rows.map(({ prefix = "", name, suffix = "" }, at) => {
      const branches = prefix.slice(-Math.max(room - LEAST_NAME_WIDTH, 1));
      const text =
        branches + distinctShortName(name, names, Math.max(room - branches.length - suffix.length, 2)) + suffix;
      return [
        ...columns.map((cells) => ({ right: true, ...cells[at] })),
        { text, overflows: room === Number.POSITIVE_INFINITY && text.length > WIDEST_ALIGNED_NAME },
        { text: wheres[at], paint: style.dim },
      ];
    }),
  ]);
}
