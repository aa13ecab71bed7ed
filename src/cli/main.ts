import { Command, CommanderError } from "commander";
import { version } from "../../package.json";
import { InputError, isOutOfMemory, systemReason } from "../util/errors.ts";
import { briefHelp } from "./help.ts";
import { joinSupervisor, needsSupervisor, supervise } from "./supervisor.ts";
import { printError, printOutOfMemory } from "./terminal.ts";

const EXIT_BAD_INPUT = 2;
/** By the user's job, as `--help` lists them. A command's code is loaded only if it is run or described. */
const COMMANDS: Record<string, Record<string, () => Promise<(program: Command) => void>>> = {
  "Find what is slow:": {
    record: async () => (await import("./record.ts")).registerRecord,
    top: async () => (await import("./top.ts")).registerTop,
    timeline: async () => (await import("./timeline.ts")).registerTimeline,
    view: async () => (await import("./view.ts")).registerView,
    annotate: async () => (await import("./annotate.ts")).registerAnnotate,
    compare: async () => (await import("./compare.ts")).registerCompare,
    diff: async () => (await import("./diff.ts")).registerDiff,
  },
  "Know whether stacks are true:": {
    check: async () => (await import("./check.ts")).registerCheck,
    explain: async () => (await import("./explain.ts")).registerExplain,
    doctor: async () => (await import("./doctor.ts")).registerDoctor,
    demo: async () => (await import("./demo.ts")).registerDemo,
  },
  "Take a profile elsewhere:": {
    stacks: async () => (await import("./stacks.ts")).registerStacks,
    fix: async () => (await import("./fix.ts")).registerFix,
    archive: async () => (await import("./archive.ts")).registerArchive,
  },
  "Find why a call fails:": {
    why: async () => (await import("./why.ts")).registerWhy,
    probe: async () => (await import("./probe.ts")).registerProbe,
  },
};

async function main(): Promise<void> {
  const program = new Command("stackproof")
    .description("A profiler for Linux that says how far each figure can be believed.")
    .version(version)
    .configureHelp(
      process.argv[2] === "help" ? { subcommandTerm: (command) => command.name() } : { formatHelp: briefHelp },
    )
    .enablePositionalOptions()
    .exitOverride();
  const named = Object.values(COMMANDS)
    .flatMap(Object.keys)
    .find((name) => name === process.argv[2]);
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const [name, load] of Object.entries(commands)) if (!named || name === named) (await load())(program);
  }
  program.commandsGroup("Help:").helpCommand(true);
  if (!joinSupervisor())
    program.hook("preAction", async (_, command) =>
      (await needsSupervisor(command)) ? supervise(command) : undefined,
    );
  process.stdout.on("error", onOutputError);
  // Warnings that nobody reads are no reason to stop.
  process.stderr.on("error", () => {});
  await program.parseAsync();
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

main().catch(onFailure);
