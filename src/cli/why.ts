import { type Command, InvalidArgumentError } from "commander";
import { findFunction } from "../host/probe/find.ts";
import { withTarget } from "../host/probe/target.ts";
import { requireExecutable } from "../host/program/executable.ts";
import { inquire } from "../host/why/inquiry.ts";
import { callAsJson, WhyReport } from "../host/why/report.ts";
import { planWatch } from "../host/why/watch.ts";
import { styleFor } from "../output/terminal/style.ts";
import { counted } from "../util/text.ts";
import { debugDirOption, wholeNumber } from "./options.ts";
import { print, warn } from "./terminal.ts";

interface WhyOptions {
  when?: string;
  json?: boolean;
  limit: number;
  mmapPages?: string;
  debugDir?: string[];
}

function ringSize(text: string): string {
  if (!/^[1-9]\d*[KMG]?$/.test(text))
    throw new InvalidArgumentError("Expected a number of pages, or a size such as 256M.");
  return text;
}

function why(binary: string, name: string, command: string[], options: WhyOptions): Promise<void> {
  return withTarget(binary, { debugDirs: options.debugDir }, warn, async (target) => {
    const watch = planWatch(target, findFunction(target, name), warn);
    requireExecutable(command[0]);
    const run = { command, mmapPages: options.mmapPages, divertOutput: options.json ?? false };
    const findings = await inquire(target, watch, options.when, run, warn);
    if (findings.undecided > 0) {
      warn(
        `the condition could not be tested in ${counted(findings.undecided, "call")}, where a value or the return was not seen; leave out --when to list every call`,
      );
    }
    if (findings.matching.length + findings.others + findings.undecided === 0) {
      warn(`no probe was hit; check that the command runs ${target.path} itself, and not a copy or under sudo`);
    }
    if (options.json) for (const call of findings.matching) await print(`${callAsJson(call, watch)}\n`);
    else await print(new WhyReport(watch, styleFor(process.stdout)).render(findings, options.when, options.limit));
  });
}

export function registerWhy(program: Command): void {
  program
    .command("why")
    .description("run a command, and show the statements that ran in the calls that failed")
    .usage("[options] <binary> <function> -- <command...>")
    .argument("<binary>", "the program or library that holds the function, with debug information")
    .argument("<function>", "a function's name, or FILE:FUNCTION")
    .argument("<command...>", "the command to run")
    .option("--when <condition>", "show the calls that meet this condition on ret and the parameters (default: all)")
    .option("--json", "print a line of JSON for each call; the command's own output goes to stderr")
    .option("--limit <count>", "the most calls to show in full", wholeNumber, 20)
    .option("--mmap-pages <size>", "the ring buffer for each CPU, in pages or as a size such as 256M", ringSize)
    .addOption(debugDirOption())
    .addHelpText("after", "\nExample:\n  sudo stackproof why ./server handle --when 'ret < 0' -- ./server --once")
    .action(why);
}
