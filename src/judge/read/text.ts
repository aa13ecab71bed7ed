import type { OtherInput } from "../../import/open.ts";
import { parseText } from "../../import/text/parse-text.ts";
import type { TextSummary } from "../../import/text/printed.ts";
import { Collector } from "../../import/text/translate/collector.ts";
import { TextModules } from "../../import/text/translate/modules.ts";
import { NamedBinaries } from "../../import/text/translate/named-binaries.ts";
import { Resolver } from "../../import/text/translate/resolver.ts";
import { Translator } from "../../import/text/translate/translator.ts";
import type { Workspace } from "../../import/workspace.ts";
import { InputError } from "../../util/errors.ts";
import { counted, grouped, printable } from "../../util/text.ts";
import type { ReadContext, Reader } from "./reader.ts";
import { Shapes } from "./text-shapes.ts";

const ESTIMATES = {
  total: "counts of samples are worked out from percentages; perf report -n prints them",
  percentages: "the report's heading is missing, so each 0.01% is counted as one sample",
};

export const TEXT: Reader<OtherInput> = { recognises: (input) => input.kind === "other", read };

async function read(input: OtherInput, workspace: Workspace, { name, warn, exes }: ReadContext): Promise<Shapes> {
  const { capture, sites } = workspace;
  const modules = new TextModules(capture);
  const collector = new Collector(capture);
  const binaries = new NamedBinaries(workspace, modules, exes, warn);
  const resolver = new Resolver(binaries, modules, collector, capture.info.events);
  try {
    const summary = await parseText(input.passingChunks(), capture.info, resolver).catch((error) => {
      throw error instanceof InputError && !error.message.startsWith(name)
        ? new InputError(`${name}: ${error.message}`)
        : error;
    });
    for (const message of warnings(summary)) warn(`${name}: ${message}`);
    const translator = new Translator(workspace, collector, modules, binaries.exes);
    translator.addSamples();
    translator.conventions.forEach(({ unwound, callers }, event) => {
      if (unwound) capture.info.events[event].userStacks = callers === "call" ? "lbr" : "dwarf";
    });
    return new Shapes(capture, sites, translator.frames.marks, translator.conventions);
  } finally {
    collector.log.close();
  }
}

function* warnings({
  unreadLines,
  firstUnread,
  estimatedFrom,
  repeats,
  countsMicroseconds,
}: TextSummary): Generator<string> {
  if (firstUnread) {
    const which = `line ${grouped(firstUnread.number)}: ${printable(firstUnread.text)}`;
    yield `${counted(unreadLines, "line")} not understood${unreadLines > 1 ? "; the first is" : ","} ${which}`;
  }
  if (estimatedFrom) yield ESTIMATES[estimatedFrom];
  if (repeats) yield `an excerpt is quoted again, and counts once: ${counted(repeats, "repeated sample")} left out`;
  if (countsMicroseconds) yield "its values are times off the CPU, so each microsecond is counted as one sample";
}
