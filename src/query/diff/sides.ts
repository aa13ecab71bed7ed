/** The runs of one side of a comparison, and what they say as a whole. */

import type { RecordingInfo } from "../../profile/recording-info.ts";
import { InputError } from "../../util/errors.ts";
import { printable } from "../../util/text.ts";
import type { Subject } from "../subject.ts";
import { mean } from "./margins.ts";
import type { DiffSide } from "./report.ts";

export interface Side {
  /** The recording or the folder. */
  file: string;
  command?: string;
  /** In the order that they were made, since the two sides' are paired by that. */
  runs: readonly Subject[];
}

type Exit = RecordingInfo["exit"];

/** The signals that end a recording on request. */
const STOPS = ["SIGINT", "SIGTERM", "SIGHUP"];

export function describeSide({ file, command, runs }: Side, scales: readonly number[]): DiffSide {
  const empty = runs.find(({ event }) => !event);
  if (empty && runs.every(({ event }) => !event))
    throw new InputError(printable(`${empty.file} has no samples to compare`));
  const exits = runs.flatMap(({ profile }) => profile.recording.exit ?? []);
  const exit = exits.find(({ status }) => status !== 0) ?? exits[0];
  return {
    file,
    ...(command !== undefined && { command }),
    runs: runs.length,
    event: typicalRun(runs).event?.name as string,
    total: mean(runs.map(({ total }, at) => scales[at] * total)),
    samples: Math.round(mean(runs.map(({ stacks }) => stacks.samples))),
    trusted: mean(runs.map(({ trusted }, at) => scales[at] * trusted)),
    ...(exit && { exit }),
  };
}

/** The one in the middle by weight, among those with samples. */
export function typicalRun(runs: readonly Subject[]): Subject {
  const sampled = runs.filter(({ event }) => event).sort((a, b) => a.total - b.total);
  return sampled[sampled.length >> 1];
}

export function requireOneUnit(runs: readonly Subject[]): void {
  const [first, ...others] = runs.filter(({ event }) => event);
  const other = others.find(({ unit }) => unit !== first.unit);
  if (!other) return;
  const [one, two] = [first, other].map(({ file, event, unit }) => `${file} counts ${event?.name} in ${unit}`);
  throw new InputError(printable(`${one}, and ${two}. Choose one event with --event, or add --weight samples`));
}

/** A shell gives 128 and the signal's number for a command that crashed: SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL or SIGSEGV. */
export function hasCrashed(exit: Exit): boolean {
  return exit?.signal ? !STOPS.includes(exit.signal) : [132, 134, 135, 136, 137, 139].includes(exit?.status ?? 0);
}

export function endsOtherwise(before: Exit, after: Exit): boolean {
  return hasCrashed(after) || Boolean(before && after && exitInWords(before) !== exitInWords(after));
}

export function exitInWords({ status, signal }: NonNullable<Exit>): string {
  return signal ? `was ended by ${signal}` : `exited with status ${status}`;
}

export function exitWarnings({ exit: before }: DiffSide, { exit: after }: DiffSide): string[] {
  if (!endsOtherwise(before, after) && !hasCrashed(before)) return [];
  const endings = [
    before && `the earlier command ${exitInWords(before)}`,
    after && `the later command ${exitInWords(after)}`,
  ];
  return [`${endings.filter(Boolean).join(", and ")}, so they may not have done the same work`];
}
