/**
 * Takes the machine's changing speed out of paired runs, by how long `SpeedGauge`'s fixed work took during each.
 *
 * How much a program follows the gauge is learnt from the pairs' sums. Swapping a pair leaves its sum as it is, so the tests
 * on the pairs' differences stay exact.
 */

import { jStat } from "jstat";
import type { RunFacts } from "../../profile/recording-info.ts";
import { FEWEST_PAIRS } from "./many-runs.ts";
import { mean } from "./margins.ts";

/** For each side, what to multiply each run's CPU time by. */
export type Scales = readonly (readonly number[])[];

/** Chances that runs which only vary would seem to follow the gauge, and would seem to move it. */
const [FOLLOWS_BY_CHANCE, MOVES_BY_CHANCE] = [0.05, 0.005];
const STEEPEST = 2;
/** A command that keeps more CPUs busy than the other can slow its own cores, and that is a cost of its own. */
const MOST_PARALLEL_RATIO = 1.1;

/** Undefined where the runs are best left as they are. */
export function scalesForSpeed(sides: readonly (readonly (RunFacts | undefined)[])[]): Scales | undefined {
  const pairs = sides[0].length;
  if (pairs < FEWEST_PAIRS || sides[1].length !== pairs) return undefined;
  if (!sides.flat().every((run) => run?.gaugeNs && run.cpuNs)) return undefined;
  const logsOf = (figureOf: (run: { gaugeNs: number; cpuNs: number; wallNs: number }) => number): number[][] =>
    sides.map((runs) => runs.map((run) => Math.log(figureOf(run as Parameters<typeof figureOf>[0]))));
  const [gauge, cpu] = [logsOf(({ gaugeNs }) => gaugeNs), logsOf(({ cpuNs }) => cpuNs)];
  const busyCpus = logsOf(({ cpuNs, wallNs }) => Math.max(cpuNs / wallNs, 1)).map(mean);
  if (Math.abs(busyCpus[1] - busyCpus[0]) > Math.log(MOST_PARALLEL_RATIO) || differ(gauge)) return undefined;
  const slope = slopeOf(centredSums(gauge), centredSums(cpu));
  if (!slope) return undefined;
  const usual = mean(gauge.flat());
  return gauge.map((runs) => runs.map((each) => Math.exp(Math.min(slope, STEEPEST) * (usual - each))));
}

const dot = (a: readonly number[], b: readonly number[]): number => a.reduce((sum, each, at) => sum + each * b[at], 0);

function centred(values: readonly number[]): number[] {
  const average = mean(values);
  return values.map((value) => value - average);
}

function centredSums([before, after]: number[][]): number[] {
  return centred(before.map((value, at) => value + after[at]));
}

function differ([before, after]: number[][]): boolean {
  const changes = before.map((value, at) => after[at] - value);
  const [pairs, spread] = [changes.length, centred(changes)];
  const error = Math.sqrt(dot(spread, spread) / (pairs - 1) / pairs);
  return Math.abs(mean(changes)) > jStat.studentt.inv(1 - MOVES_BY_CHANCE / 2, pairs - 1) * error;
}

/** By least squares, if it is shown to be above 0. */
function slopeOf(x: readonly number[], y: readonly number[]): number | undefined {
  const [slope, freedom] = [dot(x, y) / dot(x, x), x.length - 2];
  const rest = y.map((value, at) => value - slope * x[at]);
  const error = Math.sqrt(dot(rest, rest) / freedom / dot(x, x));
  return slope > jStat.studentt.inv(1 - FOLLOWS_BY_CHANCE, freedom) * error ? slope : undefined;
}
