/** Judges and repairs one trace for all those that are like it. */

import type { TraceId } from "../import/capture/traces.ts";
import { Column } from "../util/column.ts";
import { type Assessment, Assessments } from "./assessments.ts";
import type { Judge } from "./judge.ts";
import { UNLIKE_ANY } from "./verify/segment-judge.ts";

/** Traces that differ only in frames that hold no problem. The one with the most samples stands for them all. */
export interface TraceGroup {
  readonly trace: TraceId;
  /** As recorded: a trace that joining made has none. */
  readonly samples: number;
  /** False for a trace that has to be judged by itself. */
  readonly isShared: boolean;
  readonly recorded: Assessment;
  readonly repaired: Assessment;
}

export interface TraceGroups {
  readonly all: readonly TraceGroup[];
  /** By trace: its group's place in `all`. */
  readonly indexOf: Int32Array;
  of(trace: TraceId): TraceGroup;
}

export function groupTraces(judge: Judge, recordedTraces: number): TraceGroups {
  const { cutStacks } = judge.joiner();
  const { traces } = judge.capture;
  /** By group. Columns, since most traces only add to their group, and an object would be one more wait for memory. */
  const [leaders, samples, mostSamples] = [new Column(Int32Array), new Column(Float64Array), new Column(Float64Array)];
  const shared: boolean[] = [];
  /** By trace; -1 for one that joining made only on its way. */
  const indexOf = new Int32Array(traces.size).fill(-1);
  /** By likeness: the group's index plus one. */
  const known = new Int32Array(traces.size);
  const add = (trace: TraceId): void => {
    const likeness = judge.likenessOf(trace);
    const isShared = likeness !== UNLIKE_ANY;
    let index = isShared ? known[likeness] - 1 : -1;
    const isNew = index < 0;
    if (isNew) index = shared.push(isShared) - 1;
    if (isShared) known[likeness] = index + 1;
    indexOf[trace] = index;
    const own = traces.samples[trace];
    samples.add(index, own);
    if (!isNew && !(own > mostSamples.get(index))) return;
    leaders.set(index, trace);
    mostSamples.set(index, own);
  };
  for (let trace = 0; trace < recordedTraces; trace++) add(trace);
  for (const { current } of cutStacks) if (indexOf[current] < 0) add(current);

  const assessments = new Assessments();
  const all = shared.map((isShared, index): TraceGroup => {
    const trace = leaders.get(index);
    const recorded = isShared ? judge.recorded(trace, 0) : judge.recorded(trace);
    const repaired = judge.repaired(trace, recorded);
    return {
      trace,
      samples: samples.get(index),
      isShared,
      recorded: assessments.of(recorded),
      repaired: assessments.of(repaired),
    };
  });
  return { all, indexOf, of: (trace) => all[indexOf[trace]] };
}
