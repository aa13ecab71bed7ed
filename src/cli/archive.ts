import type { Command } from "commander";
import { type Analysis, analyze } from "../judge/analyze.ts";
import type { ArchiveContents } from "../judge/archive/contents.ts";
import { gather } from "../judge/archive/gather.ts";
import { addRecording } from "../judge/archive/recording.ts";
import { writeArchive } from "../judge/archive/write.ts";
import { NO_FILTER } from "../profile/sample-filter.ts";
import { OWNER_ONLY, refuseToOverwrite, writeAtomically } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import { counted, printable, shellCommand } from "../util/text.ts";
import { DEFAULT_FILE, openOptions, type ReaderFlags, withReaderOptions } from "./options.ts";
import { clearProgress, print, warn } from "./terminal.ts";

interface ArchiveFlags extends ReaderFlags {
  output: string;
  withRecording?: boolean;
  keepStackCopies?: boolean;
}

export function registerArchive(program: Command): void {
  const command = program
    .command("archive")
    .description("bundle all that another machine needs to read a recording")
    .argument("[file]", "a recording, or - for standard input", DEFAULT_FILE)
    .requiredOption("-o, --output <file>", "the archive to write: a .tar.gz, or a plain tar if named .tar")
    .option("--with-recording", "include the recording, so that check and stacks open the archive itself")
    .option("--keep-stack-copies", "leave in it the raw stack memory and registers, which can hold secrets")
    .addHelpText("after", "\nExample:\n  stackproof archive perf.data --with-recording -o all.tar.gz");
  withReaderOptions(command).action(async (file: string, flags: ArchiveFlags) => {
    if (flags.output === "-") throw new InputError("an archive is written to a file: give -o a name");
    if (flags.time !== undefined)
      throw new InputError("an archive is of the whole recording: give --time when you read it");
    refuseToOverwrite(flags.output, [file, ...(flags.archive ?? [])]);
    // The recording goes in whole, whatever the filters.
    const whole = flags.withRecording && { ...NO_FILTER, keepSamples: true };
    const opened = await analyze(file, { ...openOptions(file, flags), ...whole });
    try {
      await archive(opened, flags);
    } finally {
      clearProgress();
      opened.close();
    }
  });
}

async function archive(analysis: Analysis, flags: ArchiveFlags): Promise<void> {
  const { output, withRecording } = flags;
  const contents = gather(analysis);
  const made = withRecording ? await addRecording(contents, analysis, flags.keepStackCopies ?? false, warn) : undefined;
  const compress = !output.endsWith(".tar");
  await writeAtomically(output, (file) => writeArchive(contents, compress, file.write), OWNER_ONLY);
  made?.close();
  const readBack = withRecording ? [output] : [analysis.file, "--archive", output];
  await print(`${summary(contents, output, readBack).map(printable).join("\n")}\n`);
}

function summary({ manifest, files, gaps }: ArchiveContents, output: string, readBack: string[]): string[] {
  const missing = gaps.map(({ module, what, reason }) => `  ${module}: ${what}${reason ? ` (${reason})` : ""}`);
  return [
    `Wrote ${output}: ${counted(files.size, "file")} for ${counted(manifest.modules.length, "module")}.`,
    ...(missing.length ? ["Not found, so not in the archive:", ...missing] : []),
    `Read it with: ${shellCommand(["stackproof", "check", ...readBack])}`,
  ];
}
