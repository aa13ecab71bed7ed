/** Profiles with fewer samples, or with one view. Stacks and names keep their ids. */
import { NONE, type Profile } from "./profile.ts";
import { passesFilter, type SampleFilter, threadFiltersOf } from "./sample-filter.ts";
import { emptyTable, rowsWhere, selectRows, withParts } from "./tables.ts";

export function sampleCountOf({ traces }: Profile): number {
  return traces.count.reduce((sum, count) => sum + count, 0);
}

/** A filter takes or leaves each trace whole, so the samples are not read unless they are needed. */
export function filterProfile(profile: Profile, filter: SampleFilter): Profile {
  const { traces, events, threads } = profile;
  const { event, thread } = traces;
  const passes = events.map(({ name }) => threads.map((each) => passesFilter(filter, name, each)));
  const kept = rowsWhere(traces.length, (trace) => passes[event[trace]][thread[trace]]);
  const threadFilters = [...(profile.recording.threadFilters ?? []), ...threadFiltersOf(filter)];
  return withTraces(profile, kept, selectRows("traces", traces, kept), { threadFilters }, () => {
    const { trace, length } = profile.samples;
    return rowsWhere(length, (sample) => passes[event[trace[sample]]][thread[trace[sample]]]);
  });
}

/** Only these samples, in time order, and these waits. The traces are summed afresh. */
export function selectSamples(profile: Profile, rows: Int32Array, waits = emptyTable("waits", 0)): Profile {
  const { trace, count, period, running, blocked } = profile.samples;
  const isKept = new Uint8Array(profile.traces.length);
  for (const sample of rows) isKept[trace[sample]] = 1;
  for (const id of waits.trace) isKept[id] = 1;
  const kept = rowsWhere(isKept.length, (id) => isKept[id] === 1);
  const ids = newIds(profile, kept);
  const sumOf = (amountOf: (sample: number) => number, ofWaits?: "blocked" | "runnable") => (): Float64Array => {
    const sums = emptyTable("traces", kept.length).count;
    for (const sample of rows) sums[ids[trace[sample]]] += amountOf(sample);
    const [traceOf, lengths] = [waits.trace, ofWaits ? waits[ofWaits] : []];
    for (let wait = 0; wait < lengths.length; wait++) sums[ids[traceOf[wait]]] += lengths[wait];
    return sums;
  };
  const { event } = profile.traces;
  const traces = withParts(selectRows("traces", profile.traces, kept), {
    count: sumOf((sample) => count[sample]),
    period: sumOf((sample) => period[sample]),
    periodVariance: sumOf((sample) => period[sample] ** 2 / (count[sample] || 1)),
    running: sumOf((sample) => running[sample]),
    blocked: sumOf((sample) => (profile.events[event[trace[sample]]].periodIsBlocked ? blocked[sample] : 0), "blocked"),
    runnable: sumOf(() => 0, "runnable"),
  });
  return withTraces(withParts(profile, { waits: () => waits }), kept, traces, { isExcerpt: true }, () => rows);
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
  sampleRows: () => Int32Array,
): Profile {
  const subset: Profile = withParts(profile, {
    selection: () => profile.selection ?? { whole: profile },
    traces: () => traces,
    samples: () => {
      const [samples, ids] = [selectRows("samples", profile.samples, sampleRows()), newIds(profile, kept)];
      return withParts(samples, { trace: () => samples.trace.map((trace) => ids[trace]) });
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
