/** The options and outputs that `diff` and `compare` share. */

import type { Command } from "commander";
import { withoutCommandArguments } from "../output/export/changes.ts";
import { diffMarkdown } from "../output/export/diff-markdown.ts";
import { diffSvg } from "../output/export/diff-svg.ts";
import { renderDiffHtml } from "../output/html/render.ts";
import { renderDiff } from "../output/terminal/diff.ts";
import type { Comparison } from "../query/diff/comparison.ts";
import { writeAtomically } from "../util/atomic-file.ts";
import { printableJson } from "../util/text.ts";
import { type CountingFlags, tableStyle } from "./counting.ts";
import { percentage } from "./options.ts";
import { print, warn } from "./terminal.ts";

export interface ComparingFlags extends CountingFlags {
  failOver?: number;
  noise?: number;
  html?: string;
  svg?: string;
  /** `true` is standard output. */
  markdown?: string | true;
  withArguments?: boolean;
  output?: string;
}

export function withComparingOptions(command: Command, gate: string): Command {
  return command
    .option("--fail-over <percent>", gate, percentage())
    .option("--html <file>", "also write a page to explore the change in")
    .option("--svg <file>", "also draw both flame graphs, coloured by the change")
    .option("--markdown [file]", "write a summary for a pull request")
    .option(
      "--noise <percent>",
      "what to allow beyond the measured variation (default: 10 with one run a side, else 0.5)",
      percentage(100),
    );
}

/** `--markdown A B` has no file name, though the parser takes A for one. */
export function bothSides(
  first: string,
  second: string | undefined,
  flags: ComparingFlags,
  command: Command,
): [string, string] {
  if (second !== undefined) return [first, second];
  if (typeof flags.markdown !== "string") command.error("error: missing required argument 'after'");
  const taken = flags.markdown;
  flags.markdown = true;
  return process.argv.lastIndexOf(taken) < process.argv.lastIndexOf(first) ? [taken, first] : [first, taken];
}

/** `-o` names a picture by its ending. */
export function withPictureOutput<Flags extends ComparingFlags>(flags: Flags): Flags {
  const kind = /\.(svg|html?)$/i.exec(flags.output ?? "")?.[1].toLowerCase();
  return kind ? { ...flags, output: undefined, [kind === "svg" ? "svg" : "html"]: flags.output } : flags;
}

export function filesToWrite({ html, svg, markdown }: ComparingFlags): string[] {
  return [html, svg, markdown].filter((path) => typeof path === "string");
}

export async function showComparison({ report, tree }: Comparison, flags: ComparingFlags): Promise<void> {
  const { html, svg, markdown, json, limit } = flags;
  const shared = flags.withArguments ? report : withoutCommandArguments(report);
  report.warnings.forEach(warn);
  if (json) await print(`${printableJson(report)}\n`);
  else
    await print(
      markdown === true ? diffMarkdown(shared, limit) : renderDiff(report, limit, tableStyle(process.stdout)),
    );
  if (html !== undefined) await writeAtomically(html, (file) => file.write(renderDiffHtml(shared, tree())));
  if (svg !== undefined) await writeAtomically(svg, (file) => file.write(diffSvg(shared, tree())));
  if (typeof markdown === "string") await writeAtomically(markdown, (file) => file.write(diffMarkdown(shared, limit)));
}
