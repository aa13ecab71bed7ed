/** The options that `top` and `diff` share. */
import { type Command, Option } from "commander";
import { PLAIN_WIDTH, type Style, styleFor } from "../output/terminal/style.ts";
import type { CountingOptions } from "../query/subject.ts";
import { WEIGHTS } from "../query/weights.ts";
import { hideOption, hideRuntimeOption, type ReaderFlags, wholeNumber, withReaderOptions } from "./options.ts";

export interface CountingFlags extends ReaderFlags, CountingOptions {
  json?: boolean;
  limit: number;
}

const DEFAULT_ROWS = 20;

export function withCountingOptions(command: Command): Command {
  return withReaderOptions(withShowingOptions(command));
}

/** Those that say what to count and show, and not what to read. */
export function withShowingOptions(command: Command): Command {
  command
    .option("--json", "print every row as JSON")
    .option("-n, --limit <rows>", "show this many rows", wholeNumber, DEFAULT_ROWS)
    .option("--inline", "count inlined functions too");
  return withWeighingOptions(command);
}

export function withWeighingOptions(command: Command): Command {
  return command
    .addOption(
      new Option(
        "--weight <weight>",
        "what to count; blocked is time asleep, runnable time waiting for a CPU, and wall all time",
      )
        .choices(WEIGHTS)
        .default("period"),
    )
    .option("--no-repair", "count the stacks as they were recorded")
    .addOption(hideOption())
    .addOption(hideRuntimeOption());
}

/** Where no terminal says how wide it is, prose and charts fit the narrowest. */
export function tableStyle(stream: NodeJS.WriteStream): Style {
  const style = styleFor(stream);
  return stream.columns ? style : { ...style, width: PLAIN_WIDTH };
}
