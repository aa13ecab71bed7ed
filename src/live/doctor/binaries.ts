import { hasDwarf } from "../../binary/locate/debug-files.ts";
import type { LocateOptions } from "../../binary/locate/locator.ts";
import { locateStandalone } from "../../binary/locate/standalone.ts";
import { callGraphOf } from "../../judge/plan/plan.ts";
import type { Warn } from "../../util/errors.ts";
import { finalExecutable, findBinary } from "../program/executable.ts";
import { chooseMode } from "../program/mode.ts";
import { type BinarySurvey, surveyProgram } from "../program/survey.ts";

export interface FileReport {
  path: string;
  /** The share of code, by size and from 0 to 1, in functions that keep a frame pointer. Null if it is unknown. */
  framePointerShare: number | null;
  unwindTables: boolean;
  /** The most that was found. `exports` is only the names that the dynamic loader needs. */
  debugInfo: "dwarf" | "symbols" | "exports";
  debugFile?: string;
}

export interface BinaryReport extends FileReport {
  libraries: FileReport[];
  missingLibraries: string[];
  mode: "fp" | "dwarf";
  /** The argument for perf's `--call-graph`. */
  callGraph: string;
  reason: string;
}

function reportFile(survey: BinarySurvey, options: LocateOptions, warn: Warn): FileReport {
  const { locator, module } = locateStandalone(survey.path, options, warn);
  try {
    const debug = locator.debugFile(module);
    const hasSymbols = debug.elf || locator.binary(module).elf?.section(".symtab");
    return {
      path: survey.path,
      framePointerShare: survey.codeBytes ? survey.bytesWithFramePointer / survey.codeBytes : null,
      unwindTables: survey.hasUnwindTables,
      debugInfo: debug.elf && hasDwarf(debug.elf) ? "dwarf" : hasSymbols ? "symbols" : "exports",
      debugFile: debug.path,
    };
  } finally {
    locator.close();
  }
}

/** For a script, this reports on its interpreter. */
export function reportBinary(name: string, options: LocateOptions, warn: Warn): BinaryReport {
  const program = surveyProgram(finalExecutable(findBinary(name), []));
  const [own, ...libraries] = program.binaries.map((binary) => reportFile(binary, options, warn));
  const stacks = chooseMode(program);
  return {
    ...own,
    libraries,
    missingLibraries: program.missing,
    mode: stacks.mode,
    callGraph: callGraphOf(stacks),
    reason: stacks.reason,
  };
}
