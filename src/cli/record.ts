import { type Command, InvalidArgumentError } from "commander";
import { whyRecordingIsImpossible } from "../host/doctor/checks.ts";
import { inspectHost } from "../host/machine/machine.ts";
import { PerfOptions } from "../host/record/perf-options.ts";
import { type Plan, planRecording, type Request } from "../host/record/plan.ts";
import { renderPlan } from "../host/record/report.ts";
import { runPlan, surveyRequest } from "../host/record/run.ts";
import { tuningFor } from "../host/record/tune.ts";
import { styleFor } from "../output/terminal/style.ts";
import { InputError } from "../util/errors.ts";
import { printCheck } from "./check.ts";
import { DEFAULT_FILE } from "./options.ts";
import { print, warn } from "./terminal.ts";

interface RecordFlags {
  output: string;
  pid?: string;
  dryRun?: boolean;
  tune?: boolean;
}

function pidList(text: string): string {
  if (!/^\d+(,\d+)*$/.test(text)) throw new InvalidArgumentError("Expected process ids, separated by commas.");
  return text;
}

/** Commander leaves `--` among the words only when options that it does not know come before it. */
function requestOf(words: string[], { output, pid }: RecordFlags): Request {
  const split = !words[0]?.startsWith("-") ? 0 : words.includes("--") ? words.indexOf("--") : words.length;
  const command = words.slice(split === 0 ? 0 : split + 1);
  const typedLast = process.argv.slice(process.argv.length - command.length);
  if (command.some((word, index) => word !== typedLast[index]))
    throw new InputError("put -- before the command, and options before that");
  if (output === "-") throw new InputError("record needs a file to write to, as it reads the recording afterwards");
  return { output, pid, command, perfOptions: new PerfOptions(words.slice(0, split)) };
}

async function record(words: string[], flags: RecordFlags): Promise<void> {
  const request = requestOf(words, flags);
  const program = surveyRequest(request);
  const host = inspectHost();
  const obstacle = whyRecordingIsImpossible(host);
  if (obstacle && !flags.dryRun) throw new InputError(obstacle);
  if (obstacle) warn(obstacle);
  const show = (plan: Plan): Promise<void> => print(renderPlan(plan, styleFor(process.stdout)));

  const first = planRecording(host, program, request);
  await show(first);
  if (flags.dryRun) return;
  const { interrupted } = await runPlan(first, request, warn);
  const report = await printCheck(request.output);
  if (!flags.tune || interrupted) return;

  const second = planRecording(host, program, request, tuningFor(first.stacks, program, report));
  if (second.command.join() === first.command.join())
    return print("\nOther options would not do better, so the command is not run again.\n");
  await print(`\nRecording again; perf keeps the first recording as a .old file.\n`);
  await show(second);
  await runPlan(second, request, warn);
  await printCheck(request.output);
}

export function registerRecord(program: Command): void {
  program
    .command("record")
    .description("run perf record with the options that give whole stacks, then check them")
    .usage("[options] [perf options] -- <command...>")
    .argument("[command...]", "the command to run; options for perf record go before the --, and win")
    .option("-o, --output <file>", "where to write the recording", DEFAULT_FILE)
    .option("-p, --pid <list>", "record running processes, until Ctrl-C or the command's end", pidList)
    .option("--dry-run", "only print the perf command and its reasons")
    .option("--tune", "run the command a second time if the first recording shows better options")
    .allowUnknownOption()
    .addHelpText(
      "after",
      "\nExamples:\n  stackproof record -- ./app input.txt\n  stackproof record -p 1234 -F 99 -- sleep 10",
    )
    .action(record);
}
