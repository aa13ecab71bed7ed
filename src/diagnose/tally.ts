/** One pass over the distinct traces: counts verdicts and causes, as recorded and after repair. */
import type { Analysis } from "../analysis/analysis.ts";
import type { FrameId } from "../profile/frames.ts";
import type { TraceId } from "../profile/traces.ts";
import { remember } from "../util/memo.ts";
import type { Cause, Judgement, Verdict } from "../verify/judgement.ts";
import { InclusiveShares } from "./inclusive-shares.ts";

export type VerdictCounts = Record<Verdict, number>;

/** The samples that blame one frame, with the most common of their stacks. */
export interface Blame {
  frame: FrameId | undefined;
  samples: number;
  example: TraceId;
  exampleSamples: number;
}

export class CauseTally {
  samples = 0;
  /** Samples that it leaves whole or plausible. */
  harmless = 0;
  /** Samples where only the shape suggests it. */
  suspected = 0;
  /** Samples where this is why the stack ends or has a gap, and not a by-product. */
  primary = 0;
  inKernel = 0;
  /** Samples that no longer have it after repair. */
  mended = 0;
  /** Frames that are not believed, summed over samples. */
  falseFrames = 0;
  readonly byEvent = new Map<number, number>();
  readonly blames = new Map<FrameId | undefined, Blame>();
}

export interface Tally {
  verdicts: VerdictCounts;
  repaired: VerdictCounts;
  causes: Map<Cause, CauseTally>;
  samplesByEvent: number[];
  shares: InclusiveShares;
}

const noVerdicts = (): VerdictCounts => ({ whole: 0, plausible: 0, broken: 0, unknown: 0 });
const isTrusted = (verdict: Verdict): boolean => verdict === "whole" || verdict === "plausible";

export function tally(analysis: Analysis): Tally {
  const { traces, info } = analysis.profile;
  const samplesByEvent = info.events.map(() => 0);
  for (let trace = 0; trace < analysis.recordedTraces; trace++)
    samplesByEvent[traces.event(trace)] += traces.samples.get(trace);
  const shares = new InclusiveShares(analysis, samplesByEvent);
  const result: Tally = { verdicts: noVerdicts(), repaired: noVerdicts(), causes: new Map(), samplesByEvent, shares };

  const joins = new Map<TraceId, { current: TraceId; samples: number }[]>();
  for (const stump of analysis.joiner().stumps) remember(joins, stump.recorded, () => []).push(stump);

  const countRepaired = (trace: TraceId, stack: Judgement, wasCut: boolean, samples: number, causes: Cause[]): void => {
    result.repaired[stack.verdict] += samples;
    shares.compare(trace, stack, wasCut, samples);
    for (const cause of causes) if (!stack.has(cause)) (result.causes.get(cause) as CauseTally).mended += samples;
  };
  let flawless = 0;
  for (let trace = 0; trace < analysis.recordedTraces; trace++) {
    const samples = traces.samples.get(trace);
    if (samples === 0) continue;
    const stack = analysis.judgeAbridged(trace);
    const joined = joins.size > 0 ? joins.get(trace) : undefined;
    if (stack.problems.length === 0 && stack.ceiling === "whole" && !joined) {
      flawless += samples;
      continue;
    }
    const { causes, verdict } = stack;
    const wasCut = stack.soundLength < stack.length;
    result.verdicts[verdict] += samples;
    for (const cause of causes) {
      countCause(
        remember(result.causes, cause, () => new CauseTally()),
        cause,
        trace,
        traces.event(trace),
        stack,
        samples,
      );
    }
    if (!joined) countRepaired(trace, analysis.repair(stack), wasCut, samples, causes);
    else
      for (const join of joined) countRepaired(trace, analysis.judge(join.current, true), wasCut, join.samples, causes);
  }
  result.verdicts.whole += flawless;
  result.repaired.whole += flawless;
  return result;
}

function countCause(
  counts: CauseTally,
  cause: Cause,
  trace: TraceId,
  event: number,
  stack: Judgement,
  samples: number,
): void {
  const problems = stack.problems.filter((problem) => problem.cause === cause);
  counts.samples += samples;
  counts.falseFrames += samples * (stack.length - stack.soundLength);
  counts.byEvent.set(event, (counts.byEvent.get(event) ?? 0) + samples);
  if (stack.firstUser > 0) counts.inKernel += samples;
  if (problems.every(({ verdict }) => isTrusted(verdict))) counts.harmless += samples;
  else if (problems.some(({ kind }) => kind !== "debris")) counts.primary += samples;
  if (problems.every(({ suspected }) => suspected)) counts.suspected += samples;

  // Only the innermost place counts, so that the culprits' samples add up to the cause's.
  const frame = problems[0].at < 0 ? undefined : stack.frames[problems[0].at];
  const blame = remember(counts.blames, frame, () => ({ frame, samples: 0, example: trace, exampleSamples: 0 }));
  blame.samples += samples;
  if (samples > blame.exampleSamples) {
    blame.example = trace;
    blame.exampleSamples = samples;
  }
}
