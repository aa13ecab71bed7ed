import { NONE } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import { type CountedStacks, isAddedLabel, type Place, placeIndexOf } from "./counted-stacks.ts";

/** The weight of some places, each stack counted once however often they recur in it. */
export class Sums {
  /** Of the stacks that end there, and of those that pass through. */
  self = 0;
  total = 0;
  selfVariance = 0;
  totalVariance = 0;
  /** The true total lies between these: without the guesses, and with every stack that may lack it. */
  least = 0;
  most = 0;
  /** The greatest number of frames that stand outside it. */
  depth = 0;

  /** The first of them. */
  constructor(readonly place: Place) {}
}

export type Key = string | number;
export type KeyOf = (place: Place) => Key;

export const byFunction: KeyOf = ({ functionId }) => functionId;
export const byModule = (place: Place): string => place.package ?? place.module;
export const byLine: KeyOf = ({ functionId, file, line }) => `${functionId} ${line} ${file}`;

/** Where the running sums are: the weight, its variance, and the weight of the stacks that may lack functions in a space. */
const [WEIGHT, VARIANCE, LACKING_USER, LACKING_KERNEL] = [0, 1, 2, 3];

/**
 * The walk keeps running sums of all the traces that it has passed. What they grow by between the outermost frame of a
 * place being entered and being left is that place's.
 */
class Counter extends Sums {
  /** Its frames on the current path: all of them, and those that repair did not add. */
  private open = 0;
  private openRecorded = 0;
  private readonly lacking: number;
  /** Of the stacks that may lack functions: the weight of those that show it, and that show it as recorded. */
  private inLacking = 0;
  private recordedInLacking = 0;
  private readonly atEntry = new Float64Array(4);
  mayCall = false;

  constructor(place: Place) {
    super(place);
    this.lacking = place.space === "kernel" ? LACKING_KERNEL : LACKING_USER;
  }

  enter(running: Float64Array, isAdded: boolean, depth: number): void {
    const { atEntry } = this;
    if (!isAdded && this.openRecorded++ === 0) atEntry[3] = running[this.lacking];
    if (this.open++ > 0) return;
    atEntry[0] = running[WEIGHT];
    atEntry[1] = running[VARIANCE];
    atEntry[2] = running[this.lacking];
    if (depth > this.depth) this.depth = depth;
  }

  leave(running: Float64Array, isAdded: boolean): void {
    const { atEntry } = this;
    if (!isAdded && --this.openRecorded === 0) this.recordedInLacking += running[this.lacking] - atEntry[3];
    if (--this.open > 0) return;
    this.total += running[WEIGHT] - atEntry[0];
    this.totalVariance += running[VARIANCE] - atEntry[1];
    this.inLacking += running[this.lacking] - atEntry[2];
  }

  finish(running: Float64Array): void {
    this.least = this.total - this.inLacking + this.recordedInLacking;
    this.most = this.total + (this.mayCall ? running[this.lacking] - this.inLacking : 0);
  }
}

/** A table for each kind of key, from one walk of the stacks. */
export function sumBy(counted: CountedStacks, keys: readonly KeyOf[]): Map<Key, Sums>[] {
  const { places, selves, selfVariances, labels } = counted;
  const tables = keys.map(() => new Map<Key, Counter>());
  const countersOf = places.map((place, index) =>
    keys.map((keyOf, kind) => {
      const counter = remember(tables[kind], keyOf(place), () => new Counter(place));
      counter.self += selves[index];
      counter.selfVariance += selfVariances[index];
      counter.mayCall ||= place.mayCall;
      return counter;
    }),
  );
  const running = new Float64Array(4);
  const { weightOf, varianceOf, outcomeOf } = counted;
  const [lacksUser, lacksKernel] = (["user", "kernel"] as const).map((space) =>
    Uint8Array.from(counted.profile.outcomes, ({ mayLack }) => Number(mayLack[space])),
  );
  const { parent, judgedFrame } = counted.profile.stacks;
  const { firstChild, nextSibling, firstTrace, nextTrace } = linksOf(counted);
  let depth = 0;
  const enter = (own: readonly number[]): void => {
    for (let at = 0; at < own.length; at++, depth++) {
      const counters = countersOf[placeIndexOf(own[at])];
      for (let kind = 0; kind < counters.length; kind++) counters[kind].enter(running, isAddedLabel(own[at]), depth);
    }
  };
  const leave = (own: readonly number[]): void => {
    for (let at = 0; at < own.length; at++, depth--) {
      const counters = countersOf[placeIndexOf(own[at])];
      for (let kind = 0; kind < counters.length; kind++) counters[kind].leave(running, isAddedLabel(own[at]));
    }
  };
  const pass = (stack: number): void => {
    for (let trace = firstTrace[stack + 1] - 1; trace !== NONE; trace = nextTrace[trace] - 1) {
      const isEmpty = depth === 0;
      if (isEmpty) enter([2 * counted.emptyPlace()]);
      running[WEIGHT] += weightOf[trace];
      running[VARIANCE] += varianceOf[trace];
      running[LACKING_USER] += weightOf[trace] * lacksUser[outcomeOf[trace]];
      running[LACKING_KERNEL] += weightOf[trace] * lacksKernel[outcomeOf[trace]];
      if (isEmpty) leave([2 * counted.emptyPlace()]);
    }
  };

  pass(NONE);
  for (let stack = firstChild[0] - 1; stack !== NONE; ) {
    enter(labels[judgedFrame[stack]] as number[]);
    pass(stack);
    let next = firstChild[stack + 1] - 1;
    for (; next === NONE && stack !== NONE; stack = parent[stack]) {
      leave(labels[judgedFrame[stack]] as number[]);
      next = nextSibling[stack] - 1;
    }
    stack = next;
  }
  for (const table of tables) for (const counter of table.values()) counter.finish(running);
  return tables;
}

/** The counted stacks as a tree, with the traces that end at each. Ids are plus one, and so are the indexes of the `first` arrays. */
function linksOf({
  profile,
  isCounted,
  traces,
  stackOf,
}: CountedStacks): Record<"firstChild" | "nextSibling" | "firstTrace" | "nextTrace", Int32Array> {
  const { parent, length } = profile.stacks;
  const [firstChild, nextSibling] = [new Int32Array(length + 1), new Int32Array(length)];
  for (let stack = length - 1; stack >= 0; stack--) {
    if (!isCounted[stack]) continue;
    nextSibling[stack] = firstChild[parent[stack] + 1];
    firstChild[parent[stack] + 1] = stack + 1;
  }
  const [firstTrace, nextTrace] = [new Int32Array(length + 1), new Int32Array(stackOf.length)];
  for (let index = 0; index < traces.length; index++) {
    const trace = traces[index];
    nextTrace[trace] = firstTrace[stackOf[trace] + 1];
    firstTrace[stackOf[trace] + 1] = trace + 1;
  }
  return { firstChild, nextSibling, firstTrace, nextTrace };
}
