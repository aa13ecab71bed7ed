import { type Command, Option } from "commander";
import { withProfiles } from "../judge/load.ts";
import { renderExplanation } from "../output/terminal/explanation.ts";
import { styleFor } from "../output/terminal/style.ts";
import type { Cause } from "../profile/causes.ts";
import { CAUSE_IDS } from "../profile/causes.ts";
import { sampleNumbered, typicalSample } from "../query/pick-sample.ts";
import {
  DEFAULT_FILE,
  hideRuntimeOption,
  openOptions,
  type ReaderFlags,
  wholeNumber,
  withReaderOptions,
} from "./options.ts";
import { print } from "./terminal.ts";

interface ExplainFlags extends ReaderFlags {
  cause?: Cause;
  sample?: number;
  repair?: boolean;
}

export function registerExplain(program: Command): void {
  const command = program
    .command("explain")
    .description("show the evidence for a stack, by default the commonest broken one")
    .argument("[file]", "a recording, stacks as text or an archive; - is standard input", DEFAULT_FILE)
    .addOption(new Option("--cause <id>", "the commonest stack with this cause").choices(CAUSE_IDS))
    .addOption(
      new Option("--sample <n>", "this sample, counted from 1 in time order").argParser(wholeNumber).conflicts("cause"),
    )
    .option("--repair", "show the stack as repaired")
    .addOption(hideRuntimeOption())
    .addHelpText("after", "\nExample:\n  stackproof explain --cause skipped-caller");
  withReaderOptions(command).action(explain);
}

function explain(file: string, flags: ExplainFlags): Promise<void> {
  const { sample, cause, hideRuntime, repair = cause === "joined" } = flags;
  return withProfiles(file, openOptions(file, flags), async (source) => {
    const all = await source({ names: "functions", samples: "each" });
    const onlySample = sample === undefined ? typicalSample(all, cause) : sampleNumbered(all, sample);
    const profile = await source({ names: "lines", samples: "each", onlySample, evidence: true, instructions: true });
    const { comm, pid, tid } = profile.threads[profile.traces.thread[0]];
    const thread = `${comm} ${[pid, tid].filter((id) => id >= 0).join("/")}`.trim();
    const title = [`sample ${onlySample + 1}`, thread, repair && "repaired"].filter(Boolean).join(", ");
    const view = repair ? "repaired" : "recorded";
    await print(renderExplanation(profile, 0, { title, view, hideRuntime }, styleFor(process.stdout)));
  });
}
