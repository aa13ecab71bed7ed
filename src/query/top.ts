/** What is hot. The types are the shape of `top --json`: fields may be added; none may change its meaning or go. */

import type { Profile } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import type { CountedStacks } from "./counted-stacks.ts";
import { type FunctionNames, functionNames } from "./function-names.ts";
import { type Interval, intervalAround, type Sampled, samplingInterval } from "./intervals.ts";
import { type Relative, relativesOf } from "./relatives.ts";
import { threadKey, threadName } from "./shown-frames.ts";
import { type CountingOptions, type ReportUnit, Subject } from "./subject.ts";
import { byFunction, byLine, byModule, type Sums } from "./sums.ts";
import type { Unsampled } from "./unsampled.ts";
import { amountsOf, sampledEvents, timesWaits, type Weight } from "./weights.ts";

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
  /** Where the true weights lie at 95%, given sampling and those stacks. */
  selfInterval: Interval;
  totalInterval: Interval;
}

export interface FunctionRow extends FunctionNames, Shares {}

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
  /** The CPU time that the kernel counted, in nanoseconds: `total` and all of `unsampled`. Null if the input cannot say. */
  measured: number | null;
  /** What no sample covers. Shares are of `total` and these together. */
  unsampled: Unsampled[];
  repaired: boolean;
  /** The weight of the whole and plausible stacks. */
  trusted: number;
  /** Rows are in order of `self`, or of `total` for time off the CPU. */
  order: "self" | "total";
  spaces: { user: number; kernel: number };
  /** The event takes no samples in the kernel. */
  omitsKernel: boolean;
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

export function top(profile: Profile, question: TopQuestion): TopReport {
  const { by, callers, callees } = question;
  const subject = new Subject(profile, question, by === "line");
  const { stacks } = subject;
  const order = subject.isOffCpu ? "total" : "self";
  const ranked = (table: Map<unknown, Sums>): Sums[] =>
    [...table.values()]
      .filter(({ total }) => total > 0)
      .sort((a, b) => b[order] - a[order] || b.total - a.total || b.depth - a.depth);
  const [modules, named, lines] = subject.sumBy(byModule, byFunction, ...(by === "line" ? [byLine] : []));
  const selfIn = (space: FunctionRow["space"]): number => stacks.selfWhere((place) => place.space === space);
  const { whole } = subject;
  const namesOf = functionNames(stacks);
  const functionRow = (sums: Sums): FunctionRow => ({ ...namesOf(sums.place), ...sharesOf(sums, whole) });
  const waits = waitsOf(profile);
  return {
    schemaVersion: 1,
    file: subject.file,
    event: subject.event?.name ?? null,
    weight: subject.weight,
    unit: subject.unit,
    total: subject.total,
    samples: stacks.samples,
    measured: subject.accounting.measured,
    unsampled: subject.accounting.unsampled,
    repaired: subject.repair,
    trusted: subject.trusted,
    order,
    spaces: { user: selfIn("user"), kernel: selfIn("kernel") },
    omitsKernel: subject.event?.omitsKernel ?? false,
    ...(waits && { waits }),
    warnings: subject.warnings,
    functions: ranked(named).map(functionRow),
    modules: ranked(modules).map((sums) => ({ module: byModule(sums.place), ...sharesOf(sums, whole) })),
    ...(by === "line" && {
      lines: ranked(lines).map((sums) => ({
        file: sums.place.file ?? null,
        line: sums.place.line ?? null,
        ...functionRow(sums),
      })),
    }),
    ...(by === "thread" && { threads: threadRows(stacks) }),
    ...(callers !== undefined && { callers: relativesOf(stacks, callers, "callers") }),
    ...(callees !== undefined && { callees: relativesOf(stacks, callees, "callees") }),
  };
}

export function sharesOf({ self, total, least, most, selfVariance, totalVariance }: Sums, whole: Sampled): Shares {
  return {
    self,
    total,
    totalRange: [least, most],
    selfInterval: samplingInterval({ weight: self, variance: selfVariance }, whole),
    totalInterval: intervalAround(least, most, { weight: total, variance: totalVariance }, whole),
  };
}

function threadRows({ profile, traces, weightOf }: CountedStacks): TopReport["threads"] {
  const { thread } = profile.traces;
  const totals = new Map<number, number>();
  for (const trace of traces) totals.set(thread[trace], (totals.get(thread[trace]) ?? 0) + weightOf[trace]);
  const rows = new Map<string, NonNullable<TopReport["threads"]>[number]>();
  for (const [id, total] of totals) {
    const own = profile.threads[id];
    remember(rows, threadKey(own), () => ({ pid: own.pid, tid: own.tid, comm: threadName(own), total: 0 })).total +=
      total;
  }
  return [...rows.values()].sort((a, b) => b.total - a.total);
}

function waitsOf(profile: Profile): TopReport["waits"] {
  const { traces, events } = profile;
  if (!events.some((event) => timesWaits(event, "blocked"))) return undefined;
  const event = sampledEvents(profile).find((index) => timesWaits(events[index], "blocked"));
  if (event === undefined) return undefined;
  const sumOf = (weight: Weight): number =>
    amountsOf(traces, weight).reduce((sum, amount, trace) => sum + (traces.event[trace] === event ? amount : 0), 0);
  return { blocked: sumOf("blocked"), ...(timesWaits(events[event], "runnable") && { runnable: sumOf("runnable") }) };
}
