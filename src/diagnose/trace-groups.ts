import type { Analysis } from "../analysis/analysis.ts";
import type { TraceId } from "../profile/traces.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { Shape } from "../verify/verifier.ts";

/** Traces that differ only in frames that hold no problem. The one with the most samples stands for them all. */
export interface TraceGroup {
  trace: TraceId;
  samples: number;
}

export interface TraceGroups {
  groups: TraceGroup[];
  /** By trace; -1 for one that is whole and has no problem at all. */
  groupOf: Int32Array;
  flawlessSamples: number;
}

export function groupTraces(analysis: Analysis): TraceGroups {
  const { traces } = analysis.profile;
  const groups: TraceGroup[] = [];
  const groupOf = new Int32Array(analysis.recordedTraces).fill(-1);
  const keys = new TupleTable();
  let flawlessSamples = 0;
  for (let trace = 0; trace < groupOf.length; trace++) {
    const samples = traces.samples[trace];
    const shape = analysis.shapeOf(trace);
    if (shape === Shape.Flawless) flawlessSamples += samples;
    if (shape === Shape.Flawless || samples === 0) continue;
    const id = keys.intern(shape, shape === Shape.Unique ? trace : -1, traces.event(trace));
    groupOf[trace] = id;
    if (id === groups.length) groups.push({ trace, samples: 0 });
    groups[id].samples += samples;
    if (samples > traces.samples[groups[id].trace]) groups[id].trace = trace;
  }
  return { groups, groupOf, flawlessSamples };
}
