/** One pass over the outlines: counts verdicts and causes, as recorded and after repair. */

import type { FrameId } from "../../binary/frames.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import type { CauseCounts } from "../../judge/causes/cause.ts";
import type { Cause } from "../../judge/causes/index.ts";
import type { Fault } from "../../judge/outcomes.ts";
import type { Results } from "../../judge/results.ts";
import type { TraceGroup } from "../../judge/tables.ts";
import { isTrusted, type Verdict } from "../../judge/verify/judgement.ts";
import { remember } from "../../util/memo.ts";
import { InclusiveShares, type Shift } from "./inclusive-shares.ts";

export type VerdictCounts = Record<Verdict, number>;

/** The samples that blame one frame, with the most common of their stacks. */
export interface Blame {
  frame: FrameId | undefined;
  samples: number;
  /** A cause that concerns the whole recording has none. */
  example: TraceId | undefined;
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
const isHarmless = ({ verdict }: Fault): boolean => isTrusted(verdict);
const isDebris = ({ kind }: Fault): boolean => kind === "debris";
const isSuspected = ({ suspected }: Fault): boolean => suspected === true;

export function tally(results: Results): Tally {
  const { traces, info } = results.capture;
  const groups = results.groups().filter(({ samples }) => samples > 0);
  const samplesByEvent = info.events.map(() => 0);
  for (const { trace, samples } of groups) samplesByEvent[traces.event(trace)] += samples;
  const shares = new InclusiveShares(results, samplesByEvent);
  const [verdicts, repaired] = [noVerdicts(), noVerdicts()];
  const tallies = new Map<Cause, CauseTally>();
  /** For each cut trace, the samples of each trace that joining makes of it. */
  const joins = new Map<TraceId, Map<TraceId, number>>();
  for (const { recorded, current, samples } of results.joins()) {
    const parts = remember(joins, recorded, () => new Map<TraceId, number>());
    parts.set(current, (parts.get(current) ?? 0) + samples);
  }

  for (const group of groups) {
    const { trace, samples, recorded } = group;
    verdicts[recorded.verdict] += samples;
    for (const cause of recorded.causes) {
      const counts = remember(tallies, cause, () => new CauseTally());
      countCause(counts, cause, group, traces.event(trace));
    }
    shares.note(group);
    for (const [joined, part] of joins.get(trace) ?? [[trace, samples]]) {
      const outcome = results.repaired.outcomeOf(joined);
      const { verdict, causes } = outcome;
      repaired[verdict] += part;
      if (joined !== trace && causes.includes("joined")) {
        const counts = remember(tallies, "joined", () => new CauseTally());
        countCause(counts, "joined", { trace: joined, samples: part, recorded: outcome }, traces.event(trace));
      }
      for (const cause of recorded.causes)
        if (!causes.includes(cause)) (tallies.get(cause) as CauseTally).mended += part;
    }
  }
  return { verdicts, repaired, causes: tallies, samplesByEvent, shifts: shares.largestShifts() };
}

function countCause(
  counts: CauseTally,
  cause: Cause,
  { trace, samples, recorded }: Omit<TraceGroup, "repaired">,
  event: number,
): void {
  const { faults, falseFrames, inKernel } = recorded;
  counts.samples += samples;
  counts.falseFrames += samples * falseFrames;
  counts.byEvent.set(event, (counts.byEvent.get(event) ?? 0) + samples);
  if (inKernel) counts.inKernel += samples;
  const own = faults.length === 1 ? faults : faults.filter((fault) => fault.cause === cause);
  if (own.every(isHarmless)) counts.harmless += samples;
  else if (!own.every(isDebris)) counts.primary += samples;
  if (own.every(isSuspected)) counts.suspected += samples;

  // Only the innermost place counts, so that the culprits' samples add up to the cause's.
  const [{ frame }] = own;
  const blame = remember(counts.blames, frame, () => ({ frame, samples: 0, example: trace, exampleSamples: 0 }));
  blame.samples += samples;
  if (samples > blame.exampleSamples) {
    blame.example = trace;
    blame.exampleSamples = samples;
  }
}
