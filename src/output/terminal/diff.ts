import { type DiffReport, type DiffRow, type DiffSide, hasChanged, verdictIn } from "../../query/diff/report.ts";
import { counted, grouped, percent } from "../../util/text.ts";
import { amountOf, relative } from "../export/amounts.ts";
import {
  changedRows,
  conclusionOf,
  functionsInWords,
  headlinesOf,
  intervalInWords,
  listedRows,
  methodInWords,
  unseenChanges,
} from "../export/verdict-words.ts";
import { amountIn, moduleLabel, type NamedRow, namedTable, prose, suffixOf } from "./figures.ts";
import { type Cell, joinBlocks, table } from "./layout.ts";
import type { Style } from "./style.ts";

/** The heaviest rows that are not shown to have changed, only to give the others a scale. */
const QUIET_ROWS = 5;
/** From here on, a percentage would mostly tell how small the earlier figure was. */
const MANY_TIMES = 10;
const CALLER_ROWS = 8;

export function renderDiff(report: DiffReport, limit: number, style: Style): string {
  const { before, after, order } = report;
  const { own, callers, callersFirst } = changedRows(report);
  const sizeOf = (row: DiffRow): number => row.before[order] + row.after[order];
  const quiet = listedRows(report)
    .filter((row) => !row.significant && sizeOf(row) > 0)
    .sort((a, b) => sizeOf(b) - sizeOf(a));
  const tables = [
    tableOf(report, [...own, ...quiet.slice(0, QUIET_ROWS)].slice(0, limit), order, style),
    tableOf(report, callers.slice(0, Math.min(CALLER_ROWS, limit)), "total", style),
  ];
  const more = own.length > limit ? `${grouped(own.length - limit)} more changed; see --limit. ` : "";
  return joinBlocks([
    [...sideLines("before:", before, style), ...sideLines("after: ", after, style)],
    headlineTable(report, style),
    [
      ...prose(conclusionOf(report), style).map(style.bold),
      ...[...unseenChanges(report), functionsInWords(report)].flatMap((text) => prose(text, style)),
    ],
    ...(callersFirst ? tables.reverse() : tables),
    prose(more + methodInWords(report), style).map(style.dim),
  ]);
}

function sideLines(label: string, { file, command, runs, total, samples, trusted }: DiffSide, style: Style): string[] {
  const size = `${runs > 1 ? `${runs} runs of ` : ""}${counted(samples, "sample")}`;
  return prose(`${label} ${command ?? file}, ${size}, ${percent(trusted, total)} whole or plausible`, style);
}

function paintOf(verdict: DiffRow["verdict"], style: Style): Cell["paint"] {
  return !hasChanged(verdict) ? style.dim : verdict === "slower" ? style.red : style.green;
}

function headlineTable(report: DiffReport, style: Style): string[] {
  return table(
    headlinesOf(report).map(({ label, unit, before, after, change, verdict }) => [
      { text: label },
      { text: amountOf(before, unit), right: true },
      { text: `→ ${amountOf(after, unit)}` },
      { text: relative(before, after), right: true, paint: paintOf(verdict, style) },
      { text: `(${intervalInWords(change, unit)})`, paint: style.dim },
      { text: verdict, paint: paintOf(verdict, style) },
    ]),
  );
}

function tableOf(report: DiffReport, rows: DiffRow[], column: "self" | "total", style: Style): string[] {
  // The heading has named the unit.
  const amount = (weight: number): string =>
    weight ? amountIn(report.unit, weight).replace(/ (sample|event)s?$/, "") : "-";
  const named = rows.map((row): NamedRow => {
    const [was, is] = [row.before[column], row.after[column]];
    const { verdict, change } = verdictIn(row, column, report);
    const paint = paintOf(verdict, style);
    const margin =
      change.low === null || change.high === null || is === 0 ? "" : ` ±${marginOf(change.low, change.high)}`;
    const figures: Cell[] = [
      { text: amount(was) },
      { text: amount(is) },
      { text: was > 0 && is >= MANY_TIMES * was ? `×${Math.round(is / was)}` : relative(was, is) + margin, paint },
      { text: verdict, paint, right: false },
    ];
    return { figures, name: row.function, suffix: suffixOf(row), where: moduleLabel(row.module) };
  });
  const heading = column === "self" ? "function itself" : "function with its callees";
  return rows.length > 0 ? namedTable(["before", "after", "change", "", heading, "module"], named, style) : [];
}

/** In percentage points. */
function marginOf(low: number, high: number): string {
  const margin = (high - low) / 2;
  return margin.toFixed(margin < 10 ? 1 : 0);
}
