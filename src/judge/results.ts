/** The judged profile as data: all that the diagnosis, the outputs and the library read. */

import type { Sites } from "../binary/code/sites.ts";
import type { Locator } from "../binary/locate/locator.ts";
import { FrameNames } from "../binary/symbolize/frame-names.ts";
import type { Capture } from "../import/capture/capture.ts";
import type { DepthLimits } from "../import/capture/depth-limits.ts";
import type { SampleRow } from "../import/capture/sample-log.ts";
import type { TraceId } from "../import/capture/traces.ts";
import type { Workspace } from "../import/workspace.ts";
import { lazy } from "../util/memo.ts";
import type { CopySize } from "./causes/cause.ts";
import type { Judge } from "./judge.ts";
import type { Outcome } from "./outcomes.ts";
import type { CutStack } from "./repair/joiner.ts";
import { ShownStacks } from "./shown-stacks.ts";
import { buildTables, type TraceGroup } from "./tables.ts";
import type { Judgement } from "./verify/judgement.ts";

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
  readonly capture: Capture;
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
  joins(): readonly Readonly<CutStack>[];
  copyNeeded(): CopySize;
}

export function resultsOf(file: string, { capture, locator, sites, symbolizer }: Workspace, judge: Judge): Results {
  const recordedTraces = capture.traces.size;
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
    stacks: judge.annotator?.replace ? repaired.stacks : lazy(() => new ShownStacks(capture)),
    judgementOf: (trace) => judge.recorded(trace),
  };
  return {
    file,
    capture,
    locator,
    sites,
    names: new FrameNames(capture.frames, sites, symbolizer),
    limits: judge.verifier.limits,
    recordedTraces,
    recorded,
    repaired,
    view: (repair) => (repair ? repaired : recorded),
    groups: () => tables().groups,
    joins: () => judge.joiner().cutStacks,
    copyNeeded: () => judge.joiner().copyNeeded(),
  };
}
