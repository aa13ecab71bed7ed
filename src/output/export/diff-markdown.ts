/** A comparison as a comment for a pull request. */

import { type DiffReport, type DiffRow, verdictIn } from "../../query/diff/report.ts";
import { fullName } from "../../query/function-names.ts";
import { unitFromReport } from "../../query/subject.ts";
import { basename, counted, printable } from "../../util/text.ts";
import { amountOf, relative } from "./amounts.ts";
import { briefName } from "./brief-names.ts";
import {
  changedRows,
  conclusionOf,
  functionsInWords,
  headlinesOf,
  intervalInWords,
  methodInWords,
  unseenChanges,
} from "./verdict-words.ts";

const FIGURES = ["Before", "After", "Change", "95% interval", "Verdict"];

export function diffMarkdown(report: DiffReport, limit: number): string {
  const { before, after, order } = report;
  const { own, callers, callersFirst } = changedRows(report);
  const headlines = headlinesOf(report).map(({ label, unit, before, after, change, verdict }) => [
    plain(label),
    amountOf(before, unit),
    amountOf(after, unit),
    relative(before, after),
    intervalInWords(change, unit),
    verdict,
  ]);
  const tables = [
    functionTable(report, own.slice(0, limit), order),
    functionTable(report, callers.slice(0, limit), "total"),
  ];
  const sides = [before, after].map(({ command, file, runs }) => `${code(command ?? file)} (${counted(runs, "run")})`);
  const blocks = [
    `### ${plain(conclusionOf(report))}`,
    sides.join(" → "),
    tableOf("", headlines),
    ...report.warnings.map((warning) => `> Warning: ${plain(warning)}`),
    ...unseenChanges(report),
    functionsInWords(report),
    ...(callersFirst ? tables.reverse() : tables),
    `<sub>${methodInWords(report)}</sub>`,
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function functionTable(report: DiffReport, rows: DiffRow[], column: "self" | "total"): string {
  const unit = unitFromReport(report.unit);
  const lines = rows.map((row) => {
    const [was, is] = [row.before[column], row.after[column]];
    const { verdict, change } = verdictIn(row, column, report);
    const name = `${code(fullName({ ...row, function: briefName(row.function) }))} in ${code(basename(row.module))}`;
    return [
      name.replaceAll("|", "\\|"),
      amountOf(was, unit),
      amountOf(is, unit),
      relative(was, is),
      intervalInWords(change, unit),
      verdict,
    ];
  });
  return rows.length > 0 ? tableOf(column === "self" ? "Function itself" : "Function with its callees", lines) : "";
}

function tableOf(heading: string, rows: string[][]): string {
  return [[heading, ...FIGURES], ["---", "--:", "--:", "--:", "--:", "---"], ...rows]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}

/** A span ends only at a run of as many backticks as it began with. */
function code(text: string): string {
  const longest = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const [fence, space] = ["`".repeat(longest + 1), longest > 0 ? " " : ""];
  return fence + space + printable(text) + space + fence;
}

function plain(text: string): string {
  return printable(text).replace(/[\\`*_[\]<>|~&#@!$]/g, "\\$&");
}
