/** Compares two sides, each of one run or of many. */

import type { RunFacts } from "../../profile/recording-info.ts";
import { Column } from "../../util/column.ts";
import { lazy, remember } from "../../util/memo.ts";
import { CallTree, ROOT } from "../call-tree.ts";
import { type Place, placeIndexOf } from "../counted-stacks.ts";
import type { Interval } from "../intervals.ts";
import { Matching } from "../matching.ts";
import { StackPlacer } from "../stack-placer.ts";
import type { Subject } from "../subject.ts";
import { type Key, Sums } from "../sums.ts";
import { type Shares, sharesOf } from "../top.ts";
import { isWait } from "../weights.ts";
import { confounders } from "./confounders.ts";
import { explainingCallers } from "./explain.ts";
import { BIAS_PERCENT, ManyRunMargins } from "./many-runs.ts";
import { type DiffTree, type Margins, mean, type Series } from "./margins.ts";
import { ASSUMED_PERCENT, OneRunMargins } from "./one-run.ts";
import { type ChangeVerdict, type DiffReport, type DiffRow, hasChanged, type Overall } from "./report.ts";
import {
  describeSide,
  endsOtherwise,
  exitWarnings,
  hasCrashed,
  requireOneUnit,
  type Side,
  typicalRun,
} from "./sides.ts";
import { type Scales, scalesForSpeed } from "./speed.ts";
import { changeOf, FUNCTION_SAME_WITHIN_PERCENT, overallOf, SAME_WITHIN_PERCENT, verdictOf } from "./verdicts.ts";

/** Waits are timed and not sampled, so only this share of the total keeps the jitter of short ones from being marked. */
const LEAST_SHARE_OF_WAITS = 0.01;

/** One function on both sides. */
interface Matched {
  key: Key;
  place: Place;
  /** Its sums in each side's mean run. */
  was: Sums;
  is: Sums;
  self: Series;
  total: Series;
}

export class Comparison {
  readonly report: DiffReport;
  readonly tree = lazy(() => this.mergeStacks());
  private readonly matching: Matching;
  private readonly matched: Matched[];
  private readonly margins: Margins;
  /** For the runs' weights. */
  private readonly scales: Scales;

  /** `noisePercent` is how much any figure may vary beyond what was measured. */
  constructor(
    private readonly before: Side,
    private readonly after: Side,
    noisePercent?: number,
  ) {
    const isCpuTime = [...before.runs, ...after.runs].every(weighsCpuTime);
    const forSpeed = isCpuTime
      ? scalesForSpeed([before, after].map(({ runs }) => runs.map(({ profile }) => profile.recording.run)))
      : undefined;
    this.scales = forSpeed ?? [before, after].map(({ runs }) => runs.map(() => 1));
    const sides = { before: describeSide(before, this.scales[0]), after: describeSide(after, this.scales[1]) };
    requireOneUnit([...before.runs, ...after.runs]);
    const [earlier, later] = [typicalRun(before.runs), typicalRun(after.runs)];
    const order = later.isOffCpu ? "total" : "self";
    const [old, current] = [before, after].map(({ runs }) => runs.map(({ stacks }) => stacks));
    this.matching = new Matching(old, current);
    const sizeOf = ({ was, is }: Matched, column: "self" | "total"): number => Math.abs(is[column] - was[column]);
    this.matched = this.matchFunctions().sort(
      (a, b) => sizeOf(b, order) - sizeOf(a, order) || sizeOf(b, "total") - sizeOf(a, "total"),
    );

    const runs = Math.min(before.runs.length, after.runs.length);
    const percent = noisePercent ?? (runs > 1 ? BIAS_PERCENT : ASSUMED_PERCENT);
    const floor = isWait(later.weight) ? LEAST_SHARE_OF_WAITS * Math.max(sides.before.total, sides.after.total) : 0;
    const weights = this.seriesOf(
      ({ total }, scale) => scale * total,
      ({ whole }) => whole.variance,
    ) as Series;
    this.margins =
      runs > 1
        ? new ManyRunMargins(
            weights,
            this.matched.flatMap(({ self, total }) => [self, total]),
            percent / 100,
            floor,
          )
        : new OneRunMargins(
            this.matched.map(({ self }) => self),
            percent / 100,
            floor,
          );

    // A run that crashed took less time, which nobody should read as faster.
    const isComparable = hasCrashed(sides.before.exit) === hasCrashed(sides.after.exit);
    const overall = (series: Series, scale?: number, isSecondary?: boolean): Overall => ({
      ...overallOf(series, this.margins, scale, isSecondary),
      ...(!isComparable && { verdict: "undecided", moreRuns: null }),
    });
    const times = this.timesOf(overall, weights, weighsCpuTime(later));
    const { verdict, change, smallestChange, moreRuns } = times.cpu ?? overall(weights);
    const functions = this.rowsOf(order, (interval, own) =>
      isComparable ? verdictOf(interval, sides.before.total, own) : "undecided",
    );
    for (const row of explainingCallers(functions, this.tree)) functions[row].explains = true;
    const ownWarnings = [...before.runs, ...after.runs].flatMap(({ warnings }) => warnings);
    this.report = {
      ...{ schemaVersion: 1, event: sides.after.event, weight: later.weight, unit: later.unit, runs, ...sides },
      ...{
        verdict,
        change,
        smallestChange,
        moreRuns,
        significant: hasChanged(verdict),
        sameWithin: { whole: SAME_WITHIN_PERCENT, function: FUNCTION_SAME_WITHIN_PERCENT },
      },
      ...times,
      endedOtherwise: endsOtherwise(sides.before.exit, sides.after.exit),
      order,
      noise: { percent, drift: Number(this.margins.boxes.drift.toFixed(3)) },
      speedRange: forSpeed ? 100 * (Math.max(...forSpeed.flat()) / Math.min(...forSpeed.flat()) - 1) : null,
      warnings: [
        ...exitWarnings(sides.before, sides.after),
        ...new Set(ownWarnings),
        ...confounders(earlier, later, runs, [
          sides.before.trusted / sides.before.total,
          sides.after.trusted / sides.after.total,
        ]),
      ],
      functions,
    };
  }

  /** Undefined unless every run has the figure. */
  private seriesOf(
    figureOf: (run: Subject, scale: number) => number | null | undefined,
    varianceOf = (_: Subject): number => 0,
  ): Series | undefined {
    const sides = [this.before.runs, this.after.runs];
    const [before, after] = sides.map((runs, side) =>
      runs.map((run, at) => figureOf(run, this.scales[side][at]) ?? Number.NaN),
    );
    if ([...before, ...after].some(Number.isNaN)) return undefined;
    const [was, is] = sides.map((runs) => mean(runs.map(varianceOf)) / runs.length);
    return { before, after, samplingVariance: [was, is] };
  }

  /** The clocks are those of whole runs, so they say nothing of some samples that a filter chose. */
  private timesOf(
    overall: (series: Series, scale?: number, isSecondary?: boolean) => Overall,
    weights: Series,
    wantsCpu: boolean,
  ): Pick<DiffReport, "cpu" | "wall" | "waiting" | "unsampled"> {
    const clocksOf = ({ profile: { recording } }: Subject) => (recording.filteredOut > 0 ? undefined : recording.run);
    const cpu = this.seriesOf((run, scale) => scale * (clocksOf(run)?.cpuNs ?? Number.NaN));
    // Without a CPU time, the recording attached to a process, and its length is the user's choice.
    const wall =
      cpu &&
      this.seriesOf((run, scale) => {
        const { wallNs, cpuNs } = clocksOf(run) as RunFacts;
        // Waiting takes as long at any speed.
        return wallNs + (scale - 1) * Math.min(cpuNs ?? 0, wallNs);
      });
    if (!cpu || !wall) return { cpu: null, wall: null, waiting: null, unsampled: null };
    const rest = (whole: Series, part: Series): Overall => {
      const [before, after] = (["before", "after"] as const).map((side) =>
        whole[side].map((value, at) => Math.max(value - part[side][at], 0)),
      );
      return overall({ ...whole, before, after }, mean(whole.before), true);
    };
    return {
      cpu: wantsCpu ? overall(cpu) : null,
      wall: overall(wall, undefined, true),
      waiting: rest(wall, cpu),
      unsampled: wantsCpu && typicalRun(this.after.runs).unit === "ns" ? rest(cpu, weights) : null,
    };
  }

  private matchFunctions(): Matched[] {
    const sides = [this.before.runs, this.after.runs];
    const byKey = new Map<Key, { place: Place; sums: (Sums | undefined)[][] }>();
    for (const [side, runs] of sides.entries()) {
      for (const [run, subject] of runs.entries()) {
        for (const [key, sums] of subject.sumBy(this.matching.keyOf)[0]) {
          const entry = remember(byKey, key, () => ({
            place: sums.place,
            sums: sides.map((each) => each.map((): Sums | undefined => undefined)),
          }));
          entry.place = sums.place;
          entry.sums[side][run] = sums;
        }
      }
    }
    return [...byKey].flatMap(([key, { place, sums }]) => {
      const [was, is] = sums.map((runs, side) => meanSums(place, runs, this.scales[side]));
      const series = (column: "self" | "total"): Series => {
        const [before, after] = sums.map((runs, side) =>
          runs.map((each, at) => this.scales[side][at] * (each?.[column] ?? 0)),
        );
        return { before, after, samplingVariance: [was[`${column}Variance`], is[`${column}Variance`]] };
      };
      return was.total + is.total > 0 ? { key, place, was, is, self: series("self"), total: series("total") } : [];
    });
  }

  private rowsOf(order: "self" | "total", verdictOn: (interval: Interval, own: number) => ChangeVerdict): DiffRow[] {
    const [sharesBefore, sharesAfter] = [this.before, this.after].map(({ runs }, side) => {
      const wholes = runs.map(({ whole }) => whole);
      const whole = {
        weight: mean(wholes.map(({ weight }, at) => this.scales[side][at] * weight)),
        variance: mean(wholes.map(({ variance }) => variance)) / runs.length,
      };
      return (sums: Sums): Shares => sharesOf(sums, whole);
    });
    return this.matched.map(({ place, was, is, self, total }) => {
      const [low, high] = this.margins.ofFunction(total);
      // Incomplete stacks may hide it on either side, and repair may have guessed it.
      const ofTotal: Interval = [
        low - (is.total - is.least) - (was.most - was.total),
        high + (is.most - is.total) + (was.total - was.least),
      ];
      const ofOrder = order === "self" ? this.margins.ofFunction(self) : ofTotal;
      const [verdict, totalVerdict] = [verdictOn(ofOrder, was[order]), verdictOn(ofTotal, was.total)];
      return {
        ...this.matching.namesOf(place),
        ...{ module: place.module, space: place.space, before: sharesBefore(was), after: sharesAfter(is) },
        ...{ verdict, change: changeOf(was[order], is[order], ofOrder), significant: hasChanged(verdict) },
        ...{
          totalVerdict,
          totalChange: changeOf(was.total, is.total, ofTotal),
          totalSignificant: hasChanged(totalVerdict),
        },
        explains: false,
      };
    });
  }

  private mergeStacks(): DiffTree {
    const tree = new CallTree();
    const variance = new Column(Float64Array);
    const rowOfKey = new Map(this.matched.map(({ key }, row) => [key, row]));
    const [before, after] = [this.before, this.after].map(({ runs }, side) => {
      const self = new Column(Float64Array);
      for (const [at, { stacks }] of runs.entries()) {
        const rowOf = (place: number): number => rowOfKey.get(this.matching.keyOf(stacks.places[place])) ?? ROOT;
        const labelsOf = (judged: number): number[] =>
          (stacks.labels[judged] ?? []).map((label) => rowOf(placeIndexOf(label)));
        const placer = new StackPlacer(tree, stacks.profile.stacks, labelsOf, () => rowOf(stacks.emptyPlace()));
        for (const trace of stacks.traces) {
          if (stacks.weightOf[trace] === 0) continue;
          const node = placer.place(stacks.stackOf[trace], ROOT);
          self.add(node, (this.scales[side][at] * stacks.weightOf[trace]) / runs.length);
          variance.add(node, stacks.varianceOf[trace] / runs.length ** 2);
        }
      }
      return self;
    });
    return { tree, own: { before, after, variance }, margins: this.margins.boxes };
  }
}

function weighsCpuTime({ event, weight, isOffCpu }: Subject): boolean {
  return weight === "period" && !isOffCpu && /^(cpu-clock|task-clock|(cpu-)?cycles)$/.test(event?.quantity ?? "");
}

function meanSums(place: Place, runs: readonly (Sums | undefined)[], scales: readonly number[]): Sums {
  const sums = new Sums(place);
  for (const field of ["self", "total", "least", "most", "selfVariance", "totalVariance"] as const) {
    const isVariance = field.endsWith("Variance");
    sums[field] = mean(runs.map((run, at) => (run?.[field] ?? 0) * (isVariance ? 1 / runs.length : scales[at])));
  }
  return sums;
}
