import type { Command } from "commander";
import { describeSample } from "../analysis/described.ts";
import { DEFAULT_FILE, type ReaderFlags, withAnalysis, withReaderOptions } from "./options.ts";
import { print } from "./terminal.ts";

interface StacksFlags extends ReaderFlags {
  repair?: boolean;
  tailCalls?: boolean;
  inline: boolean;
}

export function registerStacks(program: Command): void {
  const command = program
    .command("stacks")
    .description("export stacks")
    .argument("[file]", "a recording, or - for standard input", DEFAULT_FILE)
    .option("--format <format>", "jsonl")
    .option("--repair", "cut false frames and put back missing ones")
    .option("--tail-calls", "also add tail-called functions")
    .option("--no-inline", "leave out inlined frames");
  withReaderOptions(command).action((file: string, flags: StacksFlags) =>
    withAnalysis(file, flags, { keepSamples: true, tailCalls: flags.tailCalls }, async (analysis) => {
      for (const row of analysis.profile.log.rows()) {
        await print(`${JSON.stringify(describeSample(analysis, row, flags.repair ?? false, flags.inline))}\n`);
      }
    }),
  );
}
