import { basename } from "node:path";
import { isNotable, notableParts, unsampledTotal, wholeOf } from "../../query/accounting.ts";
import type { FunctionRow, Shares, TopQuestion, TopReport } from "../../query/top.ts";
import { unsampledName } from "../../query/unsampled.ts";
import { counted, grouped, percent } from "../../util/text.ts";
import { shareWordsFor } from "../export/shares.ts";
import { amountIn, moduleLabel, type NamedRow, namedTable, prose, suffixOf } from "./figures.ts";
import type { Cell } from "./layout.ts";
import { joinBlocks } from "./layout.ts";
import { processBlocks } from "./processes.ts";
import type { Style } from "./style.ts";
import { treeLines } from "./tree.ts";
import { statesIn, type WaitView, waitBlocks, wallSplit } from "./waits.ts";

const MODULES_IN_SPLIT = 4;
const LEAST_SHARE_IN_SPLIT = 0.01;
const RANGES = "Ranges allow for stacks that lack callers; `stackproof check` says why.";
const UNSAMPLED_RANGES = "Ranges allow for the time that has no sample.";
const MARGINS = "± is the 95% margin of sampling, in points; a longer run narrows it.";

export interface TopView extends WaitView {
  by?: TopQuestion["by"];
  depth?: number;
  /** How many rows to show. */
  limit: number;
}

export function renderTop(report: TopReport, view: TopView, style: Style): string {
  const { file, total, callers, callees } = report;
  const name = file === "-" ? "standard input" : file;
  if (total === 0 && !report.threads?.some(({ life }) => life))
    return joinBlocks([
      prose(`${name}: there is nothing to count in ${counted(report.samples, "sample")}.`, style),
      unsampledNotes(report, style),
    ]);
  const shape = { ...view, whole: wholeOf(report), unit: report.unit };
  const trees = [
    callers && treeLines(callers, "callers", shape, style),
    callees && treeLines(callees, "callees", shape, style),
  ];
  const body = trees.some(Boolean) ? trees.map((lines) => lines ?? []) : tableBlocks(report, view, style);
  return joinBlocks([
    [...prose(`${name}: ${summaryOf(report)}`, style), ...splitLines(report, style), ...trustLines(report)],
    ...body,
    unsampledNotes(report, style),
  ]);
}

/** The same without the file's name, for under a report that has given it. */
export function renderTopBriefly(report: TopReport, view: TopView, style: Style): string {
  const [rows, ...rest] = tableBlocks(report, view, style).filter((block) => block.length > 0);
  return joinBlocks([
    [...prose(summaryOf(report), style).map(style.bold), ...splitLines(report, style), ...(rows ?? [])],
    ...(view.by === "wait" ? rest : []),
    unsampledNotes(report, style),
  ]);
}

function summaryOf(report: TopReport): string {
  const { unit, total, samples, event, weight, offCpu } = report;
  const what =
    weight === "wall"
      ? "of wall time, over all threads"
      : weight === "runnable"
        ? "waiting for a CPU"
        : offCpu
          ? "blocked"
          : `of ${event}`;
  // Samples off the CPU are no count of waits: they mix sleeps with preemptions, or are a tracer's microseconds.
  const count = unit === "samples" || offCpu ? "" : ` in ${counted(samples, "sample")}`;
  if (shownUnsampled(report).length === 0) return `${amountIn(unit, wholeOf(report))} ${what}${count}`;
  const about = report.measured === null ? "about " : "";
  return `${about}${amountIn(unit, wholeOf(report))} ${what}, of which ${amountIn(unit, total)}${count || " were taken"}`;
}

const shownUnsampled = ({ unsampled, total, samples }: TopReport) => notableParts(unsampled, total, samples);

/** The largest part is explained, and any other that matters by itself. */
function unsampledNotes(report: TopReport, style: Style): string[] {
  return shownUnsampled(report)
    .filter((part, index) => index === 0 || isNotable([part], report.total, report.samples))
    .flatMap((part) => prose(`${unsampledName(part)} ${part.title}. ${part.cure}.`, style));
}

function trustLines(report: TopReport): string[] {
  const { trusted, total, repaired } = report;
  const ofWhat = shownUnsampled(report).length > 0 ? " of what was sampled" : "";
  return [
    `${percent(trusted, total)}${ofWhat} is on whole or plausible stacks, ${repaired ? "after repair" : "as recorded"}`,
  ];
}

function spacesOf(report: TopReport): string {
  const { spaces, unsampled, omitsKernel } = report;
  const whole = wholeOf(report);
  const inKernel = unsampledTotal(unsampled.filter(({ reason }) => reason === "kernel" || reason === "exit"));
  const rest = whole - report.total - inKernel;
  const isKnown = !omitsKernel || report.measured !== null || inKernel > 0;
  const kernel = `kernel ${isKnown ? percent(spaces.kernel + inKernel, whole) : "not sampled"}`;
  const others = rest >= LEAST_SHARE_IN_SPLIT * whole ? `, unknown ${percent(rest, whole)}` : "";
  return `user ${percent(spaces.user, whole)}, ${kernel}${others}`;
}

function splitLines(report: TopReport, style: Style): string[] {
  const { modules, offCpu, waits, weight } = report;
  const total = wholeOf(report);
  const largest = modules
    .slice(0, MODULES_IN_SPLIT)
    .filter(({ self, module }) => self >= LEAST_SHARE_IN_SPLIT * total && module !== "[kernel.kallsyms]");
  const parts = largest.map(({ module, self }) => `${moduleLabel(module) || "unknown"} ${percent(self, total)}`);
  const split = `${spacesOf(report)}${parts.length ? `; ${parts.join(", ")}` : ""}`;
  if (weight === "wall" && waits) return prose(wallSplit(waits), style);
  const others = (["blocked", "runnable"] as const).flatMap((kind) => {
    const time = waits?.[kind];
    if (time === undefined || kind === weight || (kind === "blocked" && offCpu && weight !== "runnable")) return [];
    return `${amountIn("ns", time)} ${kind === "blocked" ? "asleep" : "waiting for a CPU"} (--weight ${kind})`;
  });
  return [
    ...(!offCpu ? prose(split, style) : []),
    ...(others.length ? prose(`not counted: ${others.join(", ")}`, style) : []),
  ];
}

function tableBlocks(report: TopReport, view: TopView, style: Style): string[][] {
  const { by = "function", limit } = view;
  if (by === "process") return processBlocks(report, wholeOf(report), limit, style);
  if (by === "wait") return waitBlocks(report.waitSites ?? [], view, style);
  const all = rowsOf(report, by, style);
  const rows = withUnsampled(
    all.slice(0, limit).map((row) => row()),
    report,
    by,
    style,
  );
  const figures =
    by === "thread"
      ? ["share", "amount", ...statesIn(report.threads).map(([, heading]) => heading)]
      : !report.offCpu
        ? ["self", "total"]
        : ["time", "total"];
  const where = { function: "module", module: "", line: "function", thread: "pid/tid" }[by];
  const notes = [
    ...(limit < all.length ? [`${grouped(all.length - limit)} more with --limit.`] : []),
    ...(rows.some(({ figures }) => figures[0].text.includes("–")) ? [UNSAMPLED_RANGES] : []),
    ...(rows.some(({ figures }) => figures[1].text.includes("–")) && hasDoubtfulTotals(report) ? [RANGES] : []),
    ...(rows.some(({ figures }) => figures.some(({ text }) => text.includes("±"))) ? [MARGINS] : []),
  ];
  return [namedTable([...figures, by, where], rows, style), notes.flatMap((note) => prose(note, style)).map(style.dim)];
}

function hasDoubtfulTotals({ functions }: TopReport): boolean {
  return functions.some(({ totalRange: [least, most] }) => least < most);
}

/** They are shown whatever the limit, below the rows that have samples. */
function withUnsampled(rows: NamedRow[], report: TopReport, by: TopView["by"], style: Style): NamedRow[] {
  const unsampled = shownUnsampled(report).map((part) => {
    const share = `${Math.max(Math.round((100 * part.total) / wholeOf(report)), 1)}%`;
    const second = by === "thread" ? amountIn(report.unit, part.total) : share;
    const states = by === "thread" ? statesIn(report.threads).map(() => ({ text: "" })) : [];
    return {
      figures: [{ text: share, paint: style.yellow }, { text: second }, ...states],
      name: unsampledName(part),
      where: "",
    };
  });
  return [...rows, ...unsampled];
}

/** Of thousands, only those that are shown get worded. */
function rowsOf(report: TopReport, by: NonNullable<TopView["by"]>, style: Style): (() => NamedRow)[] {
  const { offCpu, unit } = report;
  const total = wholeOf(report);
  const share = shareWordsFor(report);
  const figuresOf = (shares: Shares): Cell[] => [
    {
      text: !offCpu ? share(shares.self, shares.selfInterval) : amountIn(unit, shares.total),
      paint: style.bold,
    },
    { text: share(shares.total, shares.totalInterval, shares.totalRange) },
  ];
  if (by === "thread") {
    const states = statesIn(report.threads);
    return (report.threads ?? []).map(({ pid, tid, comm, total: own, ...times }) => () => ({
      figures: [
        { text: percent(own, total), paint: style.bold },
        { text: amountIn(unit, own) },
        ...states.map(([state]) => ({ text: amountIn("ns", times[state] ?? 0) })),
      ],
      name: comm,
      where: [pid, tid].filter((id) => id >= 0).join("/"),
    }));
  }
  if (by === "module")
    return report.modules.map((row) => () => ({ figures: figuresOf(row), name: row.module, where: "" }));
  if (by === "line") {
    return worthShowing(report, report.lines ?? []).map((row) => () => ({
      figures: figuresOf(row),
      name: row.file
        ? `${basename(row.file)}:${row.line ?? "?"}`
        : `no lines in ${moduleLabel(row.module) || "this code"}`,
      where: row.function,
    }));
  }
  return worthShowing(report, report.functions).map((row) => () => ({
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
function worthShowing<Row extends FunctionRow>({ offCpu }: TopReport, rows: Row[]): Row[] {
  if (!offCpu) return rows;
  const user = rows.filter(({ space }) => space === "user");
  const seen = new Set<string>();
  return (user.length > 0 ? user : rows).filter(
    ({ total, module }) => !seen.has(`${total} ${module}`) && seen.add(`${total} ${module}`),
  );
}
