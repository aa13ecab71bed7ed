/** Runs two commands under the recorder, again and again. */

import { spawnSync } from "node:child_process";
import { closeSync, mkdirSync, mkdtempSync, openSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Profile } from "../../profile/profile.ts";
import { exitInWords } from "../../query/diff/sides.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import { withFile } from "../../util/files.ts";
import { temporary } from "../../util/temporary.ts";
import { withRecording } from "../record/run.ts";
import { atOneRate, type PreparedCommand } from "./commands.ts";

export const SIDES = ["before", "after"] as const;

export interface Schedule {
  runs: number;
  warmup: number;
  /** Shell commands to run before each run: one for both sides, or one for each. */
  prepare?: readonly string[];
  ignoreFailure?: boolean;
  showOutput?: boolean;
  /** Where to keep the recordings, in a folder for each side. */
  folder?: string;
  onWarning: Warn;
  onProgress(done: number, all: number): void;
}

export class RunFailed extends InputError {
  constructor(
    message: string,
    readonly lastOutput: string[],
  ) {
    super(message);
  }
}

const [TAIL_BYTES, TAIL_LINES] = [4096, 20];
const STANDARD_ERROR = 2;

/** The profiles of each side. The two run in pairs, each in a random order, so that a machine that drifts favours neither. */
export async function runBoth(given: readonly PreparedCommand[], schedule: Schedule): Promise<Profile[][]> {
  const { runs, warmup } = schedule;
  const scratch = mkdtempSync(join(tmpdir(), "stackproof-compare-"));
  const removeScratch = temporary(scratch);
  try {
    const folders = SIDES.map((side) => emptyFolder(join(schedule.folder ?? scratch, side)));
    const profiles: Profile[][] = [[], []];
    const warmUps: Profile[] = [];
    let [commands, done] = [given, 0];
    for (let run = 1 - warmup; run <= runs; run++) {
      if (run === 1) commands = atOneRate(given, warmUps.splice(0));
      for (const side of Math.random() < 0.5 ? [0, 1] : [1, 0]) {
        schedule.onProgress(done++, 2 * (warmup + runs));
        const file =
          run > 0
            ? join(folders[side], `${String(run).padStart(String(runs).length, "0")}.data`)
            : join(scratch, "warm-up.data");
        const prepare = schedule.prepare?.[side] ?? schedule.prepare?.[0];
        const profile = await runOnce(commands[side], prepare, file, join(scratch, "output"), schedule);
        if (run > 0) profiles[side].push(profile);
        else warmUps[side] = profile;
        if (run <= 0 || !schedule.folder) rmSync(file, { force: true });
      }
    }
    return profiles;
  } finally {
    removeScratch();
  }
}

/** An earlier run that was left there would be counted with these. */
function emptyFolder(path: string): string {
  mkdirSync(path, { recursive: true });
  if (readdirSync(path).length > 0)
    throw new InputError(`${path} is not empty: remove it, or choose another folder with -o`);
  return path;
}

async function runOnce(
  command: PreparedCommand,
  prepare: string | undefined,
  file: string,
  outputPath: string,
  schedule: Schedule,
): Promise<Profile> {
  // Our standard output has the answer, which may be JSON.
  const output = schedule.showOutput ? STANDARD_ERROR : openSync(outputPath, "w");
  const input = openSync("/dev/null", "r");
  const descriptors = [input, output, output];
  const failed = (message: string): RunFailed =>
    new RunFailed(message, schedule.showOutput ? [] : lastLinesOf(outputPath));
  try {
    const prepared = prepare === undefined ? undefined : spawnSync("/bin/sh", ["-c", prepare], { stdio: descriptors });
    if (prepared && prepared.status !== 0) throw failed(`--prepare's command ${exitInWords(prepared)}: ${prepare}`);
    const { profile, ending } = await withRecording(
      { ...command, file, descriptors, gaugesSpeed: true },
      { onWarning: schedule.onWarning },
      async (outcome) => outcome,
    );
    if (ending.interrupted) throw new InputError("stopped before the last run");
    if (ending.status !== 0 && !schedule.ignoreFailure) {
      throw failed(
        `the command ${exitInWords(ending)}: ${command.line}. To compare it all the same, add --ignore-failure`,
      );
    }
    return profile;
  } finally {
    closeSync(input);
    if (output !== STANDARD_ERROR) closeSync(output);
  }
}

function lastLinesOf(path: string): string[] {
  const tail = withFile(path, (file) =>
    file.read(Math.max(file.size - TAIL_BYTES, 0), Math.min(file.size, TAIL_BYTES)),
  );
  return new TextDecoder().decode(tail).split("\n").filter(Boolean).slice(-TAIL_LINES);
}
