/** One pass over the groups of traces: counts verdicts and causes, as recorded and after repair. */

import type { FrameId } from "../../binary/frames.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import type { Cause } from "../../profile/causes.ts";
import { noVerdicts, type VerdictCounts } from "../../profile/diagnosis.ts";
import { isTrusted } from "../../profile/verdicts.ts";
import { remember } from "../../util/memo.ts";
import type { Fault } from "../assessments.ts";
import type { CauseCounts } from "../causes/cause.ts";
import type { TraceGroup } from "../groups.ts";
import type { Results } from "../results.ts";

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
}

/** Which samples to count, and whether their repaired stacks count as the recorded ones. */
export interface Scope {
  event?: number;
  asRepaired?: boolean;
}

const isHarmless = ({ verdict }: Fault): boolean => isTrusted(verdict);
const isDebris = ({ kind }: Fault): boolean => kind === "debris";
const isSuspected = ({ suspected }: Fault): boolean => suspected === true;

export function tally(results: Results, scope: Scope): Tally {
  const { traces, info } = results.capture;
  const groups = results.groups();
  const samplesByEvent = info.events.map(() => 0);
  const [verdicts, repaired] = [noVerdicts(), noVerdicts()];
  const tallies = new Map<Cause, CauseTally>();
  const tallyOf = (cause: Cause): CauseTally => tallies.get(cause) ?? remember(tallies, cause, () => new CauseTally());
  const count = (part: Part, event: number): void => {
    verdicts[part.recorded.verdict] += part.samples;
    for (const cause of part.recorded.causes) countCause(tallyOf(cause), cause, part, event);
  };
  /** For each cut trace, the samples of each trace that joining makes of it. */
  const joins = new Map<TraceId, Map<TraceId, number>>();
  for (const { recorded, current, samples } of results.judge.joiner().cutStacks) {
    const parts = remember(joins, recorded, () => new Map<TraceId, number>());
    parts.set(current, (parts.get(current) ?? 0) + samples);
  }

  for (const group of groups.all) {
    const event = traces.event(group.trace);
    if (group.samples === 0 || (scope.event ?? event) !== event) continue;
    samplesByEvent[event] += group.samples;
    if (!scope.asRepaired) count(group, event);
    for (const [trace, samples] of joins.get(group.trace) ?? [[group.trace, group.samples]]) {
      const part = { trace, samples, recorded: groups.of(trace).repaired };
      const { verdict, causes } = part.recorded;
      repaired[verdict] += samples;
      if (scope.asRepaired) {
        count(part, event);
        continue;
      }
      if (trace !== group.trace && causes.includes("joined")) countCause(tallyOf("joined"), "joined", part, event);
      for (const cause of group.recorded.causes) if (!causes.includes(cause)) tallyOf(cause).mended += samples;
    }
  }
  return { verdicts, repaired, causes: tallies, samplesByEvent };
}

type Part = Pick<TraceGroup, "trace" | "samples" | "recorded">;

function countCause(counts: CauseTally, cause: Cause, { trace, samples, recorded }: Part, event: number): void {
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
