import type { Command } from "commander";
import { countingDetail } from "../judge/write/detail.ts";
import { relative } from "../output/export/amounts.ts";
import { diffSvg } from "../output/export/diff-svg.ts";
import { renderDiffHtml } from "../output/html/render.ts";
import { renderDiff } from "../output/terminal/diff.ts";
import { Comparison, DEFAULT_NOISE_PERCENT, type DiffReport } from "../query/diff.ts";
import { Subject } from "../query/subject.ts";
import { refuseToOverwrite, writeAtomically } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import { lazy } from "../util/memo.ts";
import { printableJson } from "../util/text.ts";
import { type CountingFlags, tableStyle, withCountingOptions } from "./counting.ts";
import { percentage, readProfile } from "./options.ts";
import { print, printError, warn } from "./terminal.ts";

interface DiffFlags extends CountingFlags {
  failOver?: number;
  noise: number;
  html?: string;
  output?: string;
}

const EXAMPLES = `
Examples:
  stackproof diff perf.data.old perf.data --html diff.html
  stackproof diff main.data branch.data --fail-over 15`;

export function registerDiff(program: Command): void {
  const command = program
    .command("diff")
    .description("show which functions take more or less than before, beyond noise")
    .argument("<before>", "a recording, text or an archive; - is standard input")
    .argument("<after>", "another, of the same work")
    .option("--html <out>", "also write a differential flame graph to explore")
    .option("-o, --output <file.svg>", "also draw both flame graphs, coloured by the change")
    .option("--fail-over <percent>", "exit 1 if the total grew by more than this", percentage())
    .option(
      "--noise <percent>",
      "how much a function may vary between runs, beyond sampling",
      percentage(100),
      DEFAULT_NOISE_PERCENT,
    )
    .addHelpText("after", EXAMPLES);
  withCountingOptions(command).action(compare);
}

async function compare(before: string, after: string, flags: DiffFlags): Promise<void> {
  if (before === "-" && after === "-") throw new InputError("only one of the two can come from standard input");
  const pictures = picturesOf(flags);
  for (const { path } of pictures) refuseToOverwrite(path, [before, after, ...(flags.archive ?? [])]);
  const count = async (file: string): Promise<Subject> =>
    new Subject(await readProfile(file, flags, countingDetail(flags)), flags);
  const comparison = new Comparison(await count(before), await count(after), flags.noise);
  const { report } = comparison;
  const tree = lazy(() => comparison.tree());
  for (const { path, draw } of pictures) await writeAtomically(path, (file) => file.write(draw(report, tree())));
  report.warnings.forEach(warn);
  await print(flags.json ? `${printableJson(report)}\n` : renderDiff(report, flags.limit, tableStyle(process.stdout)));
  if (!passesGate(report, flags.failOver)) process.exitCode = 1;
}

function picturesOf({ html, output }: DiffFlags): { path: string; draw: typeof diffSvg }[] {
  if (output !== undefined && !/\.(svg|html?)$/i.test(output))
    throw new InputError(
      `-o draws a picture, so ${output} must end in .svg or .html. For the figures, redirect the output`,
    );
  return [
    ...(html === undefined ? [] : [{ path: html, draw: renderDiffHtml }]),
    ...(output === undefined ? [] : [{ path: output, draw: /\.svg$/i.test(output) ? diffSvg : renderDiffHtml }]),
  ];
}

function passesGate({ before, after }: DiffReport, most: number | undefined): boolean {
  if (most === undefined || 100 * (after.total - before.total) <= most * before.total) return true;
  const change = before.total === 0 ? "grew from nothing" : `changed by ${relative(before.total, after.total)}`;
  printError(`the total ${change}, which is over ${most}%`);
  return false;
}
