/** The samples of time on a CPU, each with its time and its functions. Phases and bursts are found in these. */

import { isStartUp } from "../profile/plumbing.ts";
import { NO_STACK_NAME, NONE, type Profile, type TimeRange } from "../profile/profile.ts";
import { rowsWhere } from "../profile/tables.ts";
import { sampleTimes } from "../profile/time.ts";
import { lazy } from "../util/memo.ts";
import { lastAtMost } from "../util/search.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { CountedStacks, isUnnamed, placeIndexOf } from "./counted-stacks.ts";
import { fullName, functionNames } from "./function-names.ts";
import { runningOf } from "./running.ts";
import type { Showing } from "./shown-frames.ts";

/** A function, and its share of some samples' time, from 0 to 1. */
export interface Leader {
  function: string;
  module: string;
  share: number;
}

export interface Leaders {
  /** The function that most sets these samples apart from the others, by total. Null if none is on a quarter of them. */
  function: Leader | null;
  /** The function with the most self time, which includes the kernel's work for it. */
  hottest: Leader | null;
}

/** Scores this close are a tie. A function with this share of the whole profile is its trunk, as `main` is. */
const [TIE, TRUNK_SHARE] = [0.97, 0.9];
const LEAST_SHARE = 0.25;

function valuesAt(values: Float64Array, rows: Int32Array): Float64Array {
  const chosen = new Float64Array(rows.length);
  for (let at = 0; at < rows.length; at++) chosen[at] = values[rows[at]];
  return chosen;
}

export class Activity {
  /** By index, in time order: when the sample was taken, the nanoseconds that it stands for, its thread and its path. */
  readonly times: Float64Array;
  readonly ns: Float64Array;
  readonly threads: Int32Array;
  readonly pathIds: Int32Array;
  /** A stack's functions, outermost first and each once. The kernel's count only where there are no others. */
  readonly paths: Int32Array[] = [];
  /** By place: the nanoseconds of the samples that have it. */
  readonly totals: Float64Array;
  readonly total: number;
  private readonly stacks: CountedStacks;
  private readonly isStart: boolean[];
  private readonly lastSeenIn: Int32Array;
  private readonly indexes: Int32Array;
  /** Stacks of places, numbered from 2. 1 is the empty one, and by stack 0 is one that is not known yet. */
  private readonly placeStacks = new TupleTable();
  private readonly placeStackOf: Int32Array;
  private readonly pathOfPlaceStack = new Map<number, number>();

  constructor(
    readonly profile: Profile,
    showing: Showing & { repair?: boolean },
  ) {
    const { events, ns } = runningOf(profile);
    const [times, { trace }] = [sampleTimes(profile), profile.samples];
    const rows = rowsWhere(ns.length, (sample) => ns[sample] > 0);
    const view = showing.repair === false ? "recorded" : "repaired";
    this.stacks = new CountedStacks(profile, { ...showing, view, weight: "samples", events });
    this.stacks.emptyPlace();
    this.isStart = this.stacks.places.map((place) => isStartUp(place.function));
    this.lastSeenIn = new Int32Array(this.stacks.places.length).fill(-1);
    this.placeStackOf = new Int32Array(profile.stacks.length);
    const isAll = rows.length === ns.length;
    [this.times, this.ns] = isAll ? [times, ns] : [valuesAt(times, rows), valuesAt(ns, rows)];
    [this.threads, this.pathIds] = [new Int32Array(rows.length), new Int32Array(rows.length)];
    this.follow(trace, rows);
    this.indexes = isAll ? rows : rowsWhere(rows.length, () => true);
    ({ totals: this.totals, total: this.total } = this.sum(this.within({ from: 0, to: Number.POSITIVE_INFINITY })));
  }

  get placeCount(): number {
    return this.stacks.places.length;
  }

  private follow(trace: Int32Array, rows: Int32Array): void {
    const { profile, threads, pathIds } = this;
    const [{ stackOf }, { thread }] = [this.stacks, profile.traces];
    // By stack, plus one.
    const known = new Int32Array(profile.stacks.length + 1).fill(-1);
    for (let at = 0; at < rows.length; at++) {
      const own = trace[rows[at]];
      if (known[stackOf[own] + 1] < 0) known[stackOf[own] + 1] = this.pathIdOf(own);
      threads[at] = thread[own];
      pathIds[at] = known[stackOf[own] + 1];
    }
  }

  /** Most stacks differ from another only in the addresses of their frames. */
  private pathIdOf(trace: number): number {
    const { stacks, placeStacks, placeStackOf, pathOfPlaceStack } = this;
    const { parent, judgedFrame } = this.profile.stacks;
    const unknown: number[] = [];
    let stack = stacks.stackOf[trace];
    for (; stack !== NONE && placeStackOf[stack] === 0; stack = parent[stack]) unknown.push(stack);
    let id = stack === NONE ? 1 : placeStackOf[stack];
    for (let at = unknown.length - 1; at >= 0; at--) {
      for (const label of stacks.labels[judgedFrame[unknown[at]]] ?? [])
        id = 2 + placeStacks.intern(id, placeIndexOf(label), 0);
      placeStackOf[unknown[at]] = id;
    }
    if (!pathOfPlaceStack.has(id)) pathOfPlaceStack.set(id, this.paths.push(this.pathOf(trace)) - 1);
    return pathOfPlaceStack.get(id) as number;
  }

  private pathOf(trace: number): Int32Array {
    const { stacks, lastSeenIn, isStart } = this;
    const all = stacks.labelsOfStack(stacks.stackOf[trace]).map(placeIndexOf);
    const own = all.filter((place) => stacks.places[place].space === "user" && !isStart[place]);
    const path = own.length > 0 ? own : all;
    // The innermost stays last, even if it recurs.
    const innermost = path.pop() as number;
    lastSeenIn[innermost] = trace;
    const outer = path.filter((place) => {
      const isNew = lastSeenIn[place] !== trace;
      lastSeenIn[place] = trace;
      return isNew;
    });
    outer.push(innermost);
    return Int32Array.from(outer);
  }

  /** The indexes of the samples in a range. */
  within({ from, to }: TimeRange): Int32Array {
    const [first, end] = [from, to].map((time) => lastAtMost(this.times, Math.ceil(time) - 1) + 1);
    return this.indexes.subarray(first, end);
  }

  leadersOf(indexes: ArrayLike<number>): Leaders & { running: number } {
    const { totals, selves, depths, total } = this.sum(indexes);
    const { places } = this.stacks;
    const leader = (place: number | undefined, amounts: Float64Array): Leader | null =>
      place === undefined
        ? null
        : {
            function: fullName(this.namesOf()(places[place])),
            module: places[place].module,
            share: amounts[place] / total,
          };
    // Much of these samples is in it, and much of it is in these samples.
    const scoreOf = (place: number): number => totals[place] ** 2 / this.totals[place];
    const common = [...places.keys()]
      .filter((place) => total > 0 && totals[place] >= LEAST_SHARE * total)
      .sort((a, b) => depths[a] - depths[b]);
    const named = common.filter((place) => !isUnnamed(places[place]) || places[place].function === NO_STACK_NAME);
    const candidates = named.length > 0 ? named : common;
    const best = candidates.reduce((most, place) => Math.max(most, scoreOf(place)), 0);
    const tied = candidates.filter((place) => scoreOf(place) >= TIE * best);
    const chosen = tied.find((place) => this.totals[place] < TRUNK_SHARE * this.total) ?? tied.at(-1);
    const hottest = selves.reduce((first, self, place) => (self > selves[first] ? place : first), 0);
    return {
      running: total,
      function: leader(chosen, totals),
      hottest: leader(total > 0 ? hottest : undefined, selves),
    };
  }

  private readonly namesOf = lazy(() => functionNames(this.stacks));

  /** By place. `depths` is where it usually stands in a stack. */
  private sum(indexes: ArrayLike<number>): Record<"totals" | "selves" | "depths", Float64Array> & { total: number } {
    const byPath = new Float64Array(this.paths.length);
    for (let at = 0; at < indexes.length; at++) byPath[this.pathIds[indexes[at]]] += this.ns[indexes[at]];
    const [totals, selves, depths] = [0, 1, 2].map(() => new Float64Array(this.placeCount));
    let total = 0;
    for (let id = 0; id < byPath.length; id++) {
      if (byPath[id] === 0) continue;
      const path = this.paths[id];
      for (let depth = 0; depth < path.length; depth++) {
        totals[path[depth]] += byPath[id];
        depths[path[depth]] += depth * byPath[id];
      }
      selves[path[path.length - 1]] += byPath[id];
      total += byPath[id];
    }
    return { totals, selves, depths: depths.map((sum, place) => sum / totals[place]), total };
  }
}
