import type { Command } from "commander";
import { reportBinary } from "../live/doctor/binaries.ts";
import { checkHost } from "../live/doctor/checks.ts";
import { doctorReport, renderDoctorReport } from "../live/doctor/report.ts";
import { inspectHost, withPerf } from "../live/machine/machine.ts";
import { styleFor } from "../output/terminal/style.ts";
import { printableJson } from "../util/text.ts";
import { debugDirOption } from "./options.ts";
import { print, warn } from "./terminal.ts";

async function doctor(names: string[], options: { json?: boolean; debugDir?: string[] }): Promise<void> {
  const binaries = names.map((name) => reportBinary(name, { debugDirs: options.debugDir }, warn));
  const host = withPerf(inspectHost());
  const report = doctorReport(host, checkHost(host), binaries);
  if (!report.canRecord) process.exitCode = 1;
  await print(options.json ? `${printableJson(report)}\n` : renderDoctorReport(report, styleFor(process.stdout)));
}

export function registerDoctor(program: Command): void {
  program
    .command("doctor")
    .description("say whether this machine and these binaries allow good recordings")
    .argument("[binary...]", "programs or libraries to look at; none is run")
    .option("--json", "print the report as JSON")
    .addOption(debugDirOption())
    .addHelpText("after", "\nExample:\n  stackproof doctor ./server")
    .action(doctor);
}
