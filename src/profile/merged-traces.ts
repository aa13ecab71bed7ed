/**
 * The traces summed over all threads. A server's threads share their stacks, so these can be a hundredth as many, and a
 * stored profile carries them for the questions that tell no threads apart.
 */
import { TupleTable } from "../util/tuple-table.ts";
import type { Profile, TraceTable } from "./profile.ts";
import { selectRows, withParts } from "./tables.ts";

const SUMMED_COLUMNS = ["count", "period", "periodVariance", "running", "blocked", "runnable"] as const;
/** Fewer are summed in no time. */
const FEWEST_TRACES = 20_000;

export interface MergedTraces {
  traces: TraceTable;
  /** By the profile's trace: its row here. */
  rowOf(): Int32Array;
}

/** By the table that they were made from, so that they do not outlast a filter. */
const stored = new WeakMap<TraceTable, MergedTraces>();

export function stateMergedTraces(traces: TraceTable, merged: MergedTraces): void {
  stored.set(traces, merged);
}

export function mergedTracesOf({ traces }: Profile): MergedTraces | undefined {
  return stored.get(traces);
}

/** Gives the same sums as the profile, but a trace's thread means nothing, and no sample or wait leads to its trace. */
export function acrossThreads(profile: Profile): Profile {
  const merged = mergedTracesOf(profile);
  return merged ? withParts(profile, { traces: () => merged.traces }) : profile;
}

/** In order of appearance. Undefined unless that halves them. */
export function mergeTraces({ traces, threads, recording }: Profile): MergedTraces | undefined {
  if (traces.length < FEWEST_TRACES || threads.length < 2 || recording.threadFilters?.length) return undefined;
  const { event, recordedStack, repairedStack, recordedOutcome, repairedOutcome, length } = traces;
  const [kinds, keys] = [new TupleTable(), new TupleTable()];
  const [rowOf, firsts] = [new Int32Array(length), new Int32Array(length >> 1)];
  for (let trace = 0, rows = 0; trace < length; trace++) {
    const kind = kinds.intern(event[trace], recordedOutcome[trace], repairedOutcome[trace]);
    rowOf[trace] = keys.intern(kind, recordedStack[trace], repairedStack[trace]);
    if (keys.size > firsts.length) return undefined;
    if (keys.size > rows) firsts[rows++] = trace;
  }
  const summed = (amounts: Float64Array): Float64Array => {
    const sums = new Float64Array(keys.size);
    for (let trace = 0; trace < length; trace++) sums[rowOf[trace]] += amounts[trace];
    return sums;
  };
  const merged = withSums(traces, firsts.subarray(0, keys.size), (column) => summed(traces[column]));
  return { traces: merged, rowOf: () => rowOf };
}

/** Some rows of a table, with other sums. */
export function withSums(
  traces: TraceTable,
  rows: Int32Array,
  sumsOf: (column: (typeof SUMMED_COLUMNS)[number]) => Float64Array,
): TraceTable {
  const sums = SUMMED_COLUMNS.map((column) => [column, () => sumsOf(column)]);
  return withParts(selectRows("traces", traces, rows), Object.fromEntries(sums));
}
