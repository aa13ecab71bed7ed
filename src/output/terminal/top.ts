import { basename } from "node:path";
import type { Relative } from "../../query/relatives.ts";
import type { FunctionRow, Shares, TopQuestion, TopReport } from "../../query/top.ts";
import { counted, grouped, percent } from "../../util/text.ts";
import { shareWithMargin } from "../export/amounts.ts";
import { amountIn, moduleLabel, type NamedRow, namedTable, prose, suffixOf } from "./figures.ts";
import type { Cell } from "./layout.ts";
import { joinBlocks } from "./layout.ts";
import type { Style } from "./style.ts";

const MODULES_IN_SPLIT = 4;
const LEAST_SHARE_IN_SPLIT = 0.01;
const LEAST_SHARE_IN_TREE = 0.01;
const RANGES = "Ranges allow for stacks that lack callers; `stackproof check` says why.";
const MARGINS = "± is the 95% margin of sampling, in points; a longer run narrows it.";

export interface TopView {
  by?: TopQuestion["by"];
  /** How many rows to show. */
  limit: number;
}

export function renderTop(report: TopReport, view: TopView, style: Style): string {
  const { file, total, callers, callees } = report;
  const name = file === "-" ? "standard input" : file;
  if (total === 0)
    return joinBlocks([prose(`${name}: there is nothing to count in ${counted(report.samples, "sample")}.`, style)]);
  const trees = [
    callers && treeLines(report, callers, "callers", style),
    callees && treeLines(report, callees, "callees", style),
  ];
  const body = trees.some(Boolean) ? trees.map((lines) => lines ?? []) : tableBlocks(report, view, style);
  return joinBlocks([
    [...prose(`${name}: ${summaryOf(report)}`, style), ...splitLines(report, style), ...trustLines(report)],
    ...body,
  ]);
}

/** The same without the file's name, for under a report that has given it. */
export function renderTopBriefly(report: TopReport, view: TopView, style: Style): string {
  const [rows] = tableBlocks(report, view, style);
  return joinBlocks([[...prose(summaryOf(report), style).map(style.bold), ...splitLines(report, style), ...rows]]);
}

function summaryOf({ unit, total, samples, event, weight, order }: TopReport): string {
  const what = weight === "runnable" ? "waiting for a CPU" : order === "total" ? "blocked" : `of ${event}`;
  // Samples off the CPU are no count of waits: they mix sleeps with preemptions, or are a tracer's microseconds.
  const count = unit === "samples" || order === "total" ? "" : ` in ${counted(samples, "sample")}`;
  return `${amountIn(unit, total)} ${what}${count}`;
}

function trustLines({ trusted, total, repaired }: TopReport): string[] {
  return [`${percent(trusted, total)} is on whole or plausible stacks, ${repaired ? "after repair" : "as recorded"}`];
}

function splitLines({ spaces, modules, total, order, waits, weight }: TopReport, style: Style): string[] {
  const largest = modules
    .slice(0, MODULES_IN_SPLIT)
    .filter(({ self, module }) => self >= LEAST_SHARE_IN_SPLIT * total && module !== "[kernel.kallsyms]");
  const parts = largest.map(({ module, self }) => `${moduleLabel(module) || "unknown"} ${percent(self, total)}`);
  const split = `user ${percent(spaces.user, total)}, kernel ${percent(spaces.kernel, total)}${parts.length ? `; ${parts.join(", ")}` : ""}`;
  const others = (["blocked", "runnable"] as const).flatMap((kind) => {
    const time = waits?.[kind];
    if (time === undefined || kind === weight || (kind === "blocked" && order === "total" && weight !== "runnable"))
      return [];
    return `${amountIn("ns", time)} ${kind === "blocked" ? "asleep" : "waiting for a CPU"} (--weight ${kind})`;
  });
  return [
    ...(order === "self" ? prose(split, style) : []),
    ...(others.length ? prose(`not counted: ${others.join(", ")}`, style) : []),
  ];
}

function tableBlocks(report: TopReport, { by = "function", limit }: TopView, style: Style): string[][] {
  const all = rowsOf(report, by, style);
  const rows = all.slice(0, limit);
  const figures =
    by === "thread" ? ["share", "amount"] : report.order === "self" ? ["self", "total"] : ["time", "total"];
  const where = { function: "module", module: "", line: "function", thread: "pid/tid" }[by];
  const notes = [
    ...(rows.length < all.length ? [`${grouped(all.length - rows.length)} more with --limit.`] : []),
    ...(rows.some(({ figures }) => figures[1].text.includes("–")) ? [RANGES] : []),
    ...(rows.some(({ figures }) => figures.some(({ text }) => text.includes("±"))) ? [MARGINS] : []),
  ];
  return [namedTable([...figures, by, where], rows, style), notes.flatMap((note) => prose(note, style)).map(style.dim)];
}

function rowsOf(report: TopReport, by: NonNullable<TopView["by"]>, style: Style): NamedRow[] {
  const { order, unit, total } = report;
  const figuresOf = (shares: Shares): Cell[] => [
    {
      text: order === "self" ? shareWithMargin(shares.self, shares.selfInterval, total) : amountIn(unit, shares.total),
      paint: style.bold,
    },
    { text: shareWithMargin(shares.total, shares.totalInterval, total, shares.totalRange) },
  ];
  if (by === "thread") {
    return (report.threads ?? []).map(({ pid, tid, comm, total: own }) => ({
      figures: [{ text: percent(own, total), paint: style.bold }, { text: amountIn(unit, own) }],
      name: comm,
      where: [pid, tid].filter((id) => id >= 0).join("/"),
    }));
  }
  if (by === "module") return report.modules.map((row) => ({ figures: figuresOf(row), name: row.module, where: "" }));
  if (by === "line") {
    return worthShowing(report, report.lines ?? []).map((row) => ({
      figures: figuresOf(row),
      name: row.file
        ? `${basename(row.file)}:${row.line ?? "?"}`
        : `no lines in ${moduleLabel(row.module) || "this code"}`,
      where: row.function,
    }));
  }
  return worthShowing(report, report.functions).map((row) => ({
    figures: figuresOf(row),
    name: row.function,
    suffix: suffixOf(row),
    where: moduleLabel(row.module),
  }));
}

/**
 * Waits pass through long chains of calls that all have the same total. Of each chain, only the innermost function in
 * each module says something, and the kernel's say no more than the system call does.
 */
function worthShowing<Row extends FunctionRow>({ order }: TopReport, rows: Row[]): Row[] {
  if (order === "self") return rows;
  const user = rows.filter(({ space }) => space === "user");
  const seen = new Set<string>();
  return (user.length > 0 ? user : rows).filter(
    ({ total, module }) => !seen.has(`${total} ${module}`) && seen.add(`${total} ${module}`),
  );
}

function treeLines({ total, unit }: TopReport, root: Relative, heading: string, style: Style): string[] {
  const rows: NamedRow[] = [];
  const add = (relative: Relative, prefix: string, indent: string): void => {
    const { added, total: weight, children } = relative;
    rows.push({
      figures: [{ text: percent(weight, total), paint: style.bold }, { text: amountIn(unit, weight) }],
      prefix,
      name: relative.function,
      suffix:
        suffixOf(relative) + (added === 0 ? "" : added === weight ? " [added]" : ` [${percent(added, weight)} added]`),
      where: moduleLabel(relative.module),
    });
    const shown = children.filter((child) => child.total >= LEAST_SHARE_IN_TREE * root.total);
    // A chain without forks stays in one column, as stacks are deep and the screen is narrow.
    if (shown.length === 1) add(shown[0], `${indent}${heading === "callers" ? "←" : "→"} `, indent);
    else
      for (const child of shown)
        add(
          child,
          `${indent}${child === shown.at(-1) ? "└─" : "├─"}`,
          `${indent}${child === shown.at(-1) ? "  " : "│ "}`,
        );
  };
  add(root, "", "");
  return [
    ...namedTable(["share", "amount", heading, "module"], rows, style),
    style.dim("Branches under 1% of the first row are left out."),
  ];
}
