/** `--help` fits a screen of 24 lines: it describes the common options and names the rest. `help COMMAND` describes them all. */

import type { Command, Help } from "commander";

/** A command that is not listed has few enough options to describe them all. */
const COMMON_OPTIONS: Record<string, string[]> = {
  record: ["--output", "--pid", "--blocked", "--html", "--verbose"],
  top: ["--by", "--callers", "--callees", "--limit", "--time", "--json"],
  timeline: ["--time", "--by", "--limit", "--json"],
  view: ["--output", "--no-open", "--source", "--time"],
  annotate: ["--asm", "--full", "--source-dir", "--json"],
  compare: ["--runs", "--prepare", "--fail-over", "--html", "--markdown", "--json"],
  diff: ["--fail-over", "--html", "--markdown", "--json"],
  check: ["--verbose", "--html", "--fail-under", "--json"],
  explain: ["--cause", "--sample", "--repair"],
  stacks: ["--output", "--format", "--repair", "--no-inline"],
  fix: ["--output", "--tail-calls"],
  archive: ["--output", "--with-recording", "--keep-stack-copies"],
  why: ["--syscall", "--when", "--pid", "--json"],
};
/** More would fill the screen. A wrong choice gets the whole list. */
const MOST_CHOICES = 8;

export function briefHelp(command: Command, help: Help): string {
  const head = [`Usage: ${help.commandUsage(command)}`, help.boxWrap(command.description(), help.helpWidth ?? 80)];
  return `${[...head, ...(command.parent ? optionLines(command, help) : commandLines(command, help))].join("\n")}\n`;
}

function commandLines(program: Command, help: Help): string[] {
  const groups = help.groupItems([...program.commands], [...program.commands], (command) => command.helpGroup());
  const width = Math.max(...program.commands.map((command) => command.name().length));
  return [
    ...[...groups].flatMap(([heading, commands]) => [
      heading,
      ...commands.map((command) => help.formatItem(command.name(), width, command.description(), help)),
    ]),
    "",
    "Start with `stackproof record -- ./app`. Each command has its own --help.",
  ];
}

function optionLines(command: Command, help: Help): string[] {
  const options = help.visibleOptions(command).filter(({ long }) => long !== "--help");
  const names = COMMON_OPTIONS[command.name()];
  const common = names?.flatMap((name) => options.filter(({ long }) => long === name)) ?? options;
  const rows = [
    ...help.visibleArguments(command).map((argument) => [argument.name(), help.argumentDescription(argument)]),
    ...common.map((option) => [
      option.flags,
      (option.argChoices?.length ?? 0) > MOST_CHOICES ? option.description : help.optionDescription(option),
    ]),
  ];
  const width = Math.max(...rows.map(([term]) => term.length));
  const lines = ["", ...rows.map(([term, text]) => help.formatItem(term, width, text, help))];
  const rest = options.filter((option) => !common.includes(option)).map(({ long }) => long);
  if (rest.length === 0) return lines;
  const more = `\`stackproof help ${command.name()}\` also describes ${rest.join(", ")}.`;
  return [...lines, "", help.boxWrap(more, help.helpWidth ?? 80)];
}
