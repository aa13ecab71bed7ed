import type { Command } from "commander";
import { relative, renderDiff } from "../output/terminal/diff.ts";
import { Comparison, DEFAULT_NOISE_PERCENT, type DiffReport } from "../questions/diff.ts";
import { Subject } from "../questions/subject.ts";
import { InputError } from "../util/errors.ts";
import { printableJson } from "../util/text.ts";
import { type CountingFlags, tableStyle, withCountingOptions } from "./counting.ts";
import { percentage, withAnalysis } from "./options.ts";
import { print, printError, warn } from "./terminal.ts";

interface DiffFlags extends CountingFlags {
  failOver?: number;
  noise: number;
}

const EXAMPLES = `
Examples:
  stackproof diff perf.data.old perf.data
  stackproof diff main.data branch.data --fail-over 15`;

export function registerDiff(program: Command): void {
  const command = program
    .command("diff")
    .description("show which functions take more or less than before, beyond noise")
    .argument("<before>", "a recording, text or an archive; - is standard input")
    .argument("<after>", "another, of the same work")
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
  const count = (file: string): Promise<Subject> =>
    withAnalysis(file, flags, { keepSamples: true }, (results) => new Subject(results, flags));
  const { report } = new Comparison(await count(before), await count(after), flags.noise);
  report.warnings.forEach(warn);
  await print(flags.json ? `${printableJson(report)}\n` : renderDiff(report, flags.limit, tableStyle(process.stdout)));
  if (!passesGate(report, flags.failOver)) process.exitCode = 1;
}

function passesGate({ before, after }: DiffReport, most: number | undefined): boolean {
  if (most === undefined || 100 * (after.total - before.total) <= most * before.total) return true;
  printError(`the total changed by ${relative(before.total, after.total)}, which is over ${most}%`);
  return false;
}
