import type { Command } from "commander";
import { runsIn } from "../judge/runs.ts";
import { countingDetail } from "../judge/write/detail.ts";
import { relative } from "../output/export/amounts.ts";
import { Comparison } from "../query/diff/comparison.ts";
import type { DiffReport } from "../query/diff/report.ts";
import { exitInWords, type Side } from "../query/diff/sides.ts";
import { Subject } from "../query/subject.ts";
import { refuseToOverwrite } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import {
  bothSides,
  type ComparingFlags,
  filesToWrite,
  showComparison,
  withComparingOptions,
  withPictureOutput,
} from "./comparing.ts";
import { withCountingOptions } from "./counting.ts";
import { readProfile } from "./options.ts";
import { printError } from "./terminal.ts";

const EXAMPLES = `
Examples:
  stackproof diff perf.data.old perf.data --html diff.html
  stackproof diff runs/before runs/after --fail-over 5`;

export function registerDiff(program: Command): void {
  const command = program
    .command("diff")
    .description("show what got slower or faster between recordings")
    .usage("[options] <before> <after>")
    .argument("<before>", "a recording, text or an archive, or a folder with one for each run")
    .argument("[after]", "the same, of the same work")
    .addHelpText("after", EXAMPLES);
  withComparingOptions(command, "exit 1 if the total grew by more, or the later command ended otherwise");
  command.option("-o, --output <file>", "as --svg or --html, by its ending");
  withCountingOptions(command).action(diff);
}

async function diff(first: string, second: string | undefined, given: ComparingFlags, command: Command): Promise<void> {
  const [before, after] = bothSides(first, second, given, command);
  if (before === "-" && after === "-") throw new InputError("only one of the two can come from standard input");
  const flags = withPictureOutput(given);
  if (flags.output !== undefined)
    throw new InputError(
      `-o draws a picture, so ${flags.output} must end in .svg or .html. For the figures, redirect the output`,
    );
  for (const path of filesToWrite(flags))
    refuseToOverwrite(path, [...[before, after].flatMap(runsIn), ...(flags.archive ?? [])]);
  const read = async (file: string): Promise<Side> => {
    const runs: Subject[] = [];
    for (const run of runsIn(file)) runs.push(new Subject(await readProfile(run, flags, countingDetail(flags)), flags));
    return { file, runs };
  };
  const comparison = new Comparison(await read(before), await read(after), flags.noise);
  await showComparison(comparison, flags);
  const failure = flags.failOver === undefined ? undefined : failureOf(comparison.report, flags.failOver);
  if (failure === undefined) return;
  printError(failure);
  process.exitCode = 1;
}

function failureOf({ before, after, endedOtherwise }: DiffReport, most: number): string | undefined {
  if (endedOtherwise && after.exit) return `the later command ${exitInWords(after.exit)}`;
  if (100 * (after.total - before.total) <= most * before.total) return undefined;
  const change = before.total === 0 ? "grew from nothing" : `changed by ${relative(before.total, after.total)}`;
  return `the total ${change}, which is over ${most}%`;
}
