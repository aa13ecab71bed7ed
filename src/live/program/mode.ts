/** Chooses how to record a program's stacks. */

import { basename } from "node:path";
import { keepsFramePointersThroughout } from "../../binary/code/survey.ts";
import { MAX_DUMP } from "../../judge/plan/plan.ts";
import { byteSize } from "../../util/byte-size.ts";
import { percent } from "../../util/text.ts";
import type { BinarySurvey, ProgramSurvey } from "./survey.ts";

export interface ModeChoice {
  mode: "fp" | "dwarf";
  /** Bytes of stack to copy, should DWARF mode be used. */
  dumpSize: number;
  reason: string;
}

/** Room for the ordinary frames around a program's largest. perf's own 8 KiB cuts off many real stacks. */
const BASE_DUMP = 32768;
const DUMP_STEP = 8192;

/** A library of data and stubs, such as libpthread.so in newer glibc, has no code that could lack them. */
function keepsFramePointers(binary: BinarySurvey): boolean {
  return keepsFramePointersThroughout(binary) || (binary.system && binary.codeBytes === 0);
}

function nameOf(binary: BinarySurvey): string {
  return basename(binary.path);
}

/** The distribution's libraries all have a few large frames, in functions that seldom run. */
function dumpFor(binaries: BinarySurvey[]): [size: number, reason: string] {
  const own = binaries.filter((binary) => !binary.system);
  // Unwind tables do not state the size of a frame that they describe by its frame pointer.
  if (own.some((binary) => 2 * binary.withFramePointer > binary.functions)) return [MAX_DUMP, ""];
  const largest = Math.max(0, ...own.map((binary) => binary.largestFrame));
  if (largest < DUMP_STEP / 8) return [BASE_DUMP, ""];
  return [
    Math.min(MAX_DUMP, BASE_DUMP + Math.ceil(largest / DUMP_STEP) * DUMP_STEP),
    `; frames reach ${byteSize(largest)}`,
  ];
}

export function chooseMode({ binaries, runtime, paths }: ProgramSurvey): ModeChoice {
  const [dumpSize, frames] = dumpFor(binaries);
  const fp = (reason: string): ModeChoice => ({ mode: "fp", dumpSize, reason });
  const [program] = binaries;
  const recipe = runtime?.recipe(paths);
  if (recipe) return { mode: recipe.mode, dumpSize: MAX_DUMP, reason: recipe.modeReason };
  if (!program)
    return {
      mode: "dwarf",
      dumpSize: MAX_DUMP,
      reason: "the code is not known beforehand, and stack copies suit the most",
    };
  const lacking = binaries.filter((binary) => !keepsFramePointers(binary));
  if (lacking.length === 0) return fp("all of the code keeps frame pointers");
  if (!program.hasUnwindTables && keepsFramePointers(program)) {
    return fp(`${nameOf(program)} has frame pointers but no unwind tables`);
  }
  const [first] = lacking;
  const others =
    lacking.length > 1
      ? ` (${lacking.length - 1} more ${lacking.length > 2 ? "files lack" : "file lacks"} them too)`
      : "";
  const share = percent(first.bytesWithFramePointer, first.codeBytes);
  return { mode: "dwarf", dumpSize, reason: `${share} of ${nameOf(first)} keeps frame pointers${others}${frames}` };
}
