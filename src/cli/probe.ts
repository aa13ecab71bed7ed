import { type Command, Option } from "commander";
import { FORMATS, type Format } from "../live/trace/probe/definitions.ts";
import { findFunction, findLine } from "../live/trace/probe/find.ts";
import { defineProbes, definitionLines, ProbeReport, probesAsJson } from "../live/trace/probe/report.ts";
import { withTarget } from "../live/trace/probe/target.ts";
import { styleFor } from "../output/terminal/style.ts";
import { InputError } from "../util/errors.ts";
import { debugDirOption } from "./options.ts";
import { print, warn } from "./terminal.ts";

interface ProbeOptions {
  format?: Format;
  statements?: boolean;
  json?: boolean;
  debugDir?: string[];
}

function probe(binary: string, query: string, options: ProbeOptions): Promise<void> {
  return withTarget(binary, { debugDirs: options.debugDir }, warn, async (target) => {
    const [, file, line] = query.match(/^(.+):(\d+)$/s) ?? [];
    const probed = defineProbes(
      target,
      file ? findLine(target, file, Number(line)) : findFunction(target, query),
      !file,
    );
    const withStatements = options.statements ?? file !== undefined;
    if (options.json) await print(probesAsJson(target, probed));
    else if (options.format) {
      const lines = definitionLines(probed, options.format, withStatements, warn);
      if (lines.length === 0) throw new InputError(`no probe on ${query} can be defined for ${options.format}`);
      await print(`${lines.join("\n")}\n`);
    } else await print(new ProbeReport(target, styleFor(process.stdout)).render(query, probed, withStatements));
  });
}

export function registerProbe(program: Command): void {
  program
    .command("probe")
    .description("list probe points for a function, its inlined copies and its lines")
    .argument("<binary>", "a program, a library or a vmlinux, with debug information")
    .argument("<function>", "a function's name, FILE:FUNCTION or FILE:LINE")
    .addOption(
      new Option("--format <tool>", "print only the definitions for one tool").choices(FORMATS).conflicts("json"),
    )
    .option("--statements", "define a probe for each statement too")
    .option("--json", "print everything as JSON")
    .addOption(debugDirOption())
    .addHelpText(
      "after",
      "\nExamples:\n  stackproof probe ./server parse_header\n  stackproof probe ./server http.c:120 --format bpftrace",
    )
    .action(probe);
}
