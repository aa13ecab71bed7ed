import { remember } from "../util/memo.ts";
import type { Label } from "./counted-stacks.ts";
import { type CountedStacks, isAddedLabel, type Place, placeIndexOf } from "./counted-stacks.ts";
import type { StackOrder } from "./stack-order.ts";
import { orderOf } from "./stack-order.ts";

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

/** What is summed: the weight, its variance, and the weight of the stacks that may lack functions in a space. */
const [WEIGHT, VARIANCE, LACKING_USER, LACKING_KERNEL, AMOUNTS] = [0, 1, 2, 3, 4];

const NO_LABELS: readonly Label[] = [];

/** The stacks that counted traces end in, which are the leaves, in order. Those through any one stack are a range. */
interface Ranges extends StackOrder {
  /** By index of a stack: how many leaves come before it. */
  firstLeaf: Int32Array;
  /** For each count of leaves: their `AMOUNTS`. */
  running: Float64Array;
}

/** A table for each kind of key. */
export function sumBy(counted: CountedStacks, keys: readonly KeyOf[]): Map<Key, Sums>[] {
  const ranges = rangesOf(counted);
  return keys.map((keyOf) => tableOf(counted, ranges, keyOf));
}

function rangesOf(counted: CountedStacks): Ranges {
  const order = orderOf(counted.profile.stacks);
  const firstLeaf = new Int32Array(order.indexOf.length + 1);
  markLeaves(counted, order.indexOf, firstLeaf);
  accumulate(firstLeaf, 1);
  const running = new Float64Array(AMOUNTS * (firstLeaf[firstLeaf.length - 1] + 1));
  addTraces(counted, order.indexOf, firstLeaf, running);
  accumulate(running, AMOUNTS);
  return { ...order, firstLeaf, running };
}

function markLeaves({ traces, stackOf }: CountedStacks, indexOf: Int32Array, firstLeaf: Int32Array): void {
  for (let at = 0; at < traces.length; at++) firstLeaf[indexOf[stackOf[traces[at]] + 1] + 1] = 1;
}

function accumulate(values: Int32Array | Float64Array, stride: number): void {
  for (let at = stride; at < values.length; at++) values[at] += values[at - stride];
}

function addTraces(counted: CountedStacks, indexOf: Int32Array, firstLeaf: Int32Array, amounts: Float64Array): void {
  const { profile, traces, stackOf, outcomeOf, weightOf, varianceOf } = counted;
  const [lacksUser, lacksKernel] = (["user", "kernel"] as const).map((space) =>
    Uint8Array.from(profile.outcomes, ({ mayLack }) => (mayLack[space] ? 1 : 0)),
  );
  for (let at = 0; at < traces.length; at++) {
    const trace = traces[at];
    const row = AMOUNTS * firstLeaf[indexOf[stackOf[trace] + 1] + 1];
    amounts[row + WEIGHT] += weightOf[trace];
    amounts[row + VARIANCE] += varianceOf[trace];
    amounts[row + LACKING_USER] += lacksUser[outcomeOf[trace]] * weightOf[trace];
    amounts[row + LACKING_KERNEL] += lacksKernel[outcomeOf[trace]] * weightOf[trace];
  }
}

function tableOf(counted: CountedStacks, ranges: Ranges, keyOf: KeyOf): Map<Key, Sums> {
  const { places, selves, selfVariances } = counted;
  const rowOfKey = new Map<Key, number>();
  const [rows, mayCall]: [Sums[], boolean[]] = [[], []];
  const rowOf = Int32Array.from(places, (place, index) => {
    const row = remember(rowOfKey, keyOf(place), () => rows.push(new Sums(place)) - 1);
    rows[row].self += selves[index];
    rows[row].selfVariance += selfVariances[index];
    mayCall[row] ||= place.mayCall;
    return row;
  });
  const lackingOf = Uint8Array.from(rows, ({ place }) => (place.space === "kernel" ? LACKING_KERNEL : LACKING_USER));
  const emptyRow = rowOf[places.findIndex(({ functionId }) => functionId === 0)];
  const { total, variance, inLacking, recordedInLacking, depth } = totalsOf(counted, ranges, {
    rowOf,
    lackingOf,
    emptyRow,
  });
  const { running } = ranges;
  for (const [row, sums] of rows.entries()) {
    const lacking = running[running.length - AMOUNTS + lackingOf[row]];
    sums.total = total[row];
    sums.totalVariance = variance[row];
    sums.depth = depth[row];
    sums.least = total[row] - inLacking[row] + recordedInLacking[row];
    sums.most = total[row] + (mayCall[row] ? lacking - inLacking[row] : 0);
  }
  return new Map([...rowOfKey].map(([key, row]) => [key, rows[row]]));
}

/**
 * By row, from its outermost frames alone. Of the stacks that may lack functions, `inLacking` is the weight of those that
 * show it, and `recordedInLacking` of those that show it without repair. This runs for millions of stacks.
 */
function totalsOf(
  { labels }: CountedStacks,
  { judgedFrame, level, end, firstLeaf, running }: Ranges,
  { rowOf, lackingOf, emptyRow }: { rowOf: Int32Array; lackingOf: Uint8Array; emptyRow: number },
): Record<"total" | "variance" | "inLacking" | "recordedInLacking" | "depth", Float64Array> {
  const [total, variance, inLacking, recordedInLacking, depth] = Array.from(
    { length: 5 },
    () => new Float64Array(lackingOf.length),
  );
  const totals = { total, variance, inLacking, recordedInLacking, depth };
  // By row: the end of the stack that it was last counted at, with any frame and with one that repair did not add.
  const [countedUntil, recordedUntil] = [new Int32Array(lackingOf.length), new Int32Array(lackingOf.length)];
  /** By level: how many functions are shown up to there. */
  const shown = [0];
  for (let index = 0; index < end.length; index++) {
    const from = AMOUNTS * firstLeaf[index];
    if (from === AMOUNTS * firstLeaf[end[index]]) {
      index = end[index] - 1;
      continue;
    }
    const own = index === 0 ? NO_LABELS : (labels[judgedFrame[index]] as readonly Label[]);
    const outside = index === 0 ? 0 : shown[level[index] - 1];
    shown[level[index]] = outside + own.length;
    // With nothing to show, only the traces that end here count, in the empty row.
    const isEmpty = outside + own.length === 0;
    const until = isEmpty ? index + 1 : end[index];
    const to = AMOUNTS * firstLeaf[until];
    for (let at = 0; at < (isEmpty && from < to ? 1 : own.length); at++) {
      const row = isEmpty ? emptyRow : rowOf[placeIndexOf(own[at])];
      const lacking = running[to + lackingOf[row]] - running[from + lackingOf[row]];
      if (recordedUntil[row] <= index && (isEmpty || !isAddedLabel(own[at]))) {
        recordedUntil[row] = until;
        recordedInLacking[row] += lacking;
      }
      if (countedUntil[row] > index) continue;
      countedUntil[row] = until;
      total[row] += running[to + WEIGHT] - running[from + WEIGHT];
      variance[row] += running[to + VARIANCE] - running[from + VARIANCE];
      inLacking[row] += lacking;
      depth[row] = Math.max(depth[row], outside + at);
    }
  }
  return totals;
}
