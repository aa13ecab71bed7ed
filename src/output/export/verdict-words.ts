/** A comparison in words, for the terminal, Markdown, pictures and the page. */

import { type Change, type DiffReport, type DiffRow, hasChanged, type Overall } from "../../query/diff/report.ts";
import { exitInWords, hasCrashed } from "../../query/diff/sides.ts";
import { unitFromReport } from "../../query/subject.ts";
import type { Unit } from "../../query/weights.ts";
import { counted, grouped } from "../../util/text.ts";
import { amountOf, relative } from "./amounts.ts";

export interface Headline extends Overall {
  label: string;
  unit: Unit;
}

/** The figure that the verdict is about, and then the wall time if it is known. */
export function headlinesOf(report: DiffReport): Headline[] {
  const { cpu, wall, before, after, weight, event } = report;
  const first: Headline = cpu
    ? { ...cpu, label: "CPU time", unit: "nanoseconds" }
    : {
        ...report,
        before: before.total,
        after: after.total,
        label: weight === "period" ? event : weight,
        unit: unitFromReport(report.unit),
      };
  return wall ? [first, { ...wall, label: "wall time", unit: "nanoseconds" }] : [first];
}

function signed(percent: number, digits: number): string {
  return `${percent < 0 ? "" : "+"}${percent.toFixed(digits)}%`;
}

/** "+3.9% to +6.2%", or as amounts where there was nothing before. */
export function intervalInWords({ low, high, amountLow, amountHigh }: Change, unit: Unit): string {
  if (low === null || high === null)
    return [amountLow, amountHigh].map((amount) => signedAmount(amount, unit)).join(" to ");
  return [low, high].map((end) => signed(end, Math.abs(end) < 10 ? 1 : 0)).join(" to ");
}

export function signedAmount(amount: number, unit: Unit): string {
  return `${amount < 0 ? "-" : "+"}${amountOf(Math.abs(amount), unit)}`;
}

/** The answer, in a sentence or two. */
export function conclusionOf(report: DiffReport): string {
  const [{ label, verdict, smallestChange, moreRuns, ...figure }] = headlinesOf(report);
  const crashed = (["after", "before"] as const).filter((side) => hasCrashed(report[side].exit));
  const { exit } = report[crashed[0] ?? "after"];
  if (crashed.length === 1 && exit) {
    return `Undecided: the ${crashed[0] === "after" ? "later" : "earlier"} command ${exitInWords(exit)}, so the two did not do the same work.`;
  }
  if (verdict === "same") return `The same: any change in ${label} is under ${report.sameWithin.whole}%.`;
  if (verdict !== "undecided") {
    const size = figure.before * figure.after === 0 ? "" : ` by ${relative(figure.before, figure.after).slice(1)}`;
    return `${verdict === "slower" ? "Slower" : "Faster"}: ${label} ${verdict === "slower" ? "grew" : "fell"}${size}.`;
  }
  const least = smallestChange === null ? "" : ` of less than ${smallestChange.toFixed(smallestChange < 10 ? 1 : 0)}%`;
  if (report.runs === 1)
    return `Undecided: one run a side cannot show a change${least}. stackproof compare repeats the runs, and can.`;
  const cure =
    moreRuns === null
      ? "More runs are unlikely to settle it; a quieter machine may."
      : `About ${grouped(moreRuns)} more a side would settle it.`;
  return `Undecided: these ${report.runs} runs cannot show a change${least}. ${cure}`;
}

/** On a busy machine, more work means as much more waiting for a CPU, and that is no news. */
function keepsStep(waiting: Overall | null, cpu: Overall | null): boolean {
  if (!waiting || !cpu || !hasChanged(cpu.verdict)) return false;
  const inStep = (waiting.before * cpu.change.amount) / cpu.before;
  return waiting.change.amountLow <= inStep && inStep <= waiting.change.amountHigh;
}

/** The parts of a run that no function's figure shows, if they changed by enough to matter. */
export function unseenChanges({ waiting, wall, unsampled, cpu, sameWithin, weight }: DiffReport): string[] {
  const amountsOf = (part: Overall | null, whole: Overall | null): string | undefined =>
    part && whole && hasChanged(part.verdict) && 100 * Math.abs(part.change.amount) >= sameWithin.whole * whole.before
      ? `${amountOf(part.before, "nanoseconds")} → ${amountOf(part.after, "nanoseconds")}`
      : undefined;
  const [waits, uncovered] = [
    keepsStep(waiting, cpu) ? undefined : amountsOf(waiting, wall),
    amountsOf(unsampled, cpu),
  ];
  const cure = weight === "period" ? " stackproof compare --weight blocked shows where." : "";
  return [
    waits &&
      `${waiting?.verdict === "slower" ? "Time moved into waiting" : "The command waits less"}: ${waits}.${cure}`,
    uncovered && `CPU time that no sample covers changed: ${uncovered}. stackproof top on one run says what that is.`,
  ].filter((note) => note !== undefined);
}

/** Time off the CPU always passes through the same kernel functions. */
export function listedRows({ functions, order }: DiffReport): DiffRow[] {
  const own = functions.filter(({ space }) => space === "user");
  return order === "self" || own.length === 0 ? functions : own;
}

export interface ChangedRows {
  /** By the column that the report is in order of. */
  own: DiffRow[];
  callers: DiffRow[];
  /** The callers say more, as the functions' own changes are a small part of the whole. */
  callersFirst: boolean;
}

export function changedRows(report: DiffReport): ChangedRows {
  const rows = listedRows(report);
  const own = rows.filter(({ significant }) => significant);
  const sizeOf = ({ totalChange }: DiffRow): number => Math.abs(totalChange.amount);
  const callers =
    report.order === "self" ? rows.filter(({ explains }) => explains).sort((a, b) => sizeOf(b) - sizeOf(a)) : [];
  const largestOwn = own.slice(0, 3).reduce((sum, { change }) => sum + Math.abs(change.amount), 0);
  return {
    own,
    callers,
    callersFirst: callers.length > 0 && 2 * largestOwn < Math.abs(report.after.total - report.before.total),
  };
}

/** Counts what the tables list. */
export function functionsInWords(report: DiffReport): string {
  const { own, callers } = changedRows(report);
  const counts = (["slower", "faster"] as const).flatMap((verdict) => {
    const count = own.filter((row) => row.verdict === verdict).length;
    return count > 0 ? `${counted(count, "function")} got ${verdict}` : [];
  });
  if (counts.length > 0) return `${counts.join(", and ")}.`;
  if (callers.length > 0) return "The change is spread over many functions, under a few callers.";
  return report.significant && unseenChanges(report).length === 0
    ? "No one function stands out: the change is spread over many."
    : "No function is shown to have changed.";
}

export function methodInWords({ runs, noise: { percent, drift }, speedRange, sameWithin }: DiffReport): string {
  const same = `"same" is within ${sameWithin.whole}% of the whole, and ${sameWithin.function}% of the function.`;
  const speed = speedRange
    ? `The machine's speed varied by ${Math.ceil(speedRange)}% between runs, and times are given at its average. `
    : "";
  if (runs > 1)
    return `${speed}Intervals are at 95%, from how the runs vary; those of all the functions hold together. ${same}`;
  const common = drift === 1 ? "" : `, and for a function the ${relative(1, drift)} by which most moved`;
  return `One run a side cannot show how much runs vary, so intervals allow for sampling and an assumed ${percent}% (--noise)${common}. ${same}`;
}
