/** The library. Whatever this file exports must keep working for ever. */

import { setImmediate } from "node:timers/promises";
import { loadProfile } from "./judge/load.ts";
import { flagsFor, readerOptions } from "./judge/option-flags.ts";
import { runsIn } from "./judge/runs.ts";
import { CHECK_DETAIL, countingDetail, type Detail } from "./judge/write/detail.ts";
import type { Cause } from "./profile/causes.ts";
import type { Profile } from "./profile/profile.ts";
import { withTailCalls } from "./profile/tail-calls.ts";
import type { Verdict } from "./profile/verdicts.ts";
import { check as report } from "./query/check.ts";
import type { Finding, Report } from "./query/check-report.ts";
import { Comparison } from "./query/diff/comparison.ts";
import type { DiffReport } from "./query/diff/report.ts";
import type { Side } from "./query/diff/sides.ts";
import { describeSample, type Frame, type Sample } from "./query/samples.ts";
import { type CountingOptions, Subject } from "./query/subject.ts";
import { top as rank, type TopQuestion, type TopReport } from "./query/top.ts";
import { InputError, systemReason } from "./util/errors.ts";

export type { Cause, DiffReport, Finding, Frame, Report, Sample, TopReport, Verdict };
export { InputError };

/** Which samples to read, and where their binaries are. A filter keeps the samples that match any of its entries. */
export interface Options {
  events?: readonly string[];
  pids?: readonly number[];
  tids?: readonly number[];
  /** Thread names. */
  comms?: readonly string[];
  /** Only this part, in seconds from the first sample or in percent: `1.5-2`, `3-`, `10%-20%`. */
  time?: string;
  /** Look for the recording's paths under this root. */
  symfs?: string;
  /** The programs that ran, for text that does not name them. */
  exes?: string[];
  /** perf's build-id cache. The default is `~/.debug`. */
  buildIdDir?: string;
  /** Folders to search for binaries and debug files. */
  debugDirs?: readonly string[];
  /** Archives, stackproof's or perf's, to take binaries and debug files from. */
  archives?: readonly string[];
  /** A file with the recorded kernel's symbols. */
  kallsyms?: string;
  /** The recorded kernel, with debug information. */
  vmlinux?: string;
  /** Addresses below this count as zeros. The default is 4096. */
  minAddress?: number;
  /** Is told of damage and of anything left out. Without it, warnings are dropped. */
  onWarning?: (message: string) => void;
}

export interface StacksOptions extends Options {
  /** Charge the functions or modules that match to their callers. Each is a name, or a regular expression. */
  hide?: readonly string[];
  /** Leave out the frames of language runtimes, schedulers and other plumbing. The default is false. */
  hideRuntime?: boolean;
  /** Cut false frames and put back missing ones. The default is false. */
  repair?: boolean;
  /** Repair, and also add tail-called functions. The default is false. */
  tailCalls?: boolean;
  /** Include inlined frames. The default is true. */
  inline?: boolean;
}

export interface TopOptions extends Options, TopQuestion {}

export interface DiffOptions extends Options, CountingOptions {
  /** The percentage by which a figure may vary beyond what was measured. The default is 10 with one run a side, else 0.5. */
  noise?: number;
}

const SAMPLES_PER_TURN = 1024;

/** Judges every stack in a recording, stacks as text or an archive. The result is what `check --json` prints. */
export async function check(file: string, options: Options = {}): Promise<Report> {
  return report(await load(file, options, CHECK_DETAIL), flagsFor(options));
}

/** Gives each sample as `stacks --format jsonl` prints it. */
export async function* stacks(file: string, options: StacksOptions = {}): AsyncIterable<Sample> {
  const { repair = false, tailCalls = false, inline = true, hide, hideRuntime } = options;
  const view = repair || tailCalls ? "repaired" : "recorded";
  const read = await load(file, options, {
    names: inline ? "lines" : "functions",
    samples: "each",
    onlyView: view,
    tailCalls,
    hide,
    hideRuntime,
  });
  const profile = tailCalls ? withTailCalls(read) : read;
  for (let sample = 0; sample < profile.samples.length; sample++) {
    yield describeSample(profile, sample, view, { inline, hideRuntime });
    // Yielding alone would let no timer or signal handler of the caller's run.
    if ((sample + 1) % SAMPLES_PER_TURN === 0) await setImmediate();
  }
}

/** The hottest functions. The result is what `top --json` prints. */
export async function top(file: string, options: TopOptions = {}): Promise<TopReport> {
  return rank(await load(file, options, countingDetail(options)), options);
}

/** What changed between two recordings, or two folders with one for each run. The result is what `diff --json` prints. */
export async function diff(before: string, after: string, options: DiffOptions = {}): Promise<DiffReport> {
  const count = async (file: string): Promise<Side> => {
    const runs: Subject[] = [];
    for (const run of runsIn(file)) runs.push(new Subject(await load(run, options, countingDetail(options)), options));
    return { file, runs };
  };
  return new Comparison(await count(before), await count(after), options.noise).report;
}

async function load(file: string, options: Options, detail: Detail): Promise<Profile> {
  try {
    return await loadProfile(file, { ...readerOptions((name) => options[name]), onWarning: options.onWarning }, detail);
  } catch (error) {
    throw systemReason(error) ? new InputError((error as Error).message, { cause: error }) : error;
  }
}
