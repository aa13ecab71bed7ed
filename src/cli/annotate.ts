import type { Command } from "commander";
import { CodeReader } from "../judge/code/reader.ts";
import { withProfiles } from "../judge/load.ts";
import { countingDetail } from "../judge/write/detail.ts";
import { sourceWarnings } from "../output/export/source-words.ts";
import { type AnnotationView, renderAnnotation } from "../output/terminal/annotation.ts";
import { acrossThreads } from "../profile/merged-traces.ts";
import { annotate, functionsNamed } from "../query/annotation.ts";
import { fullName } from "../query/function-names.ts";
import { Subject } from "../query/subject.ts";
import { printableJson, shellWord } from "../util/text.ts";
import { type CountingFlags, tableStyle, withWeighingOptions } from "./counting.ts";
import { DEFAULT_FILE, openOptions, sourceDirOption, withReaderOptions } from "./options.ts";
import { print, warn } from "./terminal.ts";

interface AnnotateFlags extends CountingFlags, AnnotationView {
  asm?: boolean;
  sourceDir?: string[];
}

const EXAMPLES = `
Examples:
  stackproof annotate parse
  stackproof annotate parse --asm
  stackproof annotate parse --source-dir /build/app=.`;

export function registerAnnotate(program: Command): void {
  const command = program
    .command("annotate")
    .description("show what each line or instruction of a function costs")
    .argument("<function>", "its name, or a part that no other has")
    .argument("[file]", "a recording, text or an archive; - is standard input", DEFAULT_FILE)
    .option("--asm", "show its instructions too")
    .option("--full", "leave nothing out of a long function")
    .addOption(sourceDirOption())
    .option("--json", "print every line and instruction as JSON")
    .addHelpText("after", EXAMPLES);
  withReaderOptions(withWeighingOptions(command)).action(show);
}

function show(name: string, file: string, flags: AnnotateFlags): Promise<void> {
  const options = { ...openOptions(file, flags), sourceDirs: flags.sourceDir };
  return withProfiles(file, options, async (source, opened) => {
    // The evidence says which binaries were found to be wrong.
    const profile = await source({ ...countingDetail({ ...flags, by: "line" }), evidence: true });
    const subject = new Subject(acrossThreads(profile), { ...flags, inline: true });
    const [{ functionId, module }, ...others] = functionsNamed(subject.stacks, name);
    const code = await new CodeReader(profile, opened, options).read(functionId, flags.asm ?? false);
    const annotation = annotate(subject, functionId, code);
    const { warnings, lines, instructions } = annotation;
    const names = others.map((other) => shellWord(`${fullName(other)} (${other.module})`));
    if (names.length > 0) warnings.push(`this is the one in ${module}; for another, give ${names.join(" or ")}`);
    warnings.push(...sourceWarnings(annotation));
    if (lines.length === 0)
      warnings.push(`there are no source lines for it in ${module}, since it has no debug information (-g)`);
    if (code.whyNoInstructions && instructions.length === 0)
      warnings.push(`its instructions cannot be shown: ${code.whyNoInstructions}`);
    warnings.forEach(warn);
    await print(
      flags.json ? `${printableJson(annotation)}\n` : renderAnnotation(annotation, flags, tableStyle(process.stdout)),
    );
  });
}
