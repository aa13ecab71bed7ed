import { dirname, join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { prepareCommands } from "../live/compare/commands.ts";
import { RunFailed, runBoth, SIDES } from "../live/compare/runs.ts";
import { headlinesOf, intervalInWords } from "../output/export/verdict-words.ts";
import { hasFramesFromMemory } from "../profile/frames.ts";
import { withHidden } from "../profile/hiding.ts";
import { withParts } from "../profile/tables.ts";
import { Comparison } from "../query/diff/comparison.ts";
import type { DiffReport } from "../query/diff/report.ts";
import { exitInWords, type Side } from "../query/diff/sides.ts";
import { Subject } from "../query/subject.ts";
import { requireWritableFolder } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import {
  bothSides,
  type ComparingFlags,
  filesToWrite,
  showComparison,
  withComparingOptions,
  withPictureOutput,
} from "./comparing.ts";
import { withShowingOptions } from "./counting.ts";
import { repeated, showRuntimeOption, wholeNumber } from "./options.ts";
import { clearProgress, print, printError, showProgress, warn } from "./terminal.ts";

interface CompareFlags extends ComparingFlags {
  runs: number;
  warmup: number;
  prepare?: string[];
  ignoreFailure?: boolean;
  showOutput?: boolean;
}

const BAR_WIDTH = 30;

const EXAMPLES = `
Examples:
  stackproof compare './old input' './new input'
  stackproof compare --runs 20 --prepare 'make clean' make 'make CC=clang'`;

function runCount(text: string): number {
  if (wholeNumber(text) === 0) throw new InvalidArgumentError("Expected 1 or more.");
  return Number(text);
}

export function registerCompare(program: Command): void {
  const command = program
    .command("compare")
    .description("run two commands many times: is the second faster, and where?")
    .usage("[options] <before> <after>")
    .argument("<before>", "a command line, in quotes")
    .argument("[after]", "another that does the same work")
    .option("-r, --runs <count>", "how often to run each", runCount, 10)
    .option("-w, --warmup <count>", "runs of each that are not counted", wholeNumber, 1)
    .option("-p, --prepare <command>", "run this before each run; give it twice for one a side", repeated)
    .option("-i, --ignore-failure", "go on when a command fails")
    .option("--show-output", "show the commands' output, on stderr")
    .option("-o, --output <dir>", "keep the recordings, for diff DIR/before DIR/after")
    .addHelpText("after", EXAMPLES);
  withComparingOptions(command, "exit 1 if it is slower by more, with confidence");
  command.option("--with-arguments", "show the commands' arguments in pages and Markdown");
  withShowingOptions(command).addOption(showRuntimeOption()).action(compare);
}

async function compare(
  first: string,
  second: string | undefined,
  given: CompareFlags,
  command: Command,
): Promise<void> {
  const lines = bothSides(first, second, given, command);
  const flags = withPictureOutput(given);
  if ((flags.prepare?.length ?? 0) > 2) throw new InputError("give --prepare once for both commands, or once for each");
  for (const path of filesToWrite(flags)) if (dirname(path) !== flags.output) requireWritableFolder(path);
  const commands = prepareCommands(lines, { blocked: flags.weight !== "period" && flags.weight !== "samples" });
  const warned = new Set<string>();
  const onWarning = (message: string): void => {
    if (!warned.has(message)) warn(message);
    warned.add(message);
  };
  for (const note of commands.flatMap(({ notes }) => notes)) onWarning(note);
  const profiles = await runBoth(commands, {
    ...flags,
    folder: flags.output,
    onWarning,
    onProgress: progressBar(flags),
  })
    .catch(async (error) => {
      if (error instanceof RunFailed)
        for (const line of error.lastOutput) await print(`${printable(line)}\n`, process.stderr);
      throw error;
    })
    .finally(clearProgress);
  const counting = { ...flags, hideRuntime: flags.hideRuntime ?? profiles.flat().some(hasFramesFromMemory) };
  const [before, after] = SIDES.map(
    (side, at): Side => ({
      file: join(flags.output ?? "", side),
      command: lines[at],
      runs: profiles[at].map((profile, run) => {
        const shown = withHidden(profile, flags, flags.inline ?? false, at + run === 0 ? warn : undefined);
        return new Subject(withParts(shown, { file: () => `the ${at ? "later" : "earlier"} command` }), counting);
      }),
    }),
  );
  const comparison = new Comparison(before, after, flags.noise);
  await showComparison(comparison, flags);
  const failure = flags.failOver === undefined ? undefined : failureOf(comparison.report, flags.failOver);
  if (failure === undefined) return;
  printError(failure);
  process.exitCode = 1;
}

function progressBar({ showOutput }: CompareFlags): (done: number, all: number) => void {
  const startedAt = performance.now();
  return (done, all) => {
    if (!process.stderr.isTTY || showOutput) return;
    const left =
      done < 2 ? "" : `, ${Math.ceil(((performance.now() - startedAt) * (all - done)) / done / 1000)} s left`;
    showProgress(`${"█".repeat((BAR_WIDTH * done) / all).padEnd(BAR_WIDTH, "░")} run ${done + 1} of ${all}${left}`);
  };
}

function failureOf(report: DiffReport, most: number): string | undefined {
  if (report.endedOtherwise && report.after.exit) return `the later command ${exitInWords(report.after.exit)}`;
  const over = headlinesOf(report).find(
    ({ verdict, change }) => verdict === "slower" && (change.low ?? Number.POSITIVE_INFINITY) > most,
  );
  return over && `${over.label} changed by ${intervalInWords(over.change, over.unit)}, which is over ${most}%`;
}
