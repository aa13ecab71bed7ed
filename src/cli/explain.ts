import { type Command, Option } from "commander";
import type { Cause } from "../judge/causes/index.ts";
import { CAUSE_IDS } from "../judge/causes/index.ts";
import { judgementOfSample } from "../judge/described.ts";
import { sampleNumbered, typicalSample } from "../judge/pick-sample.ts";
import { renderExplanation } from "../output/terminal/explanation.ts";
import { styleFor } from "../output/terminal/style.ts";
import {
  DEFAULT_FILE,
  hideRuntimeOption,
  type ReaderFlags,
  wholeNumber,
  withAnalysis,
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
    .description("show the evidence for one stack, frame by frame (default: the commonest broken one)")
    .argument("[file]", "a recording, stacks as text or an archive; - is standard input", DEFAULT_FILE)
    .addOption(new Option("--cause <id>", "the commonest stack with this cause").choices(CAUSE_IDS))
    .addOption(
      new Option("--sample <n>", "this sample, counted from 1 in time order").argParser(wholeNumber).conflicts("cause"),
    )
    .option("--repair", "show the stack as repaired")
    .addOption(hideRuntimeOption())
    .addHelpText("after", "\nExample:\n  stackproof explain --cause skipped-caller");
  withReaderOptions(command).action((file: string, flags: ExplainFlags) =>
    withAnalysis(file, flags, { keepSamples: true }, (results) => {
      const { sample, cause, repair = cause === "joined" } = flags;
      const { number, row } = sample === undefined ? typicalSample(results, cause) : sampleNumbered(results, sample);
      const task = results.capture.tasks[row.task];
      const stack = judgementOfSample(results, row, repair);
      const thread = `${task.comm} ${[task.pid, task.tid].filter((id) => id >= 0).join("/")}`.trim();
      const title = [`sample ${number}`, thread, repair && "repaired"].filter(Boolean).join(", ");
      return print(renderExplanation(results, stack, task, title, styleFor(process.stdout)));
    }),
  );
}
