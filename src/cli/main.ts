import { setFlagsFromString } from "node:v8";
import { Command, CommanderError } from "commander";
import { version } from "../../package.json";
import { InputError, isOutOfMemory, systemReason } from "../util/errors.ts";
import { registerArchive } from "./archive.ts";
import { registerCheck } from "./check.ts";
import { registerDemo } from "./demo.ts";
import { registerDiff } from "./diff.ts";
import { registerDoctor } from "./doctor.ts";
import { registerExplain } from "./explain.ts";
import { registerFix } from "./fix.ts";
import { registerProbe } from "./probe.ts";
import { registerRecord } from "./record.ts";
import { registerStacks } from "./stacks.ts";
import { joinSupervisor, needsSupervisor, supervise } from "./supervisor.ts";
import { printError, printOutOfMemory } from "./terminal.ts";
import { registerTop } from "./top.ts";
import { registerWhy } from "./why.ts";

// The library is this same bundle, so that the package holds the code once.
export * from "../index.ts";

const EXIT_BAD_INPUT = 2;
/** By the user's job, as `--help` lists them. */
const COMMANDS = {
  "Find what is slow:": [registerRecord, registerTop, registerDiff],
  "Know whether stacks are true:": [registerCheck, registerExplain, registerDoctor, registerDemo],
  "Take a profile elsewhere:": [registerStacks, registerFix, registerArchive],
  "Find why a call fails:": [registerWhy, registerProbe],
};

function main(): void {
  // A run lasts seconds, and most of its code is only briefly hot. V8's usual inlining makes optimising it cost about as
  // much as running it.
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=200");
  const program = new Command("stackproof")
    .description("Checks the call stacks in a perf recording against the machine code, and repairs what it can.")
    .version(version)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .enablePositionalOptions()
    .exitOverride()
    .addHelpText(
      "after",
      "\nExamples:\n  stackproof record -- ./app\n  stackproof top --callers malloc\n  stackproof check perf.data",
    );
  for (const [heading, registers] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const register of registers) register(program);
  }
  program.commandsGroup("Help:").helpCommand(true);
  if (!joinSupervisor())
    program.hook("preAction", (_, command) => (needsSupervisor(command) ? supervise(command) : undefined));
  process.stdout.on("error", onOutputError);
  // Warnings that nobody reads are no reason to stop.
  process.stderr.on("error", () => {});
  program.parseAsync().catch(onFailure);
}

function onOutputError(error: NodeJS.ErrnoException): void {
  // A reader such as `head` has all that it wants. The command goes on, since its exit status may be a gate.
  if (error.code === "EPIPE") return;
  printError(`cannot write the output: ${systemReason(error) ?? error.message}`);
  process.exit(EXIT_BAD_INPUT);
}

function onFailure(error: unknown): void {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
  if (isOutOfMemory(error)) printOutOfMemory();
  else if (error instanceof InputError || systemReason(error)) printError((error as Error).message);
  else if (!(error instanceof CommanderError)) {
    printError("this is a fault in stackproof; please report it with the lines below");
    console.error(error);
  }
}

if (require.main === module) main();
