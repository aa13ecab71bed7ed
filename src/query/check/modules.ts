import { surveyFramePointers } from "../../binary/code/survey.ts";
import { SymbolTable } from "../../binary/formats/symbols.ts";
import { type Attempt, isKernelItself } from "../../binary/locate/locator.ts";
import type { Module } from "../../binary/module.ts";
import type { Results } from "../../judge/results.ts";
import { remember } from "../../util/memo.ts";

export interface ModuleSummary {
  path: string;
  buildId: string | null;
  binary: "found" | "missing" | "wrong" | "foreign" | "none";
  /** The percentage of its stack-using functions that keep a frame pointer; null if unknown. */
  framePointers: number | null;
  unwindTables: boolean | null;
  symbols: "debug information" | "symbol table" | "exported only" | "kallsyms" | "JIT map" | "none";
  /** Samples with a believed frame in it. */
  samples: number;
  /** Samples that are broken and blame a frame in it. */
  broken: number;
  searches: { purpose: string; attempts: Attempt[] }[];
}

const FUNCTIONS_TO_SURVEY = 2000;

/** Every module that a believed frame lies in, most samples first. Opens debug files, so it is not for plain `check`. */
export function summarizeModules(results: Results): ModuleSummary[] {
  const { frames, traces } = results.capture;
  const counts = new Map<Module, { samples: number; broken: number }>();
  const countsOf = (module: Module): { samples: number; broken: number } =>
    remember(counts, module, () => ({ samples: 0, broken: 0 }));
  for (let trace = 0; trace < results.recordedTraces; trace++) {
    const stack = results.recorded.judgementOf(trace);
    const samples = traces.samples[trace];
    const moduleAt = (at: number): Module => frames.module(stack.frames[at]);
    const present = new Set<Module>();
    for (let at = 0; at < stack.soundLength; at++) present.add(moduleAt(at));
    for (const module of present) countsOf(module).samples += samples;
    const blamed = stack.problems.filter(({ verdict, at }) => verdict === "broken" && at >= 0);
    for (const module of new Set(blamed.map(({ at }) => moduleAt(at)))) countsOf(module).broken += samples;
  }
  return [...counts]
    .filter(([{ kind }]) => kind !== "unmapped")
    .map(([module, count]) => ({ ...describe(results, module), ...count }))
    .sort((a, b) => b.samples - a.samples);
}

function describe(results: Results, module: Module): Omit<ModuleSummary, "samples" | "broken"> {
  const { locator, sites } = results;
  const hasFile = module.kind === "file" || module.kind === "vdso";
  const binary = hasFile ? sites.binaries.of(module) : undefined;
  const survey = binary?.code && surveyFramePointers(binary.code.elf, FUNCTIONS_TO_SURVEY);
  return {
    path: module.path,
    buildId: locator.buildId(module) ?? null,
    binary: binary?.status ?? (hasKernelCode(results, module) ? "found" : "none"),
    framePointers: survey?.functions ? Math.round((100 * survey.withFramePointer) / survey.functions) : null,
    unwindTables: survey?.hasUnwindTables ?? null,
    symbols: binary?.status === "wrong" ? "none" : symbolsOf(results, module),
    searches: locator.attempts(module),
  };
}

function hasKernelCode({ sites, locator }: Results, module: Module): boolean {
  if (module.kind !== "kernel" || !sites.kernel()) return false;
  return isKernelItself(module) || locator.kernelFiles.codeOf(module)?.file !== undefined;
}

function symbolsOf({ locator }: Results, module: Module): ModuleSummary["symbols"] {
  if (module.kind === "jit") return locator.hasJitSymbols(module) ? "JIT map" : "none";
  const files = [locator.debugFile(module).elf, locator.binary(module).elf].filter((elf) => elf !== undefined);
  if (files.some((elf) => elf.section(".debug_info"))) return "debug information";
  if (files.some((elf) => elf.section(".symtab"))) return "symbol table";
  if (files.some((elf) => SymbolTable.of(elf, "dynamic"))) return "exported only";
  const hasKallsyms =
    module.kind === "kernel" && locator.kallsyms(module).attempts.some(({ outcome }) => outcome === "used");
  return hasKallsyms ? "kallsyms" : "none";
}
