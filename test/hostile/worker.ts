/** Runs commands inside one long-lived process, which saves the start-up of each, and says how each one ended. */
import { Command, CommanderError } from "commander";
import { registerAnnotate } from "../../src/cli/annotate.ts";
import { registerArchive } from "../../src/cli/archive.ts";
import { registerCheck } from "../../src/cli/check.ts";
import { registerDiff } from "../../src/cli/diff.ts";
import { registerDoctor } from "../../src/cli/doctor.ts";
import { registerExplain } from "../../src/cli/explain.ts";
import { registerFix } from "../../src/cli/fix.ts";
import { registerProbe } from "../../src/cli/probe.ts";
import { registerStacks } from "../../src/cli/stacks.ts";
import { registerTimeline } from "../../src/cli/timeline.ts";
import { registerTop } from "../../src/cli/top.ts";
import { InputError } from "../../src/util/errors.ts";

const REGISTERS = {
  annotate: registerAnnotate,
  archive: registerArchive,
  check: registerCheck,
  diff: registerDiff,
  doctor: registerDoctor,
  explain: registerExplain,
  fix: registerFix,
  probe: registerProbe,
  stacks: registerStacks,
  timeline: registerTimeline,
  top: registerTop,
};
const KEPT_CHARACTERS = 1 << 18;
let output = "";

function capture(data, done) {
  if (output.length < KEPT_CHARACTERS) output += Buffer.from(data).toString();
  if (done) setImmediate(done);
  return true;
}
process.stdout.write = capture;
process.stderr.write = capture;

process.on("message", async (args) => {
  const program = new Command().exitOverride();
  REGISTERS[args[0]](program);
  output = "";
  const before = process.cpuUsage();
  let crash = "";
  await program.parseAsync(args, { from: "user" }).catch((error) => {
    if (error instanceof InputError) output += `error: ${JSON.stringify(error.message).replace(/[^ -~]/g, "?")}\n`;
    else crash = error instanceof CommanderError ? output : String(error?.stack ?? error);
  });
  const { user, system } = process.cpuUsage(before);
  process.send({ crash, output, seconds: (user + system) / 1e6, megabytes: process.resourceUsage().maxRSS / 1024 });
});
