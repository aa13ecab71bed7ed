import type { Style } from "../../output/terminal/style.ts";
import type { Report } from "../../query/check-report.ts";
import { isUnnamed } from "../../query/counted-stacks.ts";
import type { TopReport } from "../../query/top.ts";
import { percent, printable, shellCommand } from "../../util/text.ts";
import { abnormalExit } from "../process.ts";
import type { Proposal } from "./plan.ts";
import type { Ending } from "./recording.ts";

/** Less than this share of the samples changes no conclusion. */
const TRIFLING = 0.01;

/** The command line, then its reasons as comments, so that all of it can be pasted into a shell. */
export function renderProposal({ plan, choices, notes }: Proposal, style: Style): string {
  const labels = choices.map(({ words }) => words.join(" "));
  const width = Math.max(0, ...labels.map((label) => label.length));
  const reasons = choices.map(({ reason }, index) => `${labels[index].padEnd(width)}  ${reason}`);
  const comments = [...reasons, ...notes.map((note) => `note: ${note}`)].map((text) =>
    style.dim(`#   ${printable(text)}`),
  );
  return `${[style.bold(`${plan}`), ...comments].join("\n")}\n`;
}

/** What happened during the run that the reader must know. */
export function remarksOn(ending: Ending, keptSamples: number): string[] {
  const share = percent(ending.thinnedSamples, ending.thinnedSamples + keptSamples);
  const thinning = `unwinding could not keep up, so the rate was lowered for a while: ${share} of the samples were left out, and the others carry their periods`;
  const crowding =
    "busy threads far outnumbered the CPUs, so the rate was lowered for a while, and those samples carry longer periods. As root it stays the same";
  const flooding =
    "threads switched so often that sampling slowed them, so the rate was lowered for a while, and those samples carry longer periods. -F keeps it fixed";
  return [
    abnormalExit(ending),
    ending.wasCrowded && crowding,
    ending.wasFlooded && flooding,
    ending.thinnedSamples > 0 && thinning,
  ].filter((remark) => typeof remark === "string");
}

export function hasTrouble({ samples, verdicts, findings, measured }: Report): boolean {
  const doubtful = verdicts.broken + verdicts.unknown;
  // Where the kernel's time was measured, the table of functions has given it already, with its cure.
  const untold = findings.filter(({ cause }) => cause !== "kernel-not-sampled" || measured === null);
  return doubtful >= TRIFLING * samples || untold.some((finding) => finding.share >= TRIFLING || finding.samples === 0);
}

/** A stripped interpreter is no trouble while its frames are hidden. */
export function withoutHiddenFindings(report: Report, { functions, total }: TopReport): Report {
  const nameless = functions.reduce((sum, row) => sum + (row.space === "user" && isUnnamed(row) ? row.self : 0), 0);
  if (nameless >= TRIFLING * total) return report;
  return { ...report, findings: report.findings.filter(({ cause }) => cause !== "no-symbols") };
}

export function renderAllWell({ file, samples, verdicts }: Report, style: Style, hideRuntime = false): string {
  const more = shellCommand([
    "stackproof",
    "top",
    ...(hideRuntime ? ["--hide-runtime"] : []),
    ...(file === "perf.data" ? [] : [file]),
  ]);
  const plausible = verdicts.plausible > 0 ? `, ${percent(verdicts.plausible, samples)} plausible` : "";
  const stacks = `${percent(verdicts.whole, samples)} of the stacks are whole${plausible}`;
  return `Wrote ${style.bold(printable(file))}: ${stacks}. For more: ${style.cyan(printable(more))}\n`;
}
