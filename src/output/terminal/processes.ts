/** Processes as a tree, with their command lines. */
import type { ProcessRow } from "../../query/processes.ts";
import type { TopReport } from "../../query/top.ts";
import { remember } from "../../util/memo.ts";
import { basename, grouped, percent, printable, shellCommand } from "../../util/text.ts";
import { amountIn, prose } from "./figures.ts";
import { type Cell, table } from "./layout.ts";
import type { Style } from "./style.ts";

const LEAST_COMMAND_WIDTH = 20;
/** Options of compilers, whose values are the next word. */
const TAKES_VALUE = /^-(o|I|D|L|MD|MMD|MF|MT|MQ|i[a-z]+|dump[a-z-]+|-param|-cfg|-extern|-out-dir|C)$/;

export function processBlocks(report: TopReport, whole: number, limit: number, style: Style): string[][] {
  const { processes = [], unit, weight } = report;
  const parentOf = ({ parent }: ProcessRow): ProcessRow | undefined =>
    parent === null ? undefined : processes[parent];
  const shown = new Set<ProcessRow>();
  for (const process of processes.slice(0, limit))
    for (let at: ProcessRow | undefined = process; at && !shown.has(at); at = parentOf(at)) shown.add(at);
  const children = new Map<ProcessRow | undefined, ProcessRow[]>();
  for (const process of [...shown].sort((a, b) => b.treeTotal - a.treeTotal))
    remember(children, parentOf(process), () => []).push(process);
  const ordered: [ProcessRow, string][] = [];
  const pending = (children.get(undefined) ?? [])
    .map((process): [ProcessRow, string, string] => [process, "", ""])
    .reverse();
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [process, prefix, indent] = next;
    ordered.push([process, prefix]);
    for (const [at, child] of (children.get(process) ?? []).toReversed().entries())
      pending.push([child, indent + (at === 0 ? "└─" : "├─"), indent + (at === 0 ? "  " : "│ ")]);
  }

  const isCpuTime = unit === "ns" && weight === "period" && !report.offCpu;
  const time = (ns: number | null): string => (ns === null ? "" : amountIn("ns", ns));
  const columns: [heading: string, text: (process: ProcessRow) => string][] = [
    ["share", ({ total }) => percent(total, whole)],
    ["tree", (process) => (process.treeTotal > process.total ? percent(process.treeTotal, whole) : "")],
    ["amount", ({ total }) => (isCpuTime ? "" : amountIn(unit, total))],
    ["CPU", ({ total, cpuNs }) => time(isCpuTime ? total : cpuNs)],
    ["wall", ({ wallNs }) => time(wallNs)],
    ["pid", ({ pid }) => (pid < 0 ? "" : String(pid))],
  ];
  const filled = columns
    .map(([heading, text]) => [heading, ...ordered.map(([process]) => text(process))])
    .filter((texts) => texts.slice(1).some(Boolean));
  const room = filled.reduce(
    (left, texts) => left - texts.reduce((most, { length }) => Math.max(most, length), 0) - 2,
    style.tableWidth,
  );
  const figuresAt = (row: number): Cell[] =>
    filled.map((texts, column) => ({
      text: texts[row],
      right: true,
      paint: row === 0 ? style.dim : column === 0 ? style.bold : undefined,
    }));
  const lines = table([
    [...figuresAt(0), { text: "process", paint: style.dim }],
    ...ordered.map(([process, prefix], at) => {
      const branches = prefix.slice(-Math.max(room - LEAST_COMMAND_WIDTH, 2));
      return [...figuresAt(at + 1), { text: branches + commandText(process, room - branches.length) }];
    }),
  ]);
  const notes = [
    filled.some(([heading]) => heading === "tree") && "The tree's share counts a process with all that it started.",
    shown.size < processes.length && `${grouped(processes.length - shown.size)} more with --limit.`,
    processes.every(({ words }) => words === null) && "Only `stackproof record` keeps command lines.",
  ];
  return [lines, prose(notes.filter(Boolean).join(" "), style).filter(Boolean).map(style.dim)];
}

/** Where room is short, the files that a command works on outlast its options: `cc1 … src/parse.c …`. */
function commandText({ command, words }: ProcessRow, room: number): string {
  const whole = printable(command);
  if (whole.length <= room || !words) return whole;
  const [program, ...rest] = words;
  const isOperand = (word: string, at: number): boolean =>
    !word.startsWith("-") && !TAKES_VALUE.test(rest[at - 1] ?? "");
  const operands = (shorten: (word: string) => string): string[] =>
    rest.map((word, at) => (isOperand(word, at) ? shellCommand([shorten(word)]) : "…"));
  const name = printable(program.includes(" ") ? program : basename(program));
  const forms = [
    [shellCommand(rest)],
    operands(String),
    operands((word) => (word.includes(" ") ? word : basename(word) || word)),
  ].map((parts) =>
    [name, ...parts]
      .join(" ")
      .replace(/…( …)+/g, "…")
      .trimEnd(),
  );
  return forms.find(({ length }) => length <= room) ?? `${forms[2].slice(0, Math.max(room - 1, LEAST_COMMAND_WIDTH))}…`;
}
