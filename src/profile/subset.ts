/** Profiles with fewer samples, or with one view. Stacks and names keep their ids. */
import { lazy } from "../util/memo.ts";
import { acrossThreads, type MergedTraces, mergedTracesOf, stateMergedTraces, withSums } from "./merged-traces.ts";
import { NONE, type Profile, type SampleTable, type TraceTable, type WaitTable } from "./profile.ts";
import { blocksOf, joinBlocks, type SampleBlock } from "./sample-blocks.ts";
import { passesFilter, type SampleFilter, threadFiltersOf } from "./sample-filter.ts";
import { emptyTable, rowsWhere, selectRows, withParts } from "./tables.ts";

export function sampleCountOf(profile: Profile): number {
  const { count } = acrossThreads(profile).traces;
  let sum = 0;
  for (let trace = 0; trace < count.length; trace++) sum += count[trace];
  return sum;
}

/** A filter takes or leaves each trace whole, so the samples are not read unless they are needed. */
export function filterProfile(profile: Profile, filter: SampleFilter): Profile {
  const { traces, events, threads } = profile;
  const { event, thread } = traces;
  const passes = events.map(({ name }) => threads.map((each) => passesFilter(filter, name, each)));
  const kept = rowsWhere(traces.length, (trace) => passes[event[trace]][thread[trace]]);
  const threadFilters = [...(profile.recording.threadFilters ?? []), ...threadFiltersOf(filter)];
  return withTraces(profile, kept, selectRows("traces", traces, kept), { threadFilters }, () =>
    blocksOf(profile.samples).map((block) => {
      const { trace } = block.read();
      const rows = rowsWhere(block.length, (sample) => passes[event[trace[sample]]][thread[trace[sample]]]);
      return { length: rows.length, read: () => selectRows("samples", block.read(), rows) };
    }),
  );
}

export function selectSample(profile: Profile, sample: number): Profile {
  const only = selectRows("samples", profile.samples, Int32Array.of(sample));
  return selectSamples(profile, [{ length: 1, read: () => only }]);
}

/** Only these samples, in time order, and these waits. The traces are summed afresh. */
export function selectSamples(profile: Profile, blocks: SampleBlock[], waits = emptyTable("waits", 0)): Profile {
  const isKept = new Uint8Array(profile.traces.length);
  const sumInto = (rows: number, rowOf?: Int32Array): TraceTable => {
    const target = { sums: emptyTable("traces", rows), rowOf, isKept };
    for (const block of blocks) addSamples(profile, block.read(), target);
    addWaits(waits, target);
    return target.sums;
  };
  const merged = mergedTracesOf(profile);
  const mergedSums = merged && sumInto(merged.traces.length, merged.rowOf());
  const sums = lazy(() => sumInto(isKept.length));
  // Either way of summing fills `isKept`.
  if (!merged) sums();
  const kept = rowsWhere(isKept.length, (id) => isKept[id] === 1);
  const traces = withSums(profile.traces, kept, (column) => moveToFront(sums()[column], kept));
  if (mergedSums) stateMergedTraces(traces, mergedOfKept(merged, kept, mergedSums));
  return withTraces(withParts(profile, { waits: () => waits }), kept, traces, { isExcerpt: true }, () => blocks);
}

/** The merged traces that some traces belong to, in order of appearance. */
function mergedOfKept(merged: MergedTraces, kept: Int32Array, sums: TraceTable): MergedTraces {
  const [rowOf, newRows, met] = [merged.rowOf(), new Int32Array(sums.length), [] as number[]];
  for (let at = 0; at < kept.length; at++) newRows[rowOf[kept[at]]] ||= met.push(rowOf[kept[at]]);
  const rows = Int32Array.from(met);
  return {
    traces: withSums(merged.traces, rows, (column) => selectRows("traces", sums, rows)[column]),
    rowOf: lazy(() => kept.map((trace) => newRows[rowOf[trace]] - 1)),
  };
}

/** In place, since there may be millions. `rows` ascend. */
function moveToFront(values: Float64Array, rows: Int32Array): Float64Array {
  for (let at = 0; at < rows.length; at++) if (values[at] !== values[rows[at]]) values[at] = values[rows[at]];
  return values.subarray(0, rows.length);
}

interface Summing {
  sums: TraceTable;
  /** By trace: its row of `sums`, if that is not its own id. */
  rowOf: Int32Array | undefined;
  isKept: Uint8Array;
}

function addSamples({ events, traces }: Profile, samples: SampleTable, { sums, rowOf, isKept }: Summing): void {
  const { trace, count, period, running, length } = samples;
  const { count: counts, period: periods, periodVariance: variances, running: runningSums } = sums;
  for (let sample = 0; sample < length; sample++) {
    const row = rowOf ? rowOf[trace[sample]] : trace[sample];
    isKept[trace[sample]] = 1;
    counts[row] += count[sample];
    periods[row] += period[sample];
    variances[row] += (period[sample] * period[sample]) / (count[sample] || 1);
    if (running[sample] > 0) runningSums[row] += running[sample];
  }
  if (!events.some(({ periodIsBlocked }) => periodIsBlocked)) return;
  for (let sample = 0; sample < length; sample++) {
    const id = trace[sample];
    if (events[traces.event[id]].periodIsBlocked) sums.blocked[rowOf ? rowOf[id] : id] += samples.blocked[sample];
  }
}

function addWaits({ trace, blocked, runnable }: WaitTable, { sums, rowOf, isKept }: Summing): void {
  for (let wait = 0; wait < trace.length; wait++) {
    const row = rowOf ? rowOf[trace[wait]] : trace[wait];
    isKept[trace[wait]] = 1;
    sums.blocked[row] += blocked[wait];
    sums.runnable[row] += runnable[wait];
  }
}

function newIds({ traces }: Profile, kept: Int32Array): Int32Array {
  const ids = new Int32Array(traces.length).fill(NONE);
  for (let id = 0; id < kept.length; id++) ids[kept[id]] = id;
  return ids;
}

function withTraces(
  profile: Profile,
  kept: Int32Array,
  traces: Profile["traces"],
  facts: Partial<Profile["recording"]>,
  blocks: () => SampleBlock[],
): Profile {
  const subset: Profile = withParts(profile, {
    selection: () => profile.selection ?? { whole: profile },
    traces: () => traces,
    samples: () => {
      const ids = newIds(profile, kept);
      const renumbered = (samples: SampleTable): SampleTable =>
        withParts(samples, { trace: () => samples.trace.map((trace) => ids[trace]) });
      return joinBlocks(blocks().map((block) => ({ ...block, read: () => renumbered(block.read()) })));
    },
    waits: () => {
      const [{ trace, length }, ids] = [profile.waits, newIds(profile, kept)];
      const waits = selectRows(
        "waits",
        profile.waits,
        rowsWhere(length, (wait) => ids[trace[wait]] !== NONE),
      );
      return withParts(waits, { trace: () => waits.trace.map((id) => ids[id]) });
    },
    recording: () => {
      const filteredOut = profile.recording.filteredOut + sampleCountOf(profile) - sampleCountOf(subset);
      return { ...profile.recording, ...facts, filteredOut };
    },
    diagnosis: () => profile.diagnosis && { ...profile.diagnosis, isOutdated: true },
  });
  return subset;
}

/** The repaired stacks as the recording's own. */
export function withRepairedOnly(profile: Profile): Profile {
  const { traces, diagnosis } = profile;
  return withParts(profile, {
    recording: () => ({ ...profile.recording, fixed: true }),
    traces: () =>
      withParts(traces, { recordedStack: () => traces.repairedStack, recordedOutcome: () => traces.repairedOutcome }),
    diagnosis: () =>
      diagnosis?.asRepaired ? { ...diagnosis.asRepaired, isOutdated: diagnosis.isOutdated } : diagnosis,
  });
}
