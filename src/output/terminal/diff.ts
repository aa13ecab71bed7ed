import type { DiffReport, DiffRow } from "../../query/diff.ts";
import { counted, grouped, percent } from "../../util/text.ts";
import { relative } from "../export/amounts.ts";
import { noiseNote } from "../export/changes.ts";
import { amountIn, moduleLabel, type NamedRow, namedTable, prose, suffixOf } from "./figures.ts";
import type { Cell } from "./layout.ts";
import { joinBlocks } from "./layout.ts";
import type { Style } from "./style.ts";

/** The heaviest rows within noise are shown, only to give the others a scale. */
const QUIET_ROWS = 5;
const CALLER_ROWS = 5;

export function renderDiff(report: DiffReport, limit: number, style: Style): string {
  const { before, after, unit, order, functions } = report;
  const sides = Object.entries({ before, after }).flatMap(([label, { file, total, samples, trusted }]) =>
    prose(`${label}: ${file}, ${counted(samples, "sample")}, ${percent(trusted, total)} whole or plausible`, style),
  );
  const verdict = report.significant ? "" : ", within noise";
  const totals = `${amountIn(unit, before.total)} → ${amountIn(unit, after.total)}: ${relative(before.total, after.total)}${verdict}`;
  const hasUser = functions.some(({ space }) => space === "user");
  const shown = functions.filter(({ space }) => order === "self" || space === "user" || !hasUser);
  const changed = shown.filter(({ significant }) => significant);
  const sizeOf = (row: DiffRow): number => row.before[order] + row.after[order];
  const quiet = shown.filter((row) => !row.significant && sizeOf(row) > 0).sort((a, b) => sizeOf(b) - sizeOf(a));
  const callers = functions
    .filter(({ significant, totalSignificant }) => totalSignificant && !significant)
    .sort((a, b) => Math.abs(b.after.total - b.before.total) - Math.abs(a.after.total - a.before.total));
  const rows = [...changed, ...quiet.slice(0, QUIET_ROWS)].slice(0, limit);
  const more = changed.length > limit ? `${grouped(changed.length - limit)} more changed; see --limit. ` : "";
  return joinBlocks([
    [
      ...sides,
      ...prose(`${report.weight === "period" ? report.event : report.weight}: ${totals}`, style).map(style.bold),
    ],
    changed.length === 0 ? ["No function changed by more than noise."] : [],
    tableOf(report, rows, order, style),
    tableOf(report, callers.slice(0, Math.min(CALLER_ROWS, limit)), "total", style),
    prose(more + noiseNote(report), style).map(style.dim),
  ]);
}

function tableOf({ unit, order }: DiffReport, rows: DiffRow[], column: "self" | "total", style: Style): string[] {
  const named = rows.map((row): NamedRow => {
    const [was, is] = [row.before[column], row.after[column]];
    const isReal = column === order ? row.significant : row.totalSignificant;
    const paint = !isReal ? style.dim : is > was ? style.red : style.green;
    const figures: Cell[] = [
      { text: was ? amountIn(unit, was) : "-" },
      { text: is ? amountIn(unit, is) : "-" },
      { text: `${is < was ? "-" : "+"}${amountIn(unit, Math.abs(is - was))}`, paint },
      { text: isReal ? relative(was, is) : "noise", paint },
    ];
    // The heading has named the unit.
    for (const cell of figures) cell.text = cell.text.replace(/ (sample|event)s?$/, "");
    return { figures, name: row.function, suffix: suffixOf(row), where: moduleLabel(row.module) };
  });
  return rows.length > 0 ? namedTable(["before", "after", column, "", "function", "module"], named, style) : [];
}
