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

/** What is kept of each row, side by side so that it is one read from memory. */
const Column = {
  Total: 0,
  Variance: 1,
  /** Of the stacks that may lack functions: the weight of those that show the row, and of those that do without repair. */
  InLacking: 2,
  RecordedInLacking: 3,
  Depth: 4,
  /** The end of the stack that it was last counted at, with any frame and with one that repair did not add. */
  CountedUntil: 5,
  RecordedUntil: 6,
} as const;
const COLUMNS = 7;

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
  const totals = totalsOf(ranges, rowsByFrame(counted, rowOf), lackingOf, emptyRow);
  const { running } = ranges;
  for (const [row, sums] of rows.entries()) {
    const own = totals.subarray(COLUMNS * row);
    const lacking = running[running.length - AMOUNTS + lackingOf[row]];
    sums.total = own[Column.Total];
    sums.totalVariance = own[Column.Variance];
    sums.depth = own[Column.Depth];
    sums.least = sums.total - own[Column.InLacking] + own[Column.RecordedInLacking];
    sums.most = sums.total + (mayCall[row] ? lacking - own[Column.InLacking] : 0);
  }
  return new Map([...rowOfKey].map(([key, row]) => [key, rows[row]]));
}

/** The labels of all judged frames in one array, with rows in place of places. `starts` is by judged frame. */
function rowsByFrame({ labels }: CountedStacks, rowOf: Int32Array): { starts: Int32Array; rows: Int32Array } {
  const starts = new Int32Array(labels.length + 1);
  const rows: Label[] = [];
  for (let judged = 0; judged < labels.length; judged++) {
    for (const label of labels[judged] ?? []) rows.push(2 * rowOf[placeIndexOf(label)] + Number(isAddedLabel(label)));
    starts[judged + 1] = rows.length;
  }
  return { starts, rows: Int32Array.from(rows) };
}

/** The `COLUMNS` of each row, from its outermost frames alone. This runs for millions of stacks. */
function totalsOf(
  { judgedFrame, level, end, firstLeaf, running }: Ranges,
  { starts, rows }: ReturnType<typeof rowsByFrame>,
  lackingOf: Uint8Array,
  emptyRow: number,
): Float64Array {
  const totals = new Float64Array(COLUMNS * lackingOf.length);
  const count = (label: Label, index: number, until: number, depth: number): void => {
    const at = COLUMNS * placeIndexOf(label);
    const from = AMOUNTS * firstLeaf[index];
    const to = AMOUNTS * firstLeaf[until];
    const lacking = running[to + lackingOf[placeIndexOf(label)]] - running[from + lackingOf[placeIndexOf(label)]];
    if (totals[at + Column.RecordedUntil] <= index && !isAddedLabel(label)) {
      totals[at + Column.RecordedUntil] = until;
      totals[at + Column.RecordedInLacking] += lacking;
    }
    if (totals[at + Column.CountedUntil] > index) return;
    totals[at + Column.CountedUntil] = until;
    totals[at + Column.Total] += running[to + WEIGHT] - running[from + WEIGHT];
    totals[at + Column.Variance] += running[to + VARIANCE] - running[from + VARIANCE];
    totals[at + Column.InLacking] += lacking;
    if (depth > totals[at + Column.Depth]) totals[at + Column.Depth] = depth;
  };
  /** By level: how many functions are shown up to there. */
  const shown = [0];
  // With nothing to show, only the traces that end there count, in the empty row.
  if (firstLeaf[1] > 0) count(2 * emptyRow, 0, 1, 0);
  for (let index = 1; index < end.length; index++) {
    if (firstLeaf[index] === firstLeaf[end[index]]) {
      index = end[index] - 1;
      continue;
    }
    const first = starts[judgedFrame[index]];
    const own = starts[judgedFrame[index] + 1] - first;
    const outside = shown[level[index] - 1];
    shown[level[index]] = outside + own;
    if (outside + own === 0 && firstLeaf[index] < firstLeaf[index + 1]) count(2 * emptyRow, index, index + 1, 0);
    for (let at = 0; at < own; at++) count(rows[first + at], index, end[index], outside + at);
  }
  return totals;
}
