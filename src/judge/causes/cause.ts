import { basename } from "node:path";
import type { Site, Sites } from "../../binary/code/sites.ts";
import type { FrameId } from "../../binary/frames.ts";
import type { Locator } from "../../binary/locate/locator.ts";
import type { Module } from "../../binary/module.ts";
import type { FrameNames } from "../../binary/symbolize/frame-names.ts";
import type { Capture } from "../../import/capture/capture.ts";
import type { DepthLimit } from "../../import/capture/depth-limits.ts";
import type { Cure, Suggestion } from "../../profile/diagnosis.ts";
import type { Plan } from "../plan/plan.ts";
import type { Planner } from "../plan/planner.ts";

export interface BlamedModule {
  module: Module;
  samples: number;
  /** The frame that most of them blame. */
  frame: FrameId;
}

/** How many samples have a cause, and in what way. */
export interface CauseCounts {
  samples: number;
  /** Samples that it leaves whole or plausible. */
  harmless: number;
  /** Samples where only the shape suggests it. */
  suspected: number;
  /** Samples where this is why the stack ends or has a gap, and not a by-product. */
  primary: number;
  inKernel: number;
  /** Samples that no longer have it after repair. */
  mended: number;
  /** Frames that are not believed, summed over samples. */
  falseFrames: number;
}

/** The size of a stack copy. `exact` is false if it is only a lower bound. */
export interface CopySize {
  bytes: number;
  exact: boolean;
}

/** The commonest stack among the samples that blame one frame. */
export interface BlamedStack {
  blamed: Site;
  /** Its user frames as recorded, leaf first. */
  sites: Site[];
  samples: number;
}

/** The samples of one event, or of them all, by their innermost frame in each space. */
export interface Leaves extends Record<"user" | "kernel", ReadonlyMap<FrameId, number>> {
  total: number;
  /** How many of these samples have the trace. */
  samplesOf(trace: number): number;
}

/** What is known of the recording as a whole. */
export interface RecordingFacts {
  capture: Capture;
  sites: Sites;
  locator: Locator;
  names: FrameNames;
  leaves: Leaves;
  planner: Planner;
  /** How the recording was made. A cure changes one thing in it, and gives that to `recordCure`. */
  plan: Plan;
  /** A `stackproof` command on this same input. */
  again(command: string, ...flags: string[]): string;
}

/** What a cause that no single stack has amounts to. */
export interface Notice {
  samples: number;
  /** Samples by the frame that they blame. */
  blames?: ReadonlyMap<FrameId, number>;
}

/** The facts that a cure is chosen from. */
export interface CauseContext extends RecordingFacts {
  tally: CauseCounts;
  /** Most samples first. */
  modules: BlamedModule[];
  /** The event that most of the samples have. */
  event: number;
  /** Where that event's chains are cut. */
  depthLimit: DepthLimit | undefined;
  /** The copy that would have held nearly all of the stacks that were cut short. */
  copyNeeded(): CopySize;
  /** Those of the most blamed frames. */
  stacks(): BlamedStack[];
}

/** All that is known of a cause, apart from the rule that notices it. */
export interface CauseText {
  /** What happened, as a sentence without a full stop. */
  title: string;
  /** A few words to put beside the blamed frame in an example. */
  mark: string;
  /** Its cure rests on stack copies, limits or a second look at the code, none of which a fixed file allows. */
  needsOriginal?: true;
  /** It is a note even where it leaves stacks incomplete, since nothing is at fault. */
  isNoFault?: true;
  /** It says only that evidence is lacking, which in text is to be expected. */
  isLack?: true;
  /** For a cause that concerns the whole recording, and so changes no verdict: whether it applies. */
  notice?(facts: RecordingFacts): Notice | undefined;
  /** The best first. Those that are undefined are left out, and if none is left the report says that nothing helps. */
  cures(context: CauseContext): (Cure | undefined)[];
  suggestion?(context: CauseContext): Suggestion;
}

export function moduleName({ kind, path }: Module): string {
  return kind === "jit" ? "JIT code" : path.startsWith("[") ? path : basename(path);
}

/** The modules that account for a fair part of a cause. */
export function mainModules({ modules, tally }: CauseContext): BlamedModule[] {
  return modules.filter(({ samples }, index) => index === 0 || (index < 3 && samples >= tally.samples / 10));
}

export function listed(names: string[]): string {
  return names.length < 2 ? names.join("") : `${names.slice(0, -1).join(", ")} and ${names.at(-1)}`;
}
