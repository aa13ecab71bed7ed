/** What is hot. The types are the shape of `top --json`: fields may be added; none may change its meaning or go. */

import { acrossThreads } from "../profile/merged-traces.ts";
import type { Profile } from "../profile/profile.ts";
import { InputError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import { type FunctionNames, functionNames } from "./function-names.ts";
import { type Interval, intervalAround, type Sampled, samplingInterval } from "./intervals.ts";
import { type ProcessRow, processRows } from "./processes.ts";
import { type Relative, relativesOf } from "./relatives.ts";
import { type CountingOptions, type ReportUnit, Subject } from "./subject.ts";
import { byFunction, byLine, byModule, type Sums } from "./sums.ts";
import { type ThreadRow, threadRows, type WaitTotals, waitTotals } from "./thread-times.ts";
import type { Unsampled } from "./unsampled.ts";
import { type WaitSite, waitSites, wakerWarnings } from "./wait-sites.ts";
import { needsWaits, type Weight } from "./weights.ts";

export const GROUPINGS = ["function", "module", "line", "thread", "process", "wait"] as const;

export interface TopQuestion extends CountingOptions {
  /** `line` adds `lines`, `thread` adds `threads`, `process` adds `processes`, and `wait` adds `waitSites` and counts blocked time by default. */
  by?: (typeof GROUPINGS)[number];
  /** A function's name, or a part that no other has. */
  callers?: string;
  callees?: string;
  /** The most levels in those trees. */
  depth?: number;
  /** The default is `self`, or `total` for time off the CPU. */
  sort?: TopReport["order"];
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
  /** What the rows are in order of: `self`, or `total` for time off the CPU, unless `sort` says otherwise. */
  order: "self" | "total";
  /** The weight is or includes time off the CPU, where self time is all the scheduler's. */
  offCpu: boolean;
  spaces: { user: number; kernel: number };
  /** The event takes no samples in the kernel. */
  omitsKernel: boolean;
  /** In nanoseconds, if the input times them: how long its threads slept, and how long they waited for a CPU. */
  waits?: WaitTotals;
  warnings: string[];
  functions: FunctionRow[];
  modules: (Shares & { module: string })[];
  lines?: (FunctionRow & { file: string | null; line: number | null })[];
  threads?: ThreadRow[];
  processes?: ProcessRow[];
  waitSites?: WaitSite[];
  callers?: Relative;
  callees?: Relative;
}

export function top(profile: Profile, question: TopQuestion): TopReport {
  const { by, callers, callees } = question;
  const weight = by === "wait" && !needsWaits(question.weight ?? "period") ? "blocked" : question.weight;
  const tellsThreadsApart = by === "thread" || by === "process" || by === "wait";
  const subject = new Subject(
    tellsThreadsApart ? profile : acrossThreads(profile),
    { ...question, weight },
    by === "line",
  );
  const { stacks } = subject;
  const order = question.sort ?? (subject.isOffCpu ? "total" : "self");
  if (order !== "self" && order !== "total")
    throw new InputError(printable(`rows cannot be sorted by ${order}: choose self or total`));
  const ranked = (table: Map<unknown, Sums>): Sums[] =>
    [...table.values()]
      .filter(({ total }) => total > 0)
      .sort((a, b) => b[order] - a[order] || b.total - a.total || b.depth - a.depth);
  const [modules, named, lines] = subject.sumBy(byModule, byFunction, ...(by === "line" ? [byLine] : []));
  const selfIn = (space: FunctionRow["space"]): number => stacks.selfWhere((place) => place.space === space);
  const { whole } = subject;
  const namesOf = functionNames(stacks);
  const functionRow = (sums: Sums): FunctionRow => ({ ...namesOf(sums.place), ...sharesOf(sums, whole) });
  const waits = waitTotals(profile);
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
    offCpu: subject.isOffCpu,
    spaces: { user: selfIn("user"), kernel: selfIn("kernel") },
    omitsKernel: subject.event?.omitsKernel ?? false,
    ...(waits && { waits }),
    warnings: [...subject.warnings, ...(by === "wait" ? wakerWarnings(profile) : [])],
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
    ...(by === "process" && { processes: processRows(stacks) }),
    ...(by === "wait" && { waitSites: waitSites(profile, { ...question, weight }) }),
    ...(callers !== undefined && { callers: relativesOf(stacks, callers, "callers", question) }),
    ...(callees !== undefined && { callees: relativesOf(stacks, callees, "callees", question) }),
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
