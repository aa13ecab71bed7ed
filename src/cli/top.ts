import { type Command, Option } from "commander";
import { countingDetail } from "../judge/write/detail.ts";
import { renderTop } from "../output/terminal/top.ts";
import { GROUPINGS, type TopQuestion, top } from "../query/top.ts";
import { printableJson } from "../util/text.ts";
import { type CountingFlags, tableStyle, withCountingOptions } from "./counting.ts";
import { DEFAULT_FILE, readProfile, wholeNumber } from "./options.ts";
import { print, warn } from "./terminal.ts";

const EXAMPLES = `
Examples:
  stackproof top --callers malloc
  stackproof top --by line --time 1.5-2
  stackproof top --by wait`;

export function registerTop(program: Command): void {
  const command = program
    .command("top")
    .description("list the hottest functions, lines, threads, processes or waits")
    .argument("[file]", "a recording, text or an archive; - is standard input", DEFAULT_FILE)
    .addOption(new Option("--by <grouping>", "what a row stands for").choices(GROUPINGS))
    .option("--callers <function>", "show the tree of its callers")
    .option("--callees <function>", "show the tree of what it calls")
    .option("--depth <levels>", "show this many levels of those trees, and fold none", wholeNumber)
    .addOption(new Option("--sort <column>", "what to order the rows by").choices(["self", "total"]))
    .option("--stacks", "with --by wait, show the whole stacks of the waits and their wakers")
    .addHelpText("after", EXAMPLES);
  withCountingOptions(command).action(async (file: string, flags: CountingFlags & TopQuestion) => {
    const report = top(await readProfile(file, flags, countingDetail(flags)), flags);
    report.warnings.forEach(warn);
    await print(flags.json ? `${printableJson(report)}\n` : renderTop(report, flags, tableStyle(process.stdout)));
  });
}
