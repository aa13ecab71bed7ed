/** What a program's binaries offer to someone who wants their stacks. */
import { readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { type Survey, surveyFramePointers } from "../../binary/code/survey.ts";
import { closeElf, openElf } from "../../binary/locate/elf-files.ts";
import { librariesOf } from "../../binary/locate/libraries.ts";
import { runtimeById, runtimeOf } from "../../binary/runtimes/index.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import { InputError } from "../../util/errors.ts";
import { isFileProblem, smallFile, unlessFileProblem } from "../../util/files.ts";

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
  /** The files that the runtime was recognised among. */
  paths: readonly string[];
}

export const UNKNOWN_PROGRAM: ProgramSurvey = { binaries: [], missing: [], paths: [] };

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
    runtime: surveys[0]?.go ? runtimeById("go") : runtimeOf(paths),
    paths,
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

/** A running process's executable, and then the rest of its code, with what it opened with dlopen. */
export function mappedFiles(pid: number): string[] {
  const maps = smallFile(`/proc/${pid}/maps`)?.toString() ?? "";
  const executable = unlessFileProblem(() => readlinkSync(`/proc/${pid}/exe`));
  const mapped = [...maps.matchAll(/^\S+ ..x. \S+ \S+ \d+ +(\/(?!memfd:|dev\/).*)$/gm)].map((match) => match[1]);
  return executable ? [...new Set([executable, ...mapped])] : [];
}

/** By the first process that has a runtime, which a shell may have started; otherwise by the code of them all. */
export function surveyProcesses(pids: readonly number[]): ProgramSurvey {
  const files = pids.map(mappedFiles);
  const managed = files.findIndex((paths) => runtimeOf(paths));
  const paths = managed < 0 ? [...new Set(files.flat())] : files[managed];
  return paths.length ? surveyFiles(paths, [], `/proc/${pids[Math.max(managed, 0)]}/root`) : UNKNOWN_PROGRAM;
}
