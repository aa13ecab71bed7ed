import { existsSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { openPerfFile, RECORD, recordsOf } from "../perf-data/file.ts";
import { writeRepeated } from "../perf-data/repeat.ts";
import { bareEnvironment, record } from "../tools.ts";
import { buildWorkload } from "../workloads.ts";

export interface Recording {
  path: string;
  samples: number;
  processes: number;
  megabytes: number;
}

/** What to record: a shell command, run in a loop until one of the recording's measures is about `target`. */
interface Recipe {
  name: string;
  perfOptions: string[];
  programs: string[];
  round: string;
  /** How many rounds to try, to learn what each adds. */
  trialRounds: number;
  measure: "samples" | "processes" | "megabytes";
  target: number;
}

const FRAME_POINTERS = ["-F", "20000", "-g"];

function mixedWork(folder: string): Pick<Recipe, "programs" | "round" | "trialRounds"> {
  const programs = [buildWorkload("orders-clang", folder), buildWorkload("calc-gcc", folder)];
  return { programs, round: '"$1" 100; "$2" 300', trialRounds: 1 };
}

export function framePointerRecording(folder: string, samples: number): Recording {
  const recipe = { name: `fp-${samples}`, perfOptions: FRAME_POINTERS, ...mixedWork(folder) };
  return recorded(folder, { ...recipe, measure: "samples", target: samples });
}

export function dwarfRecording(folder: string, megabytes: number): Recording {
  const perfOptions = ["-F", "5000", "--call-graph", "dwarf"];
  const recipe = { name: `dwarf-${megabytes}mb`, perfOptions, ...mixedWork(folder) };
  return recorded(folder, { ...recipe, measure: "megabytes", target: megabytes });
}

/** Two processes at a time, of a few milliseconds each, as in a parallel build. */
export function shortProcessRecording(folder: string, processes: number): Recording {
  const work = { ...mixedWork(folder), round: '"$1" 1 & "$2" 3; wait', trialRounds: 50 };
  const recipe = { name: `processes-${processes}`, perfOptions: ["-F", "5000", "-g"], ...work };
  return recorded(folder, { ...recipe, measure: "processes", target: processes });
}

export function distinctRecording(folder: string, samples: number): Recording {
  const work = { programs: [buildWorkload("maze", folder)], round: '"$1" 2000', trialRounds: 1 };
  const recipe = { name: `distinct-${samples}`, perfOptions: FRAME_POINTERS, ...work };
  return recorded(folder, { ...recipe, measure: "samples", target: samples });
}

export function repeatedRecording({ path }: Recording, copies: number): Recording {
  const repeated = path.replace(/\.data$/, `-x${copies}.data`);
  if (!existsSync(repeated) || statSync(repeated).mtimeMs < statSync(path).mtimeMs) {
    console.error(`Writing ${basename(repeated)}`);
    writeRepeated(openPerfFile(path), copies, repeated);
  }
  return surveyed(repeated);
}

function recorded(folder: string, recipe: Recipe): Recording {
  const path = join(folder, `${recipe.name}.data`);
  if (existsSync(path)) return surveyed(path);
  console.error(`Recording ${basename(path)}`);
  const trialPath = `${path}.trial`;
  const trial = recordRounds(trialPath, recipe, recipe.trialRounds, folder);
  rmSync(trialPath);
  const rounds = Math.ceil((recipe.trialRounds * recipe.target) / trial[recipe.measure]);
  return recordRounds(path, recipe, rounds, folder);
}

function recordRounds(path: string, { perfOptions, programs, round }: Recipe, rounds: number, home: string): Recording {
  const loop = `i=0; while [ $((i += 1)) -le ${rounds} ]; do ${round}; done`;
  record(path, perfOptions, ["sh", "-ec", loop, "sh", ...programs], bareEnvironment(home));
  return surveyed(path);
}

/** Reading the whole file also brings it into the page cache, so that no timed run waits for the disk. */
function surveyed(path: string): Recording {
  const pids = new Set<number>();
  let samples = 0;
  for (const { type, bytes } of recordsOf(openPerfFile(path))) {
    if (type !== RECORD.sample) continue;
    samples++;
    pids.add(bytes.readUInt32LE(16));
  }
  return { path, samples, processes: pids.size, megabytes: statSync(path).size / 1e6 };
}
