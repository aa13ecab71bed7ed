import type { Command } from "commander";
import { flagsFor } from "../judge/option-flags.ts";
import { CHECK_DETAIL, type Detail } from "../judge/write/detail.ts";
import { renderModules } from "../output/terminal/modules.ts";
import { renderReport } from "../output/terminal/report.ts";
import { styleFor } from "../output/terminal/style.ts";
import { check, modulesOf, trustedShare } from "../query/check.ts";
import type { Report } from "../query/check-report.ts";
import type { Weight } from "../query/weights.ts";
import { refuseToOverwrite } from "../util/atomic-file.ts";
import { InputError } from "../util/errors.ts";
import { percent, printableJson } from "../util/text.ts";
import {
  DEFAULT_FILE,
  hideRuntimeOption,
  openOptions,
  percentage,
  type ReaderFlags,
  readProfile,
  withReaderOptions,
} from "./options.ts";
import { PAGE_DETAIL, pageWeightOption, withArgumentsOption, writePage } from "./page.ts";
import { print, printError, warn } from "./terminal.ts";

export interface CheckFlags extends ReaderFlags {
  json?: boolean;
  html?: string;
  weight?: Weight;
  failUnder?: number;
  verbose?: boolean;
  withArguments?: boolean;
}

export function withReportOptions(command: Command): Command {
  return command
    .option("--json", "print the report as JSON, one line for each file")
    .option("--html <out>", "also write a flame graph that shows which parts of it are true")
    .addOption(pageWeightOption())
    .addOption(withArgumentsOption())
    .addOption(hideRuntimeOption())
    .option("-v, --verbose", "show every finding in full, and the files used for each module");
}

export function registerCheck(program: Command): void {
  const command = program
    .command("check")
    .description("say which stacks are true, what broke the rest, and the cure")
    .argument("[files...]", "recordings, stacks as text or archives; - is standard input", [DEFAULT_FILE])
    .option("--fail-under <percent>", "exit 1 if fewer samples than this are whole or plausible", percentage(100))
    .addHelpText("after", "\nExample:\n  stackproof record -- ./app && stackproof check --fail-under 90");
  withReaderOptions(withReportOptions(command)).action(checkAll);
}

/** One unreadable file does not keep the others from being checked. */
async function checkAll(files: string[], flags: CheckFlags): Promise<void> {
  if (flags.html && files.length > 1) throw new InputError("--html takes one recording at a time");
  let status = 0;
  for (const [index, file] of files.entries()) {
    try {
      if (index > 0 && !flags.json) await print("\n");
      if (!passesGate(await printCheck(file, flags), flags.failUnder)) status ||= 1;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      printError(error.message);
      status = 2;
    }
    process.exitCode = status;
  }
}

export async function printCheck(file: string, flags: CheckFlags = {}): Promise<Report> {
  const { html, json, verbose, weight } = flags;
  if (weight && !html)
    warn(`verdicts count samples, and --weight only changes --html. For shares by ${weight}, use top`);
  if (html) refuseToOverwrite(html, [file]);
  const profile = await readProfile(file, flags, detailFor(flags));
  const readerFlags = flagsFor(openOptions(file, flags));
  const report = check(profile, readerFlags);
  report.warnings.forEach(warn);
  const modules = verbose ? modulesOf(profile) : undefined;
  if (html) await writePage(html, profile, { ...flags, opensOn: "verdicts", readerFlags });
  const style = styleFor(process.stdout);
  if (json) await print(`${printableJson({ ...report, modules })}\n`);
  else await print(renderReport(report, style, verbose) + renderModules(modules ?? [], style));
  return report;
}

function detailFor({ html, verbose }: CheckFlags): Detail {
  return html ? PAGE_DETAIL : verbose ? { ...CHECK_DETAIL, samples: "summed", evidence: true } : CHECK_DETAIL;
}

function passesGate(report: Report, least: number | undefined): boolean {
  const { trusted, of } = trustedShare(report);
  if (least === undefined || (100 * trusted >= least * of && (of > 0 || least === 0))) return true;
  const lost = of > report.samples ? ", counting the lost ones," : "";
  printError(
    `${report.file}: ${percent(trusted, of)} of samples${lost} are whole or plausible, which is under ${least}%`,
  );
  return false;
}
