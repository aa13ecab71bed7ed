import type { Analysis } from "../analysis/analysis.ts";
import type { TraceId } from "../profile/traces.ts";

/** Traces that differ only in frames that hold no problem. The one with the most samples stands for them all. */
export interface TraceGroup {
  trace: TraceId;
  samples: number;
}

export interface TraceGroups {
  groups: TraceGroup[];
  /** By trace; -1 for one without samples. */
  groupOf: Int32Array;
}

export function groupTraces(analysis: Analysis): TraceGroups {
  const { samples } = analysis.profile.traces;
  const groups: TraceGroup[] = [];
  const groupOf = new Int32Array(analysis.recordedTraces).fill(-1);
  const groupOfLikeness = new Int32Array(groupOf.length);
  for (let trace = 0; trace < groupOf.length; trace++) {
    if (samples[trace] === 0) continue;
    const likeness = analysis.likenessOf(trace);
    const known = likeness < 0 ? 0 : groupOfLikeness[likeness];
    const id = (known || groups.push({ trace, samples: 0 })) - 1;
    if (likeness >= 0) groupOfLikeness[likeness] = id + 1;
    groupOf[trace] = id;
    const group = groups[id];
    group.samples += samples[trace];
    if (samples[trace] > samples[group.trace]) group.trace = trace;
  }
  return { groups, groupOf };
}
