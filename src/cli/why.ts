import { type Command, InvalidArgumentError } from "commander";
import { requireExecutable } from "../live/program/executable.ts";
import { findFunction } from "../live/trace/probe/find.ts";
import { withTarget } from "../live/trace/probe/target.ts";
import { describeCall } from "../live/trace/syscall/described.ts";
import { answerInquiry, withInquiry } from "../live/trace/syscall/inquiry.ts";
import { dryRunOf, SyscallReport } from "../live/trace/syscall/report.ts";
import { definitionsOfWatch } from "../live/trace/why/events.ts";
import { inquire } from "../live/trace/why/inquiry.ts";
import { callAsJson, WhyReport } from "../live/trace/why/report.ts";
import type { Run } from "../live/trace/why/session.ts";
import { planWatch } from "../live/trace/why/watch.ts";
import { styleFor } from "../output/terminal/style.ts";
import { InputError } from "../util/errors.ts";
import { counted, printable, printableJson } from "../util/text.ts";
import { debugDirOption, wholeNumber } from "./options.ts";
import { print, warn } from "./terminal.ts";

interface WhyOptions {
  syscall?: string;
  pid?: number;
  when?: string;
  json?: boolean;
  limit: number;
  dryRun?: boolean;
  maxProbes: number;
  follow?: string[];
  vmlinux?: string;
  mmapPages?: string;
  debugDir?: string[];
}

const [DEFAULT_PROBES, FEWEST_PROBES, MOST_PROBES] = [1000, 10, 10_000];

function ringSize(text: string): string {
  if (!/^[1-9]\d*[KMG]?$/.test(text))
    throw new InvalidArgumentError("Expected a number of pages, or a size such as 256M.");
  return text;
}

function probeLimit(text: string): number {
  const limit = wholeNumber(text);
  if (limit < FEWEST_PROBES || limit > MOST_PROBES)
    throw new InvalidArgumentError(`Expected a number from ${FEWEST_PROBES} to ${MOST_PROBES}.`);
  return limit;
}

function runOf(command: string[], { pid, dryRun, mmapPages, json }: WhyOptions): Run {
  if (command.length) requireExecutable(command[0]);
  else if (pid === undefined && !dryRun) throw new InputError("give a command to run after --, or a process with -p");
  const note = (message: string): void => {
    process.stderr.write(`${styleFor(process.stderr).cyan("note")}: ${printable(message)}\n`);
  };
  return { command, pid, mmapPages, divertOutput: json ?? false, warn, note };
}

function warnOfUndecided(count: number, cure: string): void {
  if (count > 0)
    warn(
      `the condition could not be tested in ${counted(count, "call")}, where a value or the return was not seen; ${cure}`,
    );
}

function whyFunction([binary, name, ...command]: string[], options: WhyOptions): Promise<void> {
  if (name === undefined) throw new InputError("give a binary and a function, or --syscall NAME");
  if (options.follow || options.vmlinux) throw new InputError("--follow and --vmlinux go with --syscall");
  return withTarget(binary, { debugDirs: options.debugDir }, warn, async (target) => {
    const watch = planWatch(target, findFunction(target, name), options.maxProbes, warn);
    const run = runOf(command, options);
    if (options.dryRun) {
      const definitions = definitionsOfWatch(target, watch);
      const summary = { function: watch.name, probes: definitions.length, definitions };
      const text = `${definitions.map(printable).join("\n")}\n\n${counted(definitions.length, "probe")} would be set`;
      return print(`${options.json ? printableJson(summary) : text}\n`);
    }
    await inquire(target, watch, options.when, run, async (findings) => {
      warnOfUndecided(findings.undecided, "leave out --when to list every call");
      if (findings.matching.length + findings.others + findings.undecided === 0 && !target.isKernel)
        warn(`no probe was hit; check that the command runs ${target.path} itself, and not a copy or under sudo`);
      if (options.json) for (const call of findings.matching) await print(`${callAsJson(call, watch)}\n`);
      else await print(new WhyReport(watch, styleFor(process.stdout)).render(findings, options.when, options.limit));
    });
  });
}

function whySyscall(name: string, command: string[], options: WhyOptions): Promise<void> {
  const { when, maxProbes, follow = [], vmlinux, debugDir: debugDirs, json = false } = options;
  const run = runOf(command, options);
  return withInquiry({ name, when, maxProbes, follow, vmlinux, debugDirs }, run, async (inquiry) => {
    if (options.dryRun) return print(dryRunOf(inquiry, json));
    await answerInquiry(inquiry, run, async (answer) => {
      warnOfUndecided(answer.undecided, "a call that seccomp stops has no arguments");
      if (answer.total === 0) {
        warn(
          `no call to ${name} was seen; the C library may use another, such as openat for open, and those of 32-bit programs are not traced`,
        );
      }
      if (json) for (const call of answer.matching) await print(`${printableJson(describeCall(call, inquiry))}\n`);
      else await print(new SyscallReport(inquiry, styleFor(process.stdout)).render(answer, options.limit));
    });
  });
}

export function registerWhy(program: Command): void {
  const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  program
    .command("why")
    .description("show why a function or a system call failed")
    .usage("[options] (BINARY FUNCTION | --syscall NAME) -- COMMAND")
    .argument("[binary]", "the program, library, vmlinux or module that holds the function, with debug information")
    .argument("[function]", "a function's name, or FILE:FUNCTION")
    .argument("[command...]", "the command to run; with -p, it only says how long to watch")
    .option("--syscall <name>", "show where in the kernel this system call's errors come from; needs no debug package")
    .option("-p, --pid <pid>", "watch a running process, until it ends or Ctrl-C", wholeNumber)
    .option("--when <condition>", "a condition on ret and the parameters (default: all calls; with --syscall, ret < 0)")
    .option("--json", "print a line of JSON for each call; the command's own output goes to stderr")
    .option("--limit <count>", "the most calls to show in full", wholeNumber, 20)
    .option("--dry-run", "list the probes, and set none")
    .option("--max-probes <count>", "the most kernel probes to set", probeLimit, DEFAULT_PROBES)
    .option("--follow <function>", "with --syscall: probe below this kernel function first; can be repeated", repeated)
    .option("--vmlinux <file>", "with --syscall: the kernel with debug information, for lines")
    .option("--mmap-pages <size>", "the ring buffer for each CPU, in pages or as a size such as 256M", ringSize)
    .addOption(debugDirOption())
    .addHelpText(
      "after",
      "\nExamples:\n  sudo stackproof why ./server handle --when 'ret < 0' -- ./server --once\n  sudo stackproof why --syscall openat -p 4242",
    )
    .action((_binary, _name, _command, options: WhyOptions, { args }: Command) =>
      options.syscall === undefined ? whyFunction(args, options) : whySyscall(options.syscall, args, options),
    );
}
