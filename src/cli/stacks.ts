import { setImmediate } from "node:timers/promises";
import { type Command, Option } from "commander";
import type { Chunks } from "../output/export/chunks.ts";
import {
  defaultWeight,
  type ExportFormat,
  FORMAT_NAMES,
  FORMATS,
  type FormatName,
  formatOfPath,
} from "../output/export/formats.ts";
import type { ExportSettings } from "../output/export/settings.ts";
import type { Profile } from "../profile/profile.ts";
import { withTailCalls } from "../profile/tail-calls.ts";
import { accountForRecording, notableParts, unsampledTotal } from "../query/accounting.ts";
import { eventsFor, isWait, WEIGHTS, type Weight, weightWarnings } from "../query/weights.ts";
import { refuseToOverwrite, writeAtomically } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import { percent } from "../util/text.ts";
import {
  DEFAULT_FILE,
  hideOption,
  hideRuntimeOption,
  type ReaderFlags,
  readProfile,
  withReaderOptions,
} from "./options.ts";
import { warn } from "./terminal.ts";

interface StacksFlags extends ReaderFlags, Pick<ExportSettings, "inline" | "causeRoot" | "marks" | "fullNames"> {
  weight?: Weight;
  format?: FormatName;
  output?: string;
  repair?: boolean;
  tailCalls?: boolean;
  unsampled: boolean;
}

const EXAMPLES = `
Examples:
  stackproof stacks --repair -o flame.svg
  stackproof stacks --repair -o cpu.pb.gz && go tool pprof -http=: cpu.pb.gz
  stackproof stacks --format folded | flamegraph.pl > flame.svg`;

export function registerStacks(program: Command): void {
  const command = program
    .command("stacks")
    .description("export stacks, as recorded or repaired, for other viewers")
    .argument("[file]", "a recording, stacks as text or an archive; - is standard input", DEFAULT_FILE)
    .addOption(new Option("--format <format>", "by default the output's extension, or jsonl").choices(FORMAT_NAMES))
    .option("-o, --output <file>", "write here instead of standard output")
    .option("--repair", "cut false frames and put back missing ones")
    .addOption(new Option("--tail-calls", "repair, and also add tail-called functions").implies({ repair: true }))
    .option("--no-inline", "leave out inlined frames")
    .addOption(hideOption())
    .addOption(hideRuntimeOption())
    .option("--full-names", "in folded output, keep the template arguments of very long names")
    .option("--no-marks", "do not mark added frames, so that a repaired function is one row")
    .option("--no-cause-root", "do not hang stacks that repair leaves incomplete under [broken: CAUSE]")
    .option("--no-unsampled", "do not add stacks such as [unsampled: kernel] for the time that has no sample")
    .addOption(
      new Option("--weight <weight>", "what widths count; period for svg and speedscope, samples for folded").choices(
        WEIGHTS,
      ),
    )
    .addHelpText("after", EXAMPLES);
  withReaderOptions(command).action(exportStacks);
}

async function exportStacks(file: string, flags: StacksFlags): Promise<void> {
  const { repair = false, tailCalls, inline, hide, hideRuntime } = flags;
  const output = flags.output === "-" ? undefined : flags.output;
  if (output !== undefined) refuseToOverwrite(output, [file, ...(flags.archive ?? [])]);
  const format = chooseFormat(flags.format, output);
  const { namesOnly, eachSample, write }: ExportFormat = FORMATS[format];
  const view = repair ? "repaired" : "recorded";
  const names = !inline ? "functions" : namesOnly ? "inlined" : "lines";
  const read = await readProfile(file, flags, {
    names,
    samples: eachSample ? "each" : "summed",
    onlyView: view,
    onlyExported: true,
    tailCalls,
    hide,
    hideRuntime,
  });
  const profile = tailCalls ? withTailCalls(read) : read;
  const { weight, checksWeight } = flags.weight ? { weight: flags.weight } : defaultWeight(FORMATS[format], profile);
  if (namesOnly) for (const event of eventsFor(profile, weight)) weightWarnings(profile, event, weight).forEach(warn);
  warnOfUnsampled(profile, weight);
  const chunks = write(profile, {
    ...flags,
    omitsUnsampled: !flags.unsampled,
    view,
    weight,
    checksWeight,
    warn,
    causeRoot: repair && flags.causeRoot,
  });
  await (output === undefined ? printChunks(chunks) : saveChunks(chunks, output));
}

/** Not every format has room for it, and none for its cure. */
function warnOfUnsampled(profile: Profile, weight: Weight): void {
  const { unsampled, warnings, sampled } = accountForRecording(profile);
  const all = sampled.period + unsampledTotal(unsampled);
  warnings.forEach(warn);
  for (const { total, title, cure } of isWait(weight) ? [] : notableParts(unsampled, sampled.period, sampled.samples))
    warn(`${percent(total, all)} of the run has no sample: ${title}. ${cure}`);
}

function chooseFormat(given: FormatName | undefined, output: string | undefined): FormatName {
  const format = given ?? (output === undefined ? "jsonl" : formatOfPath(output));
  if (!format) throw new InputError(`the name ${output} implies no format: add --format ${FORMAT_NAMES.join("|")}`);
  if (format === "pprof" && output === undefined && process.stdout.isTTY)
    throw new InputError("pprof is a binary format: add -o profile.pb.gz, or redirect the output");
  return format;
}

/** Waits for each write to finish, since the next chunk reuses its bytes. */
async function printChunks(chunks: Chunks): Promise<void> {
  for await (const chunk of chunks) {
    const failed = await new Promise((resolve) => process.stdout.write(chunk, resolve));
    // The stream's error handler reports it.
    if (failed) return;
  }
}

function saveChunks(chunks: Chunks, path: string): Promise<void> {
  return writeAtomically(path, async (file) => {
    for await (const chunk of chunks) {
      file.write(chunk);
      await setImmediate();
    }
  });
}
