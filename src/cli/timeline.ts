import { type Command, Option } from "commander";
import { countingDetail } from "../judge/write/detail.ts";
import { bucketsIn, renderTimeline, type TimelineView } from "../output/terminal/timeline.ts";
import { type TimelineQuestion, timeline } from "../query/timeline.ts";
import { printableJson } from "../util/text.ts";
import { tableStyle } from "./counting.ts";
import {
  DEFAULT_FILE,
  hideOption,
  hideRuntimeOption,
  type ReaderFlags,
  readProfile,
  wholeNumber,
  withReaderOptions,
} from "./options.ts";
import { print } from "./terminal.ts";

type TimelineFlags = ReaderFlags & TimelineView & Omit<TimelineQuestion, "buckets"> & { json?: boolean };

const [DEFAULT_LANES, JSON_BUCKETS] = [12, 100];
const EXAMPLES = `
Examples:
  stackproof timeline
  stackproof timeline --time 1.5-2 --by thread`;

export function registerTimeline(program: Command): void {
  const command = program
    .command("timeline")
    .description("show when each thread ran, with phases, bursts and waits")
    .argument("[file]", "a recording, text or an archive; - is standard input", DEFAULT_FILE)
    .addOption(new Option("--by <grouping>", "what a lane stands for").choices(["thread", "process"]))
    .option("--json", "print every lane as JSON")
    .option("-n, --limit <lanes>", "show this many lanes", wholeNumber, DEFAULT_LANES)
    .option("--no-repair", "read the stacks as they were recorded")
    .option("--inline", "name inlined functions too")
    .addOption(hideOption())
    .addOption(hideRuntimeOption())
    .addHelpText("after", EXAMPLES);
  withReaderOptions(command).action(async (file: string, flags: TimelineFlags) => {
    const profile = await readProfile(file, flags, { ...countingDetail(flags), samples: "each", timeAxis: true });
    const style = tableStyle(process.stdout);
    const report = timeline(profile, { ...flags, buckets: flags.json ? JSON_BUCKETS : bucketsIn(style) });
    await print(flags.json ? `${printableJson(report)}\n` : renderTimeline(report, flags, style));
  });
}
