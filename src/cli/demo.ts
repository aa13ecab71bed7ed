import { join, relative } from "node:path";
import type { Command } from "commander";
import { type CheckFlags, printCheck, withReportOptions } from "./check.ts";

export function registerDemo(program: Command): void {
  const command = program
    .command("demo")
    .description("check a small recording that ships with its binaries")
    .addHelpText("after", "\nExample:\n  stackproof demo --html demo.html");
  withReportOptions(command).action(async (flags: CheckFlags) => {
    const file = join(__dirname, "../demo/demo.tar.gz");
    const nearby = relative(process.cwd(), file);
    await printCheck(nearby.startsWith("..") ? file : nearby, flags);
  });
}
