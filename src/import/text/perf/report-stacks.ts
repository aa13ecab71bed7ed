/** Turns the call graphs of `perf report` into weighted stacks. The report states neither their order nor their unit. */
import { remember } from "../../../util/memo.ts";
import { ELIDED, hexHalves, NO_TASK, type PrintedFrame, printedFrame, type TextSample } from "../printed.ts";
import type { Branch, ReportEntry, ReportSection } from "./report-lines.ts";

/** With no count of samples to go by, a hundredth of a percent stands for one. */
const ASSUMED_SAMPLES = 10_000;
/** Percentages are printed to two places. */
const ROUNDING = 0.005;
const HIDDEN = "[...]";
const INLINED = " (inlined)";
const ADDRESS = /^(?:0x([0-9a-f]{1,16})|(0{1,16}|[0-9a-f]{16}))$/;
const SOURCE = / (\S{1,256}:\d+)$/;
const OUTERMOST =
  /^(?:_start|__libc_start_\w+|main|start_thread|_*clone3?|ret_from_fork\w*|\w+_startup_64\w*|0x\w+|0)$/;

interface Path {
  names: string[];
  /** A percentage of the whole event. */
  share: number;
  /** The weight that a branch has beyond its printed branches: perf hides those under a threshold. */
  isRemainder: boolean;
}

export type ReportStack = Pick<TextSample, "line" | "task" | "period" | "count" | "frames">;

export class ReportStacks {
  private readonly frames = new Map<string, PrintedFrame>();
  /** Only entries name modules. A symbol that two modules have maps to undefined. */
  private readonly owners = new Map<string | undefined, ReportEntry | undefined>();
  private readonly entries: ReportEntry[];
  private readonly relative: boolean;
  private readonly percentPerUnit: number;

  constructor(private readonly section: ReportSection) {
    for (const entry of section.entries) {
      const clash = this.owners.has(entry.symbol) && this.owners.get(entry.symbol)?.module !== entry.module;
      this.owners.set(entry.symbol, clash ? undefined : entry);
    }
    this.entries = section.entries.filter((entry) => entry.self > 0 || !entry.hasChildrenColumn);
    this.relative = this.entries.some((entry) => exceeds(entry.branches, entry.total));
    this.percentPerUnit = this.findUnit();
  }

  *stacks(): Generator<ReportStack> {
    const { samples = ASSUMED_SAMPLES, totalPeriod } = this.section;
    const callersFirst = this.callersComeFirst();
    const period = this.section.samples && totalPeriod ? Math.max(1, Math.round(totalPeriod / samples)) : 1;
    for (const entry of this.entries) {
      const { line } = entry;
      const task = { ...NO_TASK, comm: entry.comm, tid: entry.tid ?? -1 };
      const whole = entry.samples ?? Math.max(1, Math.round((entry.self * samples) / 100));
      let [share, given] = [0, 0];
      // Rounding the running total keeps the entry's count exact.
      for (const path of this.ownPaths(entry, callersFirst)) {
        share += path.share;
        const count = Math.min(whole, entry.self > 0 ? Math.round((whole * share) / entry.self) : whole) - given;
        if (count > 0) yield { line, task, period, count, frames: this.stack(entry, path, callersFirst) };
        given += Math.max(0, count);
      }
      const frames = entry.symbol === undefined ? [ELIDED] : [this.frame(entry.symbol, entry), ELIDED];
      if (given < whole) yield { line, task, period, count: whole - given, frames };
    }
  }

  /** Under --children a graph also holds the samples of the entry's callees, which their own entries count. */
  private *ownPaths(entry: ReportEntry, callersFirst: boolean): Generator<Path> {
    for (const path of this.paths(entry.branches, entry.total, [])) {
      if (entry.self === entry.total) yield path;
      else if (!callersFirst) yield { ...path, share: (path.share * entry.self) / entry.total };
      else if (isAt(entry, path.names.toReversed())) yield path;
    }
  }

  private *paths(branches: Branch[], parentShare: number, prefix: string[]): Generator<Path> {
    let left = parentShare;
    for (const branch of branches) {
      const share = this.share(branch, parentShare);
      const names = prefix.concat(branch.names);
      left -= share;
      if (branch.branches.length > 0) yield* this.paths(branch.branches, share, names);
      else yield { names, share, isRemainder: false };
    }
    if (prefix.length > 0 && left > ROUNDING * (branches.length + 1))
      yield { names: prefix, share: left, isRemainder: true };
  }

  private share({ value, isPercentage }: Branch, parentShare: number): number {
    if (value === undefined) return parentShare;
    if (!isPercentage) return value * this.percentPerUnit;
    return this.relative ? (parentShare * value) / 100 : value;
  }

  /** Branches may be labelled with counts of samples or with periods: the heaviest entry shows which. */
  private findUnit(): number {
    const labelled = (branches: Branch[]): Branch[] =>
      branches.length === 1 && branches[0].value === undefined ? branches[0].branches : branches;
    const entry = this.entries.find(({ branches }) => labelled(branches).length > 0);
    const seen = entry?.total ? (100 * sum(labelled(entry.branches))) / entry.total : 1;
    const stated = [this.section.samples, this.section.totalPeriod].find((total) => total && total >= seen * 0.99);
    return 100 / (stated && stated < seen * 10 ? stated : seen || 1);
  }

  private callersComeFirst(): boolean {
    let votes = 0;
    for (const entry of this.entries) {
      for (const { names, share, isRemainder } of this.paths(entry.branches, entry.total, [])) {
        if (isRemainder || names.length === 0) continue;
        const outermost = Number(OUTERMOST.test(names[0])) - Number(OUTERMOST.test(names[names.length - 1]));
        const startsAtEntry = entry.self === entry.total && isAt(entry, names);
        const sampled = Number(isAt(entry, names.toReversed()) && !isAt(entry, names)) - Number(startsAtEntry);
        votes += (share + ROUNDING) * (2 * sampled + outermost);
      }
    }
    return votes === 0 ? this.entries.some((entry) => entry.hasChildrenColumn) : votes > 0;
  }

  private stack(entry: ReportEntry, { names, isRemainder }: Path, callersFirst: boolean): PrintedFrame[] {
    const printed = isRemainder && !(callersFirst && isAt(entry, names.toReversed())) ? [...names, HIDDEN] : names;
    const leafFirst = callersFirst ? printed.toReversed() : printed;
    // Sorted by symbol, perf leaves out the frame that the entry itself names.
    const complete = entry.symbol === undefined || isAt(entry, leafFirst) ? leafFirst : [entry.symbol, ...leafFirst];
    return complete.map((name, at) => this.frame(name, at === 0 && name === entry.symbol ? entry : undefined));
  }

  private frame(text: string, entry: ReportEntry | undefined): PrintedFrame {
    if (text === HIDDEN || text === "...") return ELIDED;
    return remember(this.frames, entry ? `${entry.module}\n${text}` : text, () => {
      const address = ADDRESS.exec(text);
      if (address) return printedFrame(hexHalves(address[1] ?? address[2]));
      const { symbol, source, inlined } = parseName(text);
      const owner = entry ?? this.owners.get(symbol);
      return printedFrame({ symbol, source, inlined, module: owner?.module, kernel: owner?.kernel });
    });
  }
}

function parseName(text: string): { symbol: string; source: string | undefined; inlined: boolean } {
  const inlined = text.endsWith(INLINED);
  const name = inlined ? text.slice(0, -INLINED.length) : text;
  const source = SOURCE.exec(name.slice(-300));
  return { symbol: source ? name.slice(0, -source[0].length) : name, source: source?.[1], inlined };
}

/** Whether these names start in the entry's own function, after any that are inlined into it. */
function isAt(entry: ReportEntry, names: string[]): boolean {
  // An entry with no symbol shows a file offset, and its graph the run-time address.
  if (ADDRESS.test(entry.symbol ?? "")) return ADDRESS.test(names[0] ?? "");
  for (const name of names) {
    const { symbol, inlined } = parseName(name);
    if (symbol === entry.symbol) return true;
    // perf takes a function that has an alias for one inlined into its caller, so the entry's name may never come.
    if (!inlined) return name !== names[0];
  }
  return false;
}

function sum(branches: Branch[]): number {
  return branches.reduce((total, branch) => total + (branch.value ?? 0), 0);
}

/** `-g fractal` gives percentages of the parent, which shows where they add up to more than the parent has. */
function exceeds(branches: Branch[], parent: number): boolean {
  if (branches.some((branch) => branch.isPercentage) && sum(branches) > parent + 2 * ROUNDING * (branches.length + 1)) {
    return true;
  }
  return branches.some((branch) => exceeds(branch.branches, branch.value ?? parent));
}
