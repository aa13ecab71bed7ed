import { type Command, InvalidArgumentError } from "commander";
import { ownLimits } from "../judge/plan/allowance.ts";
import { lacksValue, longNameOf, parsePerfOptions } from "../judge/plan/arguments.ts";
import { planOf } from "../judge/plan/parse.ts";
import type { Plan } from "../judge/plan/plan.ts";
import type { Results } from "../judge/results.ts";
import { whyRecordingIsImpossible } from "../live/doctor/checks.ts";
import { inspectHost } from "../live/machine/machine.ts";
import { withBlockedTime } from "../live/record/blocked.ts";
import { refuseHarmfulOutput } from "../live/record/output.ts";
import { type Proposal, planRecording } from "../live/record/plan.ts";
import { renderProposal } from "../live/record/report.ts";
import { withRecording } from "../live/record/run.ts";
import { requireAlive, surveyTarget, withChildren } from "../live/record/target.ts";
import { tuned } from "../live/record/tune.ts";
import { renderReport } from "../output/terminal/report.ts";
import { type Style, styleFor } from "../output/terminal/style.ts";
import { renderTopBriefly } from "../output/terminal/top.ts";
import { diagnose, type Report } from "../query/check/report.ts";
import { top } from "../query/top.ts";
import { InputError } from "../util/errors.ts";
import { counted } from "../util/text.ts";
import { PLAIN_WIDTH } from "./counting.ts";
import { DEFAULT_FILE, hideRuntimeOption } from "./options.ts";
import { print, progressFor, warn } from "./terminal.ts";

interface RecordFlags {
  output: string;
  pid?: number[];
  children: boolean;
  stderr?: boolean;
  dryRun?: boolean;
  tune?: boolean;
  blocked?: boolean;
  hideRuntime?: boolean;
}

const HOT_ROWS = 5;

/** Where `record`'s own text goes. */
interface Voice {
  style: Style;
  say(text: string): Promise<void>;
}

function pidList(text: string): number[] {
  if (!/^\d+(,\d+)*$/.test(text)) throw new InvalidArgumentError("Expected process ids, separated by commas.");
  return text.split(",").map(Number);
}

/** Commander leaves `--` among the words only when options that it does not know come before it. */
function givenPlan(words: string[], { output, pid }: RecordFlags): Plan {
  const split = !words[0]?.startsWith("-") ? 0 : words.includes("--") ? words.indexOf("--") : words.length;
  const command = words.slice(split === 0 ? 0 : split + 1);
  const typedLast = process.argv.slice(process.argv.length - command.length);
  if (command.some((word, index) => word !== typedLast[index]))
    throw new InputError("put -- before the command, and options before that");
  if (output === "-") throw new InputError("record needs a file to write to, as it reads the recording afterwards");
  const options = parsePerfOptions(words.slice(0, split));
  const incomplete = options.find(lacksValue);
  if (incomplete) throw new InputError(`perf's --${longNameOf(incomplete)} needs a value`);
  const plan = planOf(options, command, ownLimits().pageSize);
  return plan.with({ output: plan.fields.output ?? output, pids: pid ?? plan.fields.pids });
}

async function summarize(results: Results, { say, style }: Voice): Promise<Report> {
  const report = diagnose(results);
  await say(renderReport(report, style));
  const narrow = { ...style, width: Math.min(style.width, PLAIN_WIDTH) };
  const hottest = top(results, {});
  const asleep = hottest.waits ? [top(results, { weight: "blocked" })] : [];
  for (const rows of [hottest, ...asleep]) {
    if (rows.total > 0) await say(`\n${renderTopBriefly(rows, { limit: HOT_ROWS }, narrow)}`);
  }
  return report;
}

async function record(words: string[], flags: RecordFlags): Promise<void> {
  const named = givenPlan(words, flags);
  const file = named.fields.output ?? flags.output;
  requireAlive(named);
  const given = flags.children ? withChildren(named) : named;
  const program = surveyTarget(given);
  refuseHarmfulOutput(file, [...given.fields.workload, ...program.paths]);
  const host = inspectHost();
  const obstacle = whyRecordingIsImpossible(host);
  if (obstacle && !flags.dryRun) throw new InputError(obstacle);
  if (obstacle) warn(obstacle);

  const stream = flags.stderr ? process.stderr : process.stdout;
  const voice: Voice = { style: styleFor(stream), say: (text) => print(text, stream) };
  const show = (proposal: Proposal): Promise<void> => voice.say(renderProposal(proposal, voice.style));
  const reading = { onWarning: warn, onProgress: progressFor(file), keepSamples: true, hideRuntime: flags.hideRuntime };
  const recordingOf = ({ plan }: Proposal) => ({
    file,
    plan,
    isConfigured: `${plan.fields.workload}` !== `${given.fields.workload}`,
  });

  const completed = (proposal: Proposal): Proposal => (flags.blocked ? withBlockedTime(proposal, host) : proposal);
  const first = completed(planRecording(host, program, given));
  const children = given.fields.pids.length - named.fields.pids.length;
  if (children > 0)
    first.choices.push({
      words: ["-p"],
      reason: `with ${counted(children, "descendant")}, which --no-children leaves out`,
    });
  await show(first);
  if (flags.dryRun) return;
  const second = await withRecording(recordingOf(first), reading, async (results, { interrupted }) => {
    const report = await summarize(results, voice);
    if (!flags.tune || interrupted) return undefined;
    const better = tuned({ host, program, given, plan: first.plan }, results, report);
    if (!better) await voice.say("\nOther options would not do better, so the command is not run again.\n");
    return better && completed(better);
  });
  if (!second) return;
  await voice.say(`\nRecording again; perf keeps the first recording as a .old file.\n`);
  await show(second);
  await withRecording(recordingOf(second), reading, (results) => summarize(results, voice));
}

export function registerRecord(program: Command): void {
  program
    .command("record")
    .description("run perf record with the options that give whole stacks, then check them")
    .usage("[options] [perf options] -- <command...>")
    .argument("[command...]", "the command to run; options for perf record go before the --, and win")
    .option("-o, --output <file>", "where to write the recording", DEFAULT_FILE)
    .option(
      "-p, --pid <list>",
      "record running processes and their children, until Ctrl-C or the command's end",
      pidList,
    )
    .option("--no-children", "with -p, leave out the children that they have already")
    .option("--blocked", "also record where threads sleep, and for how long")
    .addOption(hideRuntimeOption())
    .option("--stderr", "write record's own text to stderr, so that the command's output can be piped")
    .option("--dry-run", "only print the perf command and its reasons")
    .option("--tune", "run the command a second time if the first recording shows better options")
    .allowUnknownOption()
    .addHelpText(
      "after",
      "\nExamples:\n  stackproof record -- ./app input.txt\n  stackproof record -p 1234 -F 99 -- sleep 10",
    )
    .action(record);
}
