/** One pass over the distinct traces: counts verdicts and causes, as recorded and after repair. */
import type { Analysis } from "../analysis/analysis.ts";
import type { CauseCounts } from "../causes/cause.ts";
import type { Cause } from "../causes/index.ts";
import type { FrameId } from "../profile/frames.ts";
import type { TraceId } from "../profile/traces.ts";
import { remember } from "../util/memo.ts";
import type { Judgement, Problem, Verdict } from "../verify/judgement.ts";
import { InclusiveShares, type Shift } from "./inclusive-shares.ts";
import { groupTraces } from "./trace-groups.ts";

export type VerdictCounts = Record<Verdict, number>;

/** The samples that blame one frame, with the most common of their stacks. */
export interface Blame {
  frame: FrameId | undefined;
  samples: number;
  example: TraceId;
  exampleSamples: number;
}

export class CauseTally implements CauseCounts {
  samples = 0;
  harmless = 0;
  suspected = 0;
  primary = 0;
  inKernel = 0;
  mended = 0;
  falseFrames = 0;
  readonly byEvent = new Map<number, number>();
  readonly blames = new Map<FrameId | undefined, Blame>();
}

export interface Tally {
  verdicts: VerdictCounts;
  repaired: VerdictCounts;
  causes: Map<Cause, CauseTally>;
  samplesByEvent: number[];
  shifts: Shift[];
}

const noVerdicts = (): VerdictCounts => ({ whole: 0, plausible: 0, broken: 0, unknown: 0 });
const isHarmless = ({ verdict }: Problem): boolean => verdict === "whole" || verdict === "plausible";
const isDebris = ({ kind }: Problem): boolean => kind === "debris";
const isSuspected = ({ suspected }: Problem): boolean => suspected === true;

export function tally(analysis: Analysis): Tally {
  const { traces, info } = analysis.profile;
  const samplesByEvent = info.events.map(() => 0);
  const { groups, groupOf } = groupTraces(analysis);
  for (const { trace, samples } of groups) samplesByEvent[traces.event(trace)] += samples;
  const shares = new InclusiveShares(analysis, samplesByEvent);
  const [verdicts, repaired] = [noVerdicts(), noVerdicts()];
  const tallies = new Map<Cause, CauseTally>();
  /** For each cut trace, the samples of each trace that joining makes of it. */
  const joins = new Map<TraceId, Map<TraceId, number>>();
  for (const { recorded, current, samples } of analysis.joiner().stumps) {
    const outcomes = remember(joins, recorded, () => new Map<TraceId, number>());
    outcomes.set(current, (outcomes.get(current) ?? 0) + samples);
  }

  groups.forEach(({ trace, samples }, group) => {
    const stack = analysis.judge(trace, false);
    const { causes } = stack;
    const cut = shares.cutFrom(stack);
    verdicts[stack.verdict] += samples;
    for (const cause of causes) {
      countCause(
        remember(tallies, cause, () => new CauseTally()),
        cause,
        trace,
        traces.event(trace),
        stack,
        samples,
      );
    }
    const outcomes = joins.get(trace);
    for (const [joined, part] of outcomes ?? [[trace, samples]]) {
      const mended = outcomes ? analysis.judge(joined, true) : analysis.repair(stack);
      repaired[mended.verdict] += part;
      shares.note(group, trace, mended, cut, part);
      for (const cause of causes) if (!mended.has(cause)) (tallies.get(cause) as CauseTally).mended += part;
    }
  });
  return { verdicts, repaired, causes: tallies, samplesByEvent, shifts: shares.largestShifts(groupOf) };
}

function countCause(
  counts: CauseTally,
  cause: Cause,
  trace: TraceId,
  event: number,
  stack: Judgement,
  samples: number,
): void {
  counts.samples += samples;
  counts.falseFrames += samples * (stack.length - stack.soundLength);
  counts.byEvent.set(event, (counts.byEvent.get(event) ?? 0) + samples);
  if (stack.firstUser > 0) counts.inKernel += samples;
  const { problems } = stack;
  const own = problems.length === 1 ? problems : problems.filter((problem) => problem.cause === cause);
  if (own.every(isHarmless)) counts.harmless += samples;
  else if (!own.every(isDebris)) counts.primary += samples;
  if (own.every(isSuspected)) counts.suspected += samples;

  // Only the innermost place counts, so that the culprits' samples add up to the cause's.
  const frame = own[0].at < 0 ? undefined : stack.frames[own[0].at];
  const blame = remember(counts.blames, frame, () => ({ frame, samples: 0, example: trace, exampleSamples: 0 }));
  blame.samples += samples;
  if (samples > blame.exampleSamples) {
    blame.example = trace;
    blame.exampleSamples = samples;
  }
}
