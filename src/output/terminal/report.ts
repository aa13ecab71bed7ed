import type { Verdict } from "../../profile/verdicts.ts";
import { type Finding, isAllWell, type Report, STACK_KINDS } from "../../query/check-report.ts";
import { counted, grouped, percent, printable } from "../../util/text.ts";
import { joinBlocks, shortModule, shortName, table } from "./layout.ts";
import { type Style, wrap } from "./style.ts";

const BAR_WIDTH = 40;
const FINDINGS_IN_FULL = 3;
/** Causes that are rarer, in every event or beside the top one, get one line. */
const SHARE_WORTH_DETAIL = 0.01;
const SHARE_OF_TOP_CAUSE = 0.05;
const CULPRITS_SHOWN = 3;
const SHIFTS_SHOWN = 3;
const GUTTER = 10;
const HAS_OWN_CURE = ["jit-unmapped", "no-symbols", "no-kernel-symbols"];

const WITHOUT_KERNEL =
  "These stacks are sound, but time in the kernel was neither sampled nor measured. `stackproof record` measures it.";
const FINDING_OF: Record<string, string> = { lost: "lost-samples", kernel: "kernel-not-sampled" };

/** It is about samples that were never taken. */
const isUncounted = ({ samples }: Finding): boolean => samples === 0;

export function paintFor(verdict: Verdict, style: Style): (text: string) => string {
  return { whole: style.green, plausible: style.cyan, broken: style.red, unknown: style.yellow }[verdict];
}

/** One screen, or with `verbose` every finding in full. */
export function renderReport(report: Report, style: Style, verbose = false): string {
  const { findings, samples } = report;
  const least = Math.max(SHARE_WORTH_DETAIL, (findings[0]?.share ?? 0) * SHARE_OF_TOP_CAUSE);
  const common = findings.filter((finding) => finding.share >= least || isUncounted(finding));
  const errors = common.filter(({ severity }) => severity === "error");
  // By-products of an error, such as its junk frames, have the same cure and get one line.
  const worthDetail = common.filter(
    ({ severity, cause }) => severity === "error" || !errors.length || HAS_OWN_CURE.includes(cause),
  );
  const inFull = verbose ? findings : worthDetail.slice(0, FINDINGS_IN_FULL);
  const blocks = [
    [heading(report, style)],
    samples > 0 ? verdictLines(report, style) : [],
    ...inFull.map((finding) => findingLines(finding, samples, style, verbose)),
    briefLines(
      findings.filter((finding) => !inFull.includes(finding)),
      samples,
      style,
    ),
    repairLines(report, style),
    ...report.unsampled.map((part) => unsampledLines(part, report, style)),
    isAllWell(report)
      ? wrap(report.mayLackKernelTime ? WITHOUT_KERNEL : "Nothing is wrong with these stacks.", style.width)
      : [],
  ];
  return joinBlocks(blocks);
}

function heading({ file, samples, events, format, filteredOut }: Report, style: Style): string {
  const sampled = events.filter((event) => event.samples > 0);
  const names = sampled.length > 3 ? counted(sampled.length, "event") : sampled.map(({ name }) => name).join(", ");
  const details = [
    ...(format === "perf.data" ? new Set(sampled.map(({ stacks }) => STACK_KINDS[stacks])) : [`${format} text`]),
    ...(filteredOut ? [`${grouped(filteredOut)} more filtered out`] : []),
  ];
  const rest = `${counted(samples, "sample")}${names ? ` of ${names}` : ""}${details.length ? ` (${details.join(", ")})` : ""}`;
  return `${style.bold(printable(file === "-" ? "standard input" : file))}: ${printable(rest)}`;
}

function verdictLines({ verdicts, samples }: Report, style: Style): string[] {
  const rows = (Object.entries(verdicts) as [Verdict, number][]).filter(
    ([verdict, count]) => count > 0 || verdict === "whole",
  );
  return table(
    rows.map(([verdict, count]) => [
      { text: `  ${verdict}`, paint: paintFor(verdict, style) },
      { text: percent(count, samples), right: true, paint: style.bold },
      { text: grouped(count), right: true, paint: style.dim },
      { text: "█".repeat(Math.round((BAR_WIDTH * count) / samples)), paint: paintFor(verdict, style) },
    ]),
  );
}

function shareOf({ cause, samples }: Finding, total: number): string {
  return cause === "lost-samples"
    ? `${grouped(samples)} lost`
    : `${counted(samples, "sample")}, ${percent(samples, total)}`;
}

function tagOf(
  { cause, severity, suspected }: Finding,
  style: Style,
): { text: string; paint: (text: string) => string } {
  const paint = severity === "error" && !suspected ? style.red : style.yellow;
  return { text: `${suspected ? "suspected" : severity}[${cause}]`, paint: (text) => style.bold(paint(text)) };
}

function withGutter(label: string, lines: string[], style: Style): string[] {
  return lines.map(
    (line, index) => `${style.blue((index ? "" : label).padStart(GUTTER - 3))} ${style.blue("|")} ${line}`,
  );
}

function unsampledLines(
  { reason, share, title, cure }: Report["unsampled"][number],
  { findings }: Report,
  style: Style,
): string[] {
  const heading = `${style.bold(style.yellow(`unsampled[${reason}]`))}: ${style.bold(`${percent(share, 1)} of the run`)}`;
  // That finding's cure is a command for this very recording.
  if (findings.some(({ cause }) => cause === FINDING_OF[reason])) return [heading];
  const lines = (text: string): string[] => wrap(printable(text), style.width - GUTTER);
  return [heading, ...withGutter("what", lines(title), style), ...withGutter("cure", lines(cure), style)];
}

function findingLines(finding: Finding, total: number, style: Style, verbose: boolean): string[] {
  const room = style.width - GUTTER;
  const labelled = (label: string, lines: string[]): string[] => withGutter(label, lines, style);
  const culprits = finding.culprits
    .filter(
      ({ samples }, index) => verbose || index === 0 || (index < CULPRITS_SHOWN && samples >= finding.samples / 100),
    )
    .map(({ function: name, module, samples }) => [
      { text: percent(samples, total), right: true },
      { text: shortName(name, room - 32), paint: style.bold },
      { text: shortModule(module), paint: style.dim },
    ]);
  const example = finding.example.map(({ function: name, note }, index) => [
    { text: `${index ? "← " : "  "}${shortName(name, room - 56)}` },
    { text: note ? shortNote(note) : "", paint: style.yellow },
  ]);
  const cures = finding.cures.flatMap(({ text, command }) => [
    ...wrap(printable(text), room),
    ...(command ? [`  ${style.cyan(printable(command))}`] : []),
  ]);
  const tag = tagOf(finding, style);
  return [
    isUncounted(finding) ? tag.paint(tag.text) : `${tag.paint(tag.text)}: ${style.bold(shareOf(finding, total))}`,
    ...labelled("what", wrap(finding.title, room)),
    ...labelled("where", table(culprits)),
    ...labelled("stack", table(example)),
    ...labelled("cure", cures),
  ];
}

function shortNote(note: string): string {
  return note.startsWith("calls ") ? `calls ${shortName(note.slice("calls ".length), 44)}` : printable(note);
}

function briefLines(findings: Finding[], total: number, style: Style): string[] {
  if (findings.length === 0) return [];
  const rare = findings.filter((finding) => finding.share < SHARE_WORTH_DETAIL && !isUncounted(finding));
  const rows = findings
    .filter((finding) => !rare.includes(finding))
    .map((finding) => [
      tagOf(finding, style),
      { text: isUncounted(finding) ? "" : shareOf(finding, total), right: true },
      {
        text: finding.culprits[0] ? `in ${shortName(finding.culprits[0].function, 40)}` : finding.title.split(",")[0],
        paint: style.dim,
      },
    ]);
  const rest = rare.length ? `Under 1% each: ${rare.map(({ cause }) => cause).join(", ")}. ` : "";
  return [...table(rows), ...wrap(`${rest}Add -v for every cause with its cure.`, style.width).map(style.dim)];
}

function repairLines({ verdicts, repair, samples, findings }: Report, style: Style): string[] {
  const [before, after] = [verdicts, repair.verdicts].map(({ whole, plausible }) => whole + plausible);
  if (after === before || after - before < SHARE_WORTH_DETAIL * samples) return [];
  const shifts = repair.shifts.slice(0, SHIFTS_SHOWN).map((shift) => [
    { text: `  ${shift.recorded.toFixed(1)}% →`, right: true },
    { text: `${shift.repaired.toFixed(1)}%`, right: true },
    { text: shortName(shift.function, style.width - 20), paint: style.bold },
  ]);
  const joined = findings.find(({ cause }) => cause === "joined")?.samples;
  const guess = joined ? ` (${percent(joined, samples)} are joined, which is a guess)` : "";
  const gain = `whole or plausible stacks would go from ${percent(before, samples)} to ${percent(after, samples)}${guess}`;
  return [
    `${style.bold(style.green("--repair"))}: ${gain}${shifts.length ? "; inclusive shares change most for" : ""}`,
    ...table(shifts),
  ];
}
