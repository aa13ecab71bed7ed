/** What a program's binaries offer to someone who wants their stacks. */
import { readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { type Survey, surveyFramePointers } from "../../code/survey.ts";
import { closeElf, isFileProblem, openElf, smallFile, unlessFileProblem } from "../../input/files.ts";
import { type Runtime, runtimeOf } from "../../plan/runtimes.ts";
import { InputError } from "../../util/errors.ts";
import { librariesOf } from "./libraries.ts";

export interface BinarySurvey extends Survey {
  path: string;
  /** One of the distribution's libraries. */
  system: boolean;
  go: boolean;
}

export interface ProgramSurvey {
  /** The executable, then its libraries. Empty when nothing is known about the code. */
  binaries: BinarySurvey[];
  /** Libraries that were not found or could not be read. */
  missing: string[];
  runtime?: Runtime;
}

export const UNKNOWN_PROGRAM: ProgramSurvey = { binaries: [], missing: [] };

/** A larger binary is judged by an even spread of its functions. */
const SURVEYED_FUNCTIONS = 5000;

function surveyBinary(path: string, root: string): BinarySurvey {
  const elf = openElf(root + path);
  try {
    const system = /^(\/usr)?\/lib(32|64|\/\w+-linux-\w+)?$/.test(dirname(path));
    return {
      path,
      system,
      go: elf.isGo,
      ...surveyFramePointers(elf, SURVEYED_FUNCTIONS),
    };
  } finally {
    closeElf(elf);
  }
}

function surveyFiles(paths: string[], missing: string[], root: string): ProgramSurvey {
  const surveys = paths.map((path) => unlessFileProblem(() => surveyBinary(path, root)));
  return {
    binaries: surveys[0] ? surveys.filter((survey) => survey !== undefined) : [],
    missing: [...missing, ...paths.filter((_, index) => !surveys[index])],
    runtime: runtimeOf(paths),
  };
}

/** Throws `InputError` for a file that is not ELF. */
export function surveyProgram(path: string): ProgramSurvey {
  try {
    const { found, missing } = librariesOf(path);
    return surveyFiles([path, ...found], missing, "");
  } catch (error) {
    throw isFileProblem(error) ? new InputError(`${path}: ${error.message}`) : error;
  }
}

/** A running process's mappings also show what it opened with dlopen. */
export function surveyProcess(pid: string): ProgramSurvey {
  const maps = smallFile(`/proc/${pid}/maps`)?.toString() ?? "";
  const executable = unlessFileProblem(() => readlinkSync(`/proc/${pid}/exe`));
  if (!executable) return UNKNOWN_PROGRAM;
  const mapped = [...maps.matchAll(/^\S+ ..x. \S+ \S+ \d+ +(\/(?!memfd:|dev\/).*)$/gm)].map((match) => match[1]);
  return surveyFiles([...new Set([executable, ...mapped])], [], `/proc/${pid}/root`);
}
