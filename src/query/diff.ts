/** What changed. The types are the shape of `diff --json`: fields may be added; none may change its meaning or go. */

import { Column } from "../util/column.ts";
import { InputError } from "../util/errors.ts";
import { printable } from "../util/text.ts";
import { CallTree, ROOT } from "./call-tree.ts";
import { confounders } from "./confounders.ts";
import { placeIndexOf } from "./counted-stacks.ts";
import { Matching } from "./matching.ts";
import { type Measured, Noise, type NoiseBounds } from "./noise.ts";
import { StackPlacer } from "./stack-placer.ts";
import type { ReportUnit, Subject } from "./subject.ts";
import { type Key, type KeyOf, Sums } from "./sums.ts";
import { type Shares, sharesOf } from "./top.ts";
import { isWait, type Weight } from "./weights.ts";

export const DEFAULT_NOISE_PERCENT = 10;
/** Waits are timed and not sampled, so only this share of the total keeps the jitter of short ones from being marked. */
const LEAST_SHARE_OF_WAITS = 0.01;

export interface DiffSide {
  file: string;
  event: string;
  total: number;
  samples: number;
  /** The weight of the whole and plausible stacks. */
  trusted: number;
}

export interface DiffRow {
  function: string;
  /** Its path in the second recording, if it is in that one. */
  module: string;
  space: "user" | "kernel";
  /** If another row has its name and module: what tells the two apart. */
  definedIn?: string;
  before: Shares;
  after: Shares;
  /** The column that `order` names changed by more than noise. */
  significant: boolean;
  /** `total` changed by more than noise, and by more than incomplete stacks can explain. */
  totalSignificant: boolean;
}

export interface DiffReport {
  schemaVersion: 1;
  event: string;
  weight: Weight;
  unit: ReportUnit;
  before: DiffSide;
  after: DiffSide;
  /** The whole profile's weight changed by more than noise. */
  significant: boolean;
  /** Rows are in order of the change in `self`, or in `total` for time off the CPU. */
  order: "self" | "total";
  /** What was allowed beyond sampling noise: a percentage for each function, and a ratio common to most. */
  noise: { percent: number; drift: number };
  /** Differences that do not come from the program. */
  warnings: string[];
  functions: DiffRow[];
}

/** Both recordings' stacks as one tree, whose labels are indexes into `DiffReport.functions`. */
export interface DiffTree {
  tree: CallTree;
  /** By node: the figures of the stacks that end there. */
  own: Record<keyof Measured, CallTree["self"]>;
  noise: NoiseBounds;
}

export class Comparison {
  readonly report: DiffReport;
  private readonly keys: [KeyOf, KeyOf];
  private readonly noise: Noise;
  private readonly rowOfKey: Map<Key, number>;

  constructor(
    private readonly before: Subject,
    private readonly after: Subject,
    noisePercent = DEFAULT_NOISE_PERCENT,
  ) {
    const sides = { before: sideOf(before), after: sideOf(after) };
    if (before.unit !== after.unit) {
      const [first, second] = [before, after].map(
        ({ file, event, unit }) => `${file} counts ${event?.name} in ${unit}`,
      );
      throw new InputError(
        printable(`${first}, and ${second}. Choose one event with --event, or add --weight samples`),
      );
    }
    const matching = new Matching(before.stacks, after.stacks);
    this.keys = matching.keys;
    const [[old], [current]] = [before.sumBy(this.keys[0]), after.sumBy(this.keys[1])];
    const pairs = [...new Map([...old, ...current])]
      .map(([key, { place }]) => ({
        key,
        place,
        was: old.get(key) ?? new Sums(place),
        is: current.get(key) ?? new Sums(place),
      }))
      .filter(({ was, is }) => was.total + is.total > 0);
    const order = after.isOffCpu ? "total" : "self";
    const changeOf = ({ was, is }: Pair, column: "self" | "total"): number => Math.abs(is[column] - was[column]);
    pairs.sort((a, b) => changeOf(b, order) - changeOf(a, order) || changeOf(b, "total") - changeOf(a, "total"));
    const floor = isWait(after.weight) ? LEAST_SHARE_OF_WAITS * Math.max(before.total, after.total) : 0;
    const noise = new Noise(
      pairs.map(selfOf).filter(({ before, after }) => before + after > 0),
      noisePercent / 100,
      floor,
    );
    this.noise = noise;
    this.rowOfKey = new Map(pairs.map(({ key }, row) => [key, row]));
    const variance = pairs.reduce((sum, pair) => sum + selfOf(pair).variance, 0);
    const wholes = [before.whole, after.whole];
    this.report = {
      schemaVersion: 1,
      event: sides.after.event,
      weight: after.weight,
      unit: after.unit,
      ...sides,
      significant: noise.isExceededBy({ before: before.total, after: after.total, variance }),
      order,
      noise: { percent: noisePercent, drift: Number(noise.drift.toFixed(3)) },
      warnings: [...new Set([...before.warnings, ...after.warnings]), ...confounders(before, after)],
      functions: pairs.map(({ place, was, is }) => ({
        ...matching.namesOf(place),
        module: place.module,
        space: place.space,
        before: sharesOf(was, wholes[0]),
        after: sharesOf(is, wholes[1]),
        significant: noise.isExceededBy(order === "self" ? selfOf({ was, is }) : totalOf({ was, is })),
        totalSignificant: noise.isExceededBy(totalOf({ was, is })),
      })),
    };
  }

  tree(): DiffTree {
    const tree = new CallTree();
    const variance = new Column(Float64Array);
    const [before, after] = [this.before, this.after].map(({ stacks }, side) => {
      const self = new Column(Float64Array);
      const rowOf = (place: number): number => this.rowOfKey.get(this.keys[side](stacks.places[place])) ?? ROOT;
      const labelsOf = (judged: number): number[] =>
        (stacks.labels[judged] ?? []).map((label) => rowOf(placeIndexOf(label)));
      const placer = new StackPlacer(tree, stacks.profile.stacks, labelsOf, () => rowOf(stacks.emptyPlace()));
      for (const trace of stacks.traces) {
        if (stacks.weightOf[trace] === 0) continue;
        const node = placer.place(stacks.stackOf[trace], ROOT);
        self.add(node, stacks.weightOf[trace]);
        variance.add(node, stacks.varianceOf[trace]);
      }
      return self;
    });
    return { tree, own: { before, after, variance }, noise: this.noise };
  }
}

interface Pair {
  was: Sums;
  is: Sums;
}

function selfOf({ was, is }: Pair): Measured {
  return { before: was.self, after: is.self, variance: was.selfVariance + is.selfVariance };
}

/** The two totals as close together as their ranges allow. */
function totalOf({ was, is }: Pair): Measured {
  const before = Math.min(Math.max(was.least, is.least), was.most);
  const after = Math.min(Math.max(is.least, before), is.most);
  return { before, after, variance: was.totalVariance + is.totalVariance };
}

function sideOf({ file, event, total, stacks, trusted }: Subject): DiffSide {
  if (!event) throw new InputError(printable(`${file} has no samples to compare`));
  return { file, event: event.name, total, samples: stacks.samples, trusted };
}
