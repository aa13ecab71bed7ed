import type { Command } from "commander";
import { shareKept } from "../binary/locate/kept.ts";
import { DEFAULT_MAX_STACK } from "../import/capture/depth-limits.ts";
import { type FixResult, fixRecording } from "../judge/fix/fix.ts";
import type { Profile } from "../profile/profile.ts";
import { isAdded, VERDICTS } from "../profile/verdicts.ts";
import { check } from "../query/check.ts";
import { counted, grouped, percent, printable, shellCommand } from "../util/text.ts";
import { DEFAULT_FILE, openOptions, type ReaderFlags, withFileSearch } from "./options.ts";
import { print } from "./terminal.ts";

interface FixFlags extends ReaderFlags {
  output: string;
  tailCalls?: boolean;
}

export function registerFix(program: Command): void {
  const command = program
    .command("fix")
    .description("write a perf.data with repaired, unwound stacks")
    .argument("[file]", "the recording, or - for standard input", DEFAULT_FILE)
    .requiredOption("-o, --output <file>", "the perf.data to write")
    .option("--tail-calls", "also add functions that left by a tail call, where only one path fits")
    .addHelpText("after", "\nExample:\n  stackproof fix perf.data -o fixed.data && perf report -i fixed.data");
  withFileSearch(command).action(async (file: string, flags: FixFlags) => {
    const options = { ...openOptions(file, flags), tailCalls: flags.tailCalls };
    await print(summary(flags.output, await fixRecording(file, flags.output, options)));
    shareKept(file, flags.output, flags.buildidDir);
  });
}

function summary(output: string, { profile, bytes, deepest }: FixResult): string {
  const { samples, verdicts } = check(profile);
  const size = bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
  const shares = VERDICTS.filter((name) => verdicts[name] > 0).map(
    (name) => `${percent(verdicts[name], samples)} ${name}`,
  );
  const lines = [`Wrote ${printable(output)}: ${counted(samples, "sample")}, ${size}.`];
  if (samples > 0)
    lines.push(`Stacks: ${shares.join(", ")}. Frames were added to ${grouped(samplesWithAddedFrames(profile))}.`);
  const view = ["perf", "report", "-i", output];
  if (deepest > DEFAULT_MAX_STACK) {
    lines.push(
      `The deepest has ${grouped(deepest)} frames; perf shows only ${DEFAULT_MAX_STACK} unless given --max-stack.`,
    );
    view.push("--max-stack", String(deepest));
  }
  return `${lines.join("\n")}\n\n  ${shellCommand(view)}\n`;
}

function samplesWithAddedFrames({ stacks, traces, judgedFrames: { origin } }: Profile): number {
  const { parent, judgedFrame } = stacks;
  const hasAdded = new Uint8Array(stacks.length + 1);
  for (let stack = 0; stack < stacks.length; stack++)
    hasAdded[stack + 1] = hasAdded[parent[stack] + 1] | Number(isAdded(origin[judgedFrame[stack]]));
  const { count, repairedStack } = traces;
  return count.reduce((sum, samples, trace) => sum + samples * hasAdded[repairedStack[trace] + 1], 0);
}
