import { FrameNames } from "../binary/symbolize/frame-names.ts";
import type { Workspace } from "../import/workspace.ts";
import { lazy } from "../util/memo.ts";
import { groupTraces, type TraceGroups } from "./groups.ts";
import type { Judge } from "./judge.ts";

/** A capture with its judge and its open binaries: what a profile is written from. */
export interface Results extends Workspace {
  /** The input as the user named it. */
  readonly file: string;
  readonly judge: Judge;
  readonly names: FrameNames;
  /** The traces that samples have as recorded. Joining adds more after them. */
  readonly recordedTraces: number;
  groups(): TraceGroups;
}

export function resultsOf(
  file: string,
  workspace: Workspace,
  judge: Judge,
  names = new FrameNames(workspace.capture.frames, workspace.sites, workspace.symbolizer),
): Results {
  const recordedTraces = workspace.capture.traces.size;
  return { ...workspace, file, judge, names, recordedTraces, groups: lazy(() => groupTraces(judge, recordedTraces)) };
}
