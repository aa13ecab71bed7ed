/** Judges and repairs each outline once, and keeps what comes of it. */
import type { TraceId } from "../import/capture/traces.ts";
import type { Judge } from "./judge.ts";
import { type Outcome, Outcomes } from "./outcomes.ts";
import { RepairedStacksBuilder } from "./repaired-stacks.ts";
import type { ShownStacks } from "./shown-stacks.ts";
import { UNLIKE_ANY } from "./verify/segment-judge.ts";

/** Traces that differ only in frames that hold no problem. The one with the most samples stands for them all. */
export interface TraceGroup {
  readonly trace: TraceId;
  /** As recorded: a trace that joining made has none. */
  readonly samples: number;
  readonly recorded: Outcome;
  readonly repaired: Outcome;
}

export interface Tables {
  readonly groups: readonly TraceGroup[];
  groupOf(trace: TraceId): TraceGroup;
  readonly repairedStacks: ShownStacks;
}

export function buildTables(judge: Judge, recordedTraces: number): Tables {
  const { leaders, samples, isShared, indexOf } = groupTraces(judge, recordedTraces);
  const outcomes = new Outcomes();
  const builder = new RepairedStacksBuilder(judge.capture, judge.verifier.outlines);
  const needsAssembly = new Uint8Array(leaders.length);
  const groups = leaders.map((trace, index): TraceGroup => {
    const recorded = judge.recorded(trace);
    const repaired = judge.repaired(trace, recorded);
    if (isShared[index]) needsAssembly[index] = Number(builder.learn(trace, repaired));
    else builder.store(trace, repaired);
    return { trace, samples: samples[index], recorded: outcomes.of(recorded), repaired: outcomes.of(repaired) };
  });
  for (let trace = 0; trace < indexOf.length; trace++) {
    if (indexOf[trace] >= 0 && needsAssembly[indexOf[trace]]) builder.assemble(trace);
  }
  return { groups, groupOf: (trace) => groups[indexOf[trace]], repairedStacks: builder.stacks };
}

interface Grouping {
  /** By group. */
  leaders: TraceId[];
  samples: number[];
  isShared: boolean[];
  /** By trace; -1 for one that joining made only on its way. */
  indexOf: Int32Array;
}

function groupTraces(judge: Judge, recordedTraces: number): Grouping {
  const { cutStacks } = judge.joiner();
  const { traces } = judge.capture;
  const grouping: Grouping = { leaders: [], samples: [], isShared: [], indexOf: new Int32Array(traces.size).fill(-1) };
  const { leaders, samples, isShared, indexOf } = grouping;
  /** By likeness: the group's index plus one. */
  const known = new Int32Array(traces.size);
  const add = (trace: TraceId): void => {
    const likeness = judge.likenessOf(trace);
    let index = likeness === UNLIKE_ANY ? -1 : known[likeness] - 1;
    if (index < 0) {
      index = leaders.push(trace) - 1;
      samples.push(0);
      isShared.push(likeness !== UNLIKE_ANY);
      if (likeness !== UNLIKE_ANY) known[likeness] = index + 1;
    }
    indexOf[trace] = index;
    samples[index] += traces.samples[trace];
    if (traces.samples[trace] > traces.samples[leaders[index]]) leaders[index] = trace;
  };
  for (let trace = 0; trace < recordedTraces; trace++) add(trace);
  for (const { current } of cutStacks) if (indexOf[current] < 0) add(current);
  return grouping;
}
