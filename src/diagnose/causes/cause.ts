import { basename } from "node:path";
import type { Analysis } from "../../analysis/analysis.ts";
import type { FrameId } from "../../profile/frames.ts";
import type { Module } from "../../profile/module.ts";
import { MAX_DUMP, type PerfCommand } from "../perf-command.ts";
import type { CauseTally } from "../tally.ts";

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

export interface CauseContext {
  analysis: Analysis;
  tally: CauseTally;
  /** Most samples first. */
  modules: BlamedModule[];
  /** The event that most of the samples have. */
  event: number;
  perf: PerfCommand;
  /** A `stackproof` command on this same input. */
  again(command: string, ...flags: string[]): string;
}

export interface CauseText {
  /** What happened, as a sentence without a full stop. */
  title: string;
  /** A few words to put beside the blamed frame in an example. */
  mark: string;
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

export function dwarfCure({ perf, analysis, modules }: CauseContext, text: string): Cure {
  const isLarge = ({ module }: BlamedModule): boolean =>
    (analysis.sites.binaries.of(module).code?.elf.section(".text")?.size ?? 0) > LARGE_CODE_BYTES;
  return { text, command: `${perf.withCallGraph(modules.some(isLarge) ? `dwarf,${MAX_DUMP}` : "dwarf")}` };
}

export function repairCure(context: CauseContext, text: string): Cure {
  return { text, command: context.again("stacks", "--repair", "-o", "flame.svg") };
}
