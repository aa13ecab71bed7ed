import { basename } from "node:path";
import type { Sites } from "../code/sites.ts";
import type { Locator } from "../locate/locator.ts";
import { MAX_DUMP, type PerfCommand } from "../plan/perf-command.ts";
import type { DepthLimit } from "../profile/depth-limits.ts";
import type { FrameId } from "../profile/frames.ts";
import type { Module } from "../profile/module.ts";
import type { Profile } from "../profile/profile.ts";
import type { FrameNames } from "../symbolize/frame-names.ts";

/** One thing to do. `command` is quoted for a shell. */
export interface Cure {
  text: string;
  command?: string;
}

/** Values for a program that records again. */
export interface Suggestion {
  dumpSize?: number;
  maxStack?: number;
}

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

/** The facts that a cure is chosen from. */
export interface CauseContext {
  profile: Profile;
  sites: Sites;
  locator: Locator;
  names: FrameNames;
  tally: CauseCounts;
  /** Most samples first. */
  modules: BlamedModule[];
  /** The event that most of the samples have. */
  event: number;
  /** Where that event's chains are cut. */
  depthLimit: DepthLimit | undefined;
  /** The copy that would have held nearly all of the stacks that were cut short. */
  copyNeeded(): CopySize;
  perf: PerfCommand;
  /** A `stackproof` command on this same input. */
  again(command: string, ...flags: string[]): string;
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
  cures(context: CauseContext): Cure[];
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

/** Programs with this much code in one file, such as clang and rustc, rarely fit in perf's default 8 KiB copy. */
const LARGE_CODE_BYTES = 16 << 20;

export function dwarfCure({ perf, sites, modules }: CauseContext, text: string): Cure {
  const isLarge = ({ module }: BlamedModule): boolean =>
    (sites.binaries.of(module).code?.elf.section(".text")?.size ?? 0) > LARGE_CODE_BYTES;
  return { text, command: `${perf.withCallGraph(modules.some(isLarge) ? `dwarf,${MAX_DUMP}` : "dwarf")}` };
}

export function repairCure(context: CauseContext, text: string): Cure {
  return { text, command: context.again("stacks", "--repair", "-o", "flame.svg") };
}
