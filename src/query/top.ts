/** What is hot. The types are the shape of `top --json`: fields may be added; none may change its meaning or go. */

import type { Capture } from "../import/capture/capture.ts";
import type { Results } from "../judge/results.ts";
import { threadName } from "../judge/sample-groups.ts";
import { sampledEvents, timesWaits, type Weight, weigher } from "../judge/weights.ts";
import { type Relative, relativesOf } from "./relatives.ts";
import { type CountingOptions, type ReportUnit, Subject } from "./subject.ts";
import { byFunction, byLine, byModule, type Sums } from "./sums.ts";

export const GROUPINGS = ["function", "module", "line", "thread"] as const;

export interface TopQuestion extends CountingOptions {
  /** `line` adds `lines`, and `thread` adds `threads`. */
  by?: (typeof GROUPINGS)[number];
  /** A function's name, or a part that no other has. */
  callers?: string;
  callees?: string;
}

export interface Shares {
  /** The weight of the stacks that end here, and of those that pass through. */
  self: number;
  total: number;
  /** Where the true total lies, given the stacks that are incomplete or guessed. */
  totalRange: [least: number, most: number];
}

export interface FunctionRow extends Shares {
  function: string;
  module: string;
  space: "user" | "kernel";
}

export interface TopReport {
  schemaVersion: 1;
  file: string;
  /** Null if there are no samples. */
  event: string | null;
  weight: Weight;
  /** Of `total` and of every other weight. */
  unit: ReportUnit;
  total: number;
  samples: number;
  repaired: boolean;
  /** The weight of the whole and plausible stacks. */
  trusted: number;
  /** Rows are in order of `self`, or of `total` for time off the CPU. */
  order: "self" | "total";
  spaces: { user: number; kernel: number };
  /** In nanoseconds, if the input times them: how long its threads slept, and how long they waited for a CPU. */
  waits?: { blocked: number; runnable?: number };
  warnings: string[];
  functions: FunctionRow[];
  modules: (Shares & { module: string })[];
  lines?: (FunctionRow & { file: string | null; line: number | null })[];
  threads?: { pid: number; tid: number; comm: string; total: number }[];
  callers?: Relative;
  callees?: Relative;
}

export function top(results: Results, question: TopQuestion): TopReport {
  const { by, callers, callees } = question;
  const subject = new Subject(results, question, by === "line" ? "line" : undefined);
  const { functions } = subject;
  const order = subject.isOffCpu ? "total" : "self";
  const ranked = (table: Map<string, Sums>): Sums[] =>
    [...table.values()]
      .filter(({ total }) => total > 0)
      .sort((a, b) => b[order] - a[order] || b.total - a.total || b.depth - a.depth);
  const [modules, named, lines] = subject.sumBy(byModule, byFunction, ...(by === "line" ? [byLine] : []));
  const selfIn = (space: FunctionRow["space"]): number => functions.selfOf((place) => place.space === space);
  const waits = waitsOf(results.capture);
  return {
    schemaVersion: 1,
    file: subject.file,
    event: subject.event?.name ?? null,
    weight: subject.weight,
    unit: subject.unit,
    total: subject.total,
    samples: functions.samples,
    repaired: subject.repair,
    trusted: subject.trusted,
    order,
    spaces: { user: selfIn("user"), kernel: selfIn("kernel") },
    ...(waits && { waits }),
    warnings: subject.warnings,
    functions: ranked(named).map(functionRow),
    modules: ranked(modules).map((sums) => ({ module: sums.place.module, ...sharesOf(sums) })),
    ...(by === "line" && {
      lines: ranked(lines).map((sums) => ({
        file: sums.place.file ?? null,
        line: sums.place.line ?? null,
        ...functionRow(sums),
      })),
    }),
    ...(by === "thread" && {
      threads: [...functions.threads]
        .map(([task, total]) => ({ pid: task.pid, tid: task.tid, comm: threadName(task), total }))
        .sort((a, b) => b.total - a.total),
    }),
    ...(callers !== undefined && { callers: relativesOf(functions, callers, "callers") }),
    ...(callees !== undefined && { callees: relativesOf(functions, callees, "callees") }),
  };
}

export function sharesOf({ self, total, least, most }: Sums): Shares {
  return { self, total, totalRange: [least, most] };
}

function functionRow(sums: Sums): FunctionRow {
  const { function: name, module, space } = sums.place;
  return { function: name, module, space, ...sharesOf(sums) };
}

function waitsOf(capture: Capture): TopReport["waits"] {
  const event = sampledEvents(capture).find((event) => timesWaits(capture, event, "blocked"));
  if (event === undefined) return undefined;
  const sumOf = (weight: Weight): number => {
    const weightOf = weigher(capture, weight);
    let sum = 0;
    capture.log.visit((row) => {
      if (capture.traces.event(row.trace) === event) sum += weightOf(row);
    });
    return sum;
  };
  return { blocked: sumOf("blocked"), ...(timesWaits(capture, event, "runnable") && { runnable: sumOf("runnable") }) };
}
