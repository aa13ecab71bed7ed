/** The judged profile as data: all that the diagnosis, the outputs and the library read. */
import type { CopySize } from "../causes/cause.ts";
import type { Sites } from "../code/sites.ts";
import type { Locator } from "../locate/locator.ts";
import type { DepthLimits } from "../profile/depth-limits.ts";
import type { Profile } from "../profile/profile.ts";
import type { SampleRow } from "../profile/sample-log.ts";
import type { TraceId } from "../profile/traces.ts";
import type { Workspace } from "../readers/workspace.ts";
import type { Stump } from "../repair/joiner.ts";
import { FrameNames } from "../symbolize/frame-names.ts";
import { lazy } from "../util/memo.ts";
import type { Judgement } from "../verify/judgement.ts";
import type { Judge } from "./judge.ts";
import type { Outcome } from "./outcomes.ts";
import { ShownStacks } from "./shown-stacks.ts";
import { buildTables, type TraceGroup } from "./tables.ts";

/** The samples as they were recorded, or as repaired. Tables are built on first use, and never change. */
export interface View {
  /** A sample's trace. Repair may complete it from other samples of its thread. */
  traceOf(row: SampleRow): TraceId;
  outcomeOf(trace: TraceId): Outcome;
  stacks(): ShownStacks;
  /** With the evidence for each frame, which would take too much memory to keep for all traces. */
  judgementOf(trace: TraceId): Judgement;
}

export interface Results {
  /** The input as the user named it. */
  readonly file: string;
  readonly profile: Profile;
  readonly locator: Locator;
  readonly sites: Sites;
  readonly names: FrameNames;
  readonly limits: DepthLimits;
  /** The traces that samples have as recorded. Joining adds more after them. */
  readonly recordedTraces: number;
  readonly recorded: View;
  readonly repaired: View;
  view(repair: boolean): View;
  groups(): readonly TraceGroup[];
  /** What joining made of the samples whose stack copy ran out. */
  joins(): readonly Readonly<Stump>[];
  copyNeeded(): CopySize;
}

export function resultsOf(file: string, { profile, locator, sites, symbolizer }: Workspace, judge: Judge): Results {
  const recordedTraces = profile.traces.size;
  const tables = lazy(() => buildTables(judge, recordedTraces));
  const repaired: View = {
    traceOf: (row) => judge.joiner().traceOf(row),
    outcomeOf: (trace) => tables().groupOf(trace).repaired,
    stacks: () => tables().repairedStacks,
    judgementOf: (trace) => judge.repaired(trace),
  };
  const recorded: View = {
    traceOf: (row) => row.trace,
    outcomeOf: (trace) => tables().groupOf(trace).recorded,
    // An input that stores judgements holds the frames that an earlier repair added.
    stacks: judge.annotator?.replace ? repaired.stacks : lazy(() => new ShownStacks(profile)),
    judgementOf: (trace) => judge.recorded(trace),
  };
  return {
    file,
    profile,
    locator,
    sites,
    names: new FrameNames(profile.frames, sites, symbolizer),
    limits: judge.verifier.limits,
    recordedTraces,
    recorded,
    repaired,
    view: (repair) => (repair ? repaired : recorded),
    groups: () => tables().groups,
    joins: () => judge.joiner().stumps,
    copyNeeded: () => judge.joiner().copyNeeded(),
  };
}
