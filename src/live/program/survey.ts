/** What a program's binaries offer to someone who wants their stacks. */
import { readlinkSync } from "node:fs";
import { dirname } from "node:path";
import { keepsFramePointersThroughout, type Survey, surveyFramePointers } from "../../binary/code/survey.ts";
import { ElfFile } from "../../binary/formats/elf.ts";
import { closeElf, openElf } from "../../binary/locate/elf-files.ts";
import { librariesOf } from "../../binary/locate/libraries.ts";
import { runtimeById, runtimeOf } from "../../binary/runtimes/index.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import { InputError } from "../../util/errors.ts";
import { isFileProblem, smallFile, unlessFileProblem, withFile } from "../../util/files.ts";

export interface BinarySurvey extends Survey {
  path: string;
  /** One of the distribution's libraries. */
  system: boolean;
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

const isSystemLibrary = (path: string): boolean => /^(\/usr)?\/lib(32|64|\/\w+-linux-\w+)?$/.test(dirname(path));

const isGo = (path: string): boolean =>
  unlessFileProblem(() => withFile(path, (file) => new ElfFile(file).isGo)) ?? false;

function surveyBinary(path: string, root: string): BinarySurvey {
  const elf = openElf(root + path);
  try {
    return {
      path,
      system: isSystemLibrary(path),
      ...surveyFramePointers(elf, SURVEYED_FUNCTIONS),
    };
  } finally {
    closeElf(elf);
  }
}

/** `toChooseMode` leaves out the files that could not change that choice, since the command is waiting to start. */
function surveyFiles(paths: string[], missing: string[], root: string, toChooseMode: boolean): ProgramSurvey {
  const runtime = isGo(root + paths[0]) ? runtimeById("go") : runtimeOf(paths);
  if (toChooseMode && runtime) return { binaries: [], missing: [], runtime, paths };
  const [binaries, unread]: [BinarySurvey[], string[]] = [[], []];
  for (const path of paths) {
    const needsCopies = binaries.some((binary) => binary.codeBytes > 0 && !keepsFramePointersThroughout(binary));
    if (toChooseMode && needsCopies && isSystemLibrary(path)) continue;
    const survey = unlessFileProblem(() => surveyBinary(path, root));
    if (survey) binaries.push(survey);
    else unread.push(path);
  }
  return { binaries: unread[0] === paths[0] ? [] : binaries, missing: [...missing, ...unread], runtime, paths };
}

/** Throws `InputError` for a file that is not ELF. */
export function surveyProgram(path: string, toChooseMode = false): ProgramSurvey {
  try {
    const { found, missing } = librariesOf(path);
    return surveyFiles([path, ...found], missing, "", toChooseMode);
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
  return paths.length ? surveyFiles(paths, [], `/proc/${pids[Math.max(managed, 0)]}/root`, true) : UNKNOWN_PROGRAM;
}
