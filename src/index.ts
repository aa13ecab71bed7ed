/** The library. Whatever this file exports must keep working for ever. */

import { setImmediate } from "node:timers/promises";
import type { Analysis } from "./judge/analyze.ts";
import { type AnalyzeOptions, analyze } from "./judge/analyze.ts";
import type { Cause } from "./judge/causes/index.ts";
import { describeSample, type Frame, type Sample } from "./judge/described.ts";
import { flagsFor, readerOptions } from "./judge/option-flags.ts";
import type { Verdict } from "./judge/verify/judgement.ts";
import { diagnose } from "./query/check/report.ts";
import type { Finding, Report } from "./query/check/report-types.ts";
import { Comparison, type DiffReport } from "./query/diff.ts";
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

interface ShowingOptions extends Options {
  /** Leave out a language runtime's own frames among the program's functions. The default is false. */
  hideRuntime?: boolean;
}

export interface StacksOptions extends ShowingOptions {
  /** Cut false frames and put back missing ones. The default is false. */
  repair?: boolean;
  /** Repair, and also add tail-called functions. The default is false. */
  tailCalls?: boolean;
  /** Include inlined frames. The default is true. */
  inline?: boolean;
}

export interface TopOptions extends ShowingOptions, TopQuestion {}

export interface DiffOptions extends ShowingOptions, CountingOptions {
  /** The percentage by which a function may vary between runs, beyond sampling noise. The default is 10. */
  noise?: number;
}

const SAMPLES_PER_TURN = 1024;

/** Judges every stack in a recording, stacks as text or an archive. The result is what `check --json` prints. */
export function check(file: string, options: Options = {}): Promise<Report> {
  return withResults(file, options, {}, (results) => diagnose(results, flagsFor(options)));
}

/** Gives each sample as `stacks --format jsonl` prints it. Files are open from the loop's start until it is left. */
export async function* stacks(file: string, options: StacksOptions = {}): AsyncIterable<Sample> {
  const { repair = false, tailCalls = false, inline = true } = options;
  const analysis = await open(file, options, { keepSamples: true, tailCalls });
  try {
    let count = 0;
    for (const row of analysis.capture.log.rows()) {
      yield describeSample(analysis, row, repair || tailCalls, inline);
      // Yielding alone would let no timer or signal handler of the caller's run.
      if (++count % SAMPLES_PER_TURN === 0) await setImmediate();
    }
  } finally {
    analysis.close();
  }
}

/** The hottest functions. The result is what `top --json` prints. */
export function top(file: string, options: TopOptions = {}): Promise<TopReport> {
  return withResults(file, options, { keepSamples: true }, (results) => rank(results, options));
}

/** What changed between two recordings. The result is what `diff --json` prints. */
export async function diff(before: string, after: string, options: DiffOptions = {}): Promise<DiffReport> {
  const count = (file: string): Promise<Subject> =>
    withResults(file, options, { keepSamples: true }, (results) => new Subject(results, options));
  return new Comparison(await count(before), await count(after), options.noise).report;
}

async function withResults<T>(
  file: string,
  options: Options,
  extra: AnalyzeOptions,
  use: (results: Analysis) => T,
): Promise<T> {
  const analysis = await open(file, options, extra);
  try {
    return use(analysis);
  } finally {
    analysis.close();
  }
}

async function open(file: string, options: ShowingOptions, extra: AnalyzeOptions): Promise<Analysis> {
  const { onWarning, hideRuntime } = options;
  try {
    return await analyze(file, { ...readerOptions((name) => options[name]), onWarning, hideRuntime, ...extra });
  } catch (error) {
    throw systemReason(error) ? new InputError((error as Error).message, { cause: error }) : error;
  }
}
