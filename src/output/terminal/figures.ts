/** What the tables of `top` and `diff` share. */
import { basename } from "node:path";
import { type ReportUnit, unitFromReport } from "../../query/subject.ts";
import { printable } from "../../util/text.ts";
import { amountOf } from "../export/amounts.ts";
import { type Cell, shortName, table } from "./layout.ts";
import { type Style, wrap } from "./style.ts";

const MODULE_WIDTH = 16;
const LEAST_NAME_WIDTH = 20;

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
  const wheres = rows.map(({ where }) => shortName(where, MODULE_WIDTH));
  const widest = (texts: string[]): number => texts.reduce((width, text) => Math.max(width, text.length), 0);
  const count = headings.length - 2;
  let room = style.width - widest([headings[count + 1], ...wheres]) - 2;
  for (let at = 0; at < count; at++) room -= widest([headings[at], ...rows.map(({ figures }) => figures[at].text)]) + 2;
  return table([
    headings.map((text, at) => ({ text, right: at < count, paint: style.dim })),
    ...rows.map(({ figures, prefix = "", name, suffix = "" }, at) => {
      const branches = prefix.slice(-Math.max(room - LEAST_NAME_WIDTH, 1));
      const text = branches + shortName(name, Math.max(room - branches.length - suffix.length, 2)) + suffix;
      return [...figures.map((cell) => ({ right: true, ...cell })), { text }, { text: wheres[at], paint: style.dim }];
    }),
  ]);
}
