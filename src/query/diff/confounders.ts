/** Differences between two recordings that would pass for changes in the program. */

import { counted, percent } from "../../util/text.ts";
import { STACK_KINDS } from "../check-report.ts";
import { isUnnamed } from "../counted-stacks.ts";
import type { Subject } from "../subject.ts";

const LARGE_SHARE = 0.05;
const LARGE_RATE_RATIO = 2;
const FEW_SAMPLES = 100;

/** The share that is on whole or plausible stacks before and after, over all the runs, as the report's heading gives it. */
type Trusted = readonly [number, number];
type Check = (before: Subject, after: Subject, trusted: Trusted) => string | undefined;

const isUserOnly = ({ event }: Subject): boolean => event?.omitsKernel ?? false;

function shareInKernel({ stacks, total }: Subject): number {
  return stacks.selfWhere(({ space }) => space === "kernel") / total;
}

function shareUnnamed({ stacks, total }: Subject): number {
  return stacks.selfWhere(isUnnamed) / total;
}

/** "80% before and 20% after", if the two are far enough apart. */
function differing(was: number, is: number): string | undefined {
  return Math.abs(was - is) >= LARGE_SHARE ? `${percent(was, 1)} before and ${percent(is, 1)} after` : undefined;
}

const CHECKS: Check[] = [
  (before, after) =>
    before.event?.quantity === after.event?.quantity
      ? undefined
      : `the events differ: ${before.event?.name} before and ${after.event?.name} after`,
  (before, after) => {
    if (isUserOnly(before) === isUserOnly(after)) return undefined;
    const sampled = isUserOnly(before) ? after : before;
    return `only ${sampled.file} sampled the kernel, which has ${percent(shareInKernel(sampled), 1)} of its weight; that is no change in the program`;
  },
  (before, after) => {
    const [was, is] = [before, after].map(({ event }) => STACK_KINDS[event?.userStacks ?? "none"]);
    return was === is
      ? undefined
      : `stacks were recorded differently (${was} before, ${is} after), which changes totals and the cost of sampling`;
  },
  (_before, _after, trusted) => {
    const shares = differing(...trusted);
    return (
      shares &&
      `the stacks differ in quality: whole or plausible ones are ${shares}. Totals move with that, and self does not`
    );
  },
  (before, after) => {
    const shares = differing(shareUnnamed(before), shareUnnamed(after));
    return (
      shares && `code without names has ${shares}, so functions may only seem to come or go. stackproof check says why`
    );
  },
  (before, after) => {
    if (
      before.isOffCpu ||
      [before, after].some(
        ({ event, unit, weight }) =>
          event?.periodUnit !== "nanoseconds" || (unit === "samples" && weight !== "samples"),
      )
    )
      return undefined;
    const [was, is] = [before, after].map(({ stacks }) => stacks.period / stacks.samples);
    if (was === 0 || is === 0) return undefined;
    const ratio = Math.max(was / is, is / was);
    if (ratio < (before.weight === "samples" ? 1 + LARGE_SHARE : LARGE_RATE_RATIO)) return undefined;
    const effect =
      before.weight === "samples" ? "so counts of samples cannot be compared" : "and sampling itself takes time";
    return `${(was < is ? before : after).file} was sampled ${ratio.toFixed(1)} times as often, ${effect}`;
  },
];

/** Each is a typical one of its side's `runs`. */
export function confounders(before: Subject, after: Subject, runs: number, trusted: Trusted): string[] {
  return [
    ...CHECKS.flatMap((check) => check(before, after, trusted) ?? []),
    ...[before, after].flatMap((run) => shortfalls(run, runs)),
  ];
}

function shortfalls({ file, lostSamples, stacks: { samples }, total, isOffCpu }: Subject, runs: number): string[] {
  return [
    ...(total === 0 ? [`the samples of ${file} have no weight; --weight samples compares their number`] : []),
    ...(lostSamples >= 0.01 * samples
      ? [`${file} lost ${counted(lostSamples, "sample")}, so its weights are too low`]
      : []),
    ...(runs * samples < FEW_SAMPLES && !isOffCpu
      ? [`${file} has only ${counted(samples, "sample")}, which hides all but large changes`]
      : []),
  ];
}
