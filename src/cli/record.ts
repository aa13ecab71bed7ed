import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { ownLimits } from "../judge/plan/allowance.ts";
import { lacksValue, longNameOf, parsePerfOptions } from "../judge/plan/arguments.ts";
import { planOf } from "../judge/plan/parse.ts";
import type { Plan } from "../judge/plan/plan.ts";
import type { HostFacts } from "../live/machine/machine.ts";
import { inheritedDescriptors } from "../live/record/descriptors.ts";
import { DrainingThread } from "../live/record/draining.ts";
import { refuseHarmfulOutput } from "../live/record/output.ts";
import { type Prepared, prepare, prepareFor } from "../live/record/prepare.ts";
import type { Outcome, Recording } from "../live/record/recording.ts";
import { obstacleTo } from "../live/record/refusal.ts";
import { hasTrouble, remarksOn, renderAllWell, renderProposal, withoutHiddenFindings } from "../live/record/report.ts";
import { withRecording } from "../live/record/run.ts";
import { requireAlive, surveyTarget, withChildren } from "../live/record/target.ts";
import { tuned } from "../live/record/tune.ts";
import { renderReport } from "../output/terminal/report.ts";
import { PLAIN_WIDTH } from "../output/terminal/style.ts";
import { renderTopBriefly } from "../output/terminal/top.ts";
import { renderWaiting } from "../output/terminal/waits.ts";
import type { Diagnosis } from "../profile/diagnosis.ts";
import { hasFramesFromMemory } from "../profile/frames.ts";
import { withHidden } from "../profile/hiding.ts";
import type { Profile } from "../profile/profile.ts";
import { check } from "../query/check.ts";
import { top } from "../query/top.ts";
import { unexplainedWaiting } from "../query/waiting.ts";
import { requireWritableFolder } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import { counted, printable, shellCommand } from "../util/text.ts";
import { DEFAULT_FILE, hideRuntimeOption, showRuntimeOption } from "./options.ts";
import { defaultPagePath, writePage } from "./page.ts";
import { recordingProgress, type Voice, voiceOn } from "./record-terminal.ts";
import { progressFor, warn } from "./terminal.ts";

interface RecordFlags {
  output: string;
  pid?: number[];
  children: boolean;
  stderr?: boolean;
  dryRun?: boolean;
  tune?: boolean;
  blocked?: boolean;
  perf?: boolean;
  verbose?: boolean;
  keepStackCopies?: boolean;
  hideRuntime?: boolean;
  /** `true` names it after the recording. */
  html?: string | true;
}

const [HOT_ROWS, WAIT_ROWS] = [5, 3];
/** With less CPU time than this, a lack of samples needs no explaining. */
const NOTABLE_NS = 10e6;

const argumentsOfRecord = (): string[] => process.argv.slice(process.argv.indexOf("record", 2) + 1);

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

/** The answer, and then the check: in one line, unless it found something that the reader must know. */
async function summarize(profile: Profile, { say, style }: Voice, flags: RecordFlags): Promise<void> {
  const { verbose, hideRuntime = hasFramesFromMemory(profile) } = flags;
  const narrow = { ...style, width: Math.min(style.width, PLAIN_WIDTH) };
  const hottest = top(withHidden(profile, { hideRuntime: flags.hideRuntime }, false), { hideRuntime });
  const waiting = unexplainedWaiting(profile);
  if (waiting)
    await say(
      `${renderWaiting(waiting, `stackproof record --blocked ${shellCommand(argumentsOfRecord())}`, narrow)}\n`,
    );
  // With no sample on a CPU, the first table would count switches.
  const hasTime = hottest.total > 0 || (hottest.measured ?? 0) > NOTABLE_NS;
  if (hasTime && (!hottest.waits || hottest.unit === "ns" || profile.traces.running.some(Boolean)))
    await say(`${renderTopBriefly(hottest, { limit: HOT_ROWS }, narrow)}\n`);
  const asleep = hottest.waits && top(profile, { by: "wait", hideRuntime });
  if (asleep?.total) await say(`${renderTopBriefly(asleep, { by: "wait", limit: WAIT_ROWS }, narrow)}\n`);
  const report = hideRuntime && !verbose ? withoutHiddenFindings(check(profile), hottest) : check(profile);
  report.warnings.forEach(warn);
  // The table has shown what is unsampled.
  const rest = verbose ? report : { ...report, unsampled: [] };
  await say(verbose || hasTrouble(report) ? renderReport(rest, style) : renderAllWell(report, style, hideRuntime));
  if (typeof flags.html !== "string") return;
  await writePage(flags.html, withHidden(profile, { hideRuntime: flags.hideRuntime }, true), {
    opensOn: "profile",
    hideRuntime,
  });
  await say(`Wrote ${style.bold(printable(flags.html))}\n`);
}

/** In `--html ./app`, the parser takes the command for the page's name. */
function pagePathOf({ html }: RecordFlags, file: string): string | undefined {
  if (html === undefined) return undefined;
  const path = html === true ? defaultPagePath(file) : html;
  if (!/\.html?$/i.test(path) || resolve(path) === resolve(file))
    throw new InputError(`--html needs a file of its own that ends in .html, or none: put -- before the command`);
  requireWritableFolder(path);
  return path;
}

async function record(words: string[], flags: RecordFlags): Promise<void> {
  const named = givenPlan(words, flags);
  const file = named.fields.output ?? flags.output;
  flags.html = pagePathOf(flags, file);
  requireAlive(named);
  // Before another thread opens files of its own.
  const descriptors = inheritedDescriptors();
  const thread = flags.dryRun ? undefined : new DrainingThread();
  const given = flags.children ? withChildren(named) : named;
  const program = surveyTarget(given);
  refuseHarmfulOutput(file, [...given.fields.workload, ...program.paths]);
  const wishes = { blocked: flags.blocked, perf: flags.perf || flags.dryRun };
  const first = prepareFor(program, given, wishes);
  const obstacle = obstacleTo(first);
  if (obstacle && !flags.dryRun) throw new InputError(obstacle);
  if (obstacle) warn(obstacle);

  const voice = voiceOn(flags.stderr ? process.stderr : process.stdout);
  const children = given.fields.pids.length - named.fields.pids.length;
  if (children > 0)
    first.choices.push({
      words: ["-p"],
      reason: `with ${counted(children, "descendant")}, which --no-children leaves out`,
    });
  if (flags.dryRun) return voice.say(renderProposal(first, voice.style));

  const run = async <T>(prepared: Prepared, use: (outcome: Outcome) => Promise<T>): Promise<T> => {
    if (flags.verbose) await voice.say(renderProposal(prepared, voice.style));
    else for (const note of prepared.notes) warn(note);
    const recording: Recording = {
      ...{ ...prepared, file, descriptors, keepsStackCopies: flags.keepStackCopies },
      isConfigured: `${prepared.plan.fields.workload}` !== `${given.fields.workload}`,
      thread: prepared === first ? thread : undefined,
      onSamples: recordingProgress(prepared.plan),
    };
    const reading = { onWarning: warn, onProgress: progressFor(file) };
    return withRecording(recording, reading, (outcome) => {
      for (const remark of remarksOn(outcome.ending, outcome.results.capture.samples)) warn(remark);
      return use(outcome);
    });
  };
  const second = await run(first, async ({ results, profile, ending }) => {
    await summarize(profile, voice, flags);
    if (!flags.tune || ending.interrupted) return undefined;
    const better = (host: HostFacts) =>
      tuned({ host, program, given, plan: first.plan }, results, profile.diagnosis as Diagnosis);
    const proposal = better(first.host);
    if (!proposal) await voice.say("\nOther options would not do better, so the command is not run again.\n");
    return proposal && prepare((host) => better(host) ?? proposal, wishes, first.host);
  });
  if (!second) return;
  await voice.say(`\nRecording again, and keeping the first recording as ${printable(file)}.old\n`);
  if (!flags.verbose) await voice.say(renderProposal(second, voice.style));
  await run(second, ({ profile }) => summarize(profile, voice, flags));
}

/** After an option that it does not know, Commander looks for `-h` even beyond `--`, as in `-F 99 -- psql -h db`. */
function isHelpTheCommands(): boolean {
  const words = argumentsOfRecord();
  const end = words.indexOf("--");
  return end >= 0 && words.findIndex((word) => word === "-h" || word === "--help") > end;
}

export function registerRecord(program: Command): void {
  program
    .command("record")
    .description("record a command or process, and show where the time went")
    .usage("[options] [perf options] -- <command...>")
    .argument("[command...]", "the command to run; options of perf record go before the --, and win")
    .option("-o, --output <file>", "where to write the recording", DEFAULT_FILE)
    .option(
      "-p, --pid <list>",
      "record running processes and their children, until Ctrl-C or the command's end",
      pidList,
    )
    .option("--no-children", "with -p, leave out the children that they have already")
    .option("--blocked", "also record where threads wait, for how long, and who wakes them")
    .option("--html [file]", "also write the page that view would")
    .addOption(hideRuntimeOption())
    .addOption(showRuntimeOption())
    .option("--stderr", "write record's own text to stderr, so that the command's output can be piped")
    .option("--keep-stack-copies", "write the raw stack memory and registers, which can hold secrets")
    .option("--perf", "record with perf, even where our own recorder would do")
    .option("-v, --verbose", "also print what was chosen and why, and the whole check")
    .option("--dry-run", "only print the equivalent perf command and its reasons")
    .option("--tune", "run the command a second time if the first recording shows better options")
    .allowUnknownOption()
    .helpOption(!isHelpTheCommands())
    .addHelpText(
      "after",
      "\nExamples:\n  stackproof record -- ./app input.txt\n  stackproof record -p 1234 -F 99 -- sleep 10",
    )
    .action(record);
}
