import { type Survey, surveyFramePointers } from "../../binary/code/survey.ts";
import type { ElfFile } from "../../binary/formats/elf.ts";
import { SymbolTable } from "../../binary/formats/symbols.ts";
import { isKernelItself } from "../../binary/locate/locator.ts";
import type { Module } from "../../binary/module.ts";
import { isReadFromMemory } from "../../binary/runtimes/index.ts";
import type { ModuleSummary } from "../../profile/diagnosis.ts";
import type { ProfileModule } from "../../profile/profile.ts";
import type { Results } from "../results.ts";

const FUNCTIONS_TO_SURVEY = 2000;
const surveys = new WeakMap<ElfFile, Survey>();

export function surveyOf(elf: ElfFile): Survey {
  const survey = surveys.get(elf) ?? surveyFramePointers(elf, FUNCTIONS_TO_SURVEY);
  surveys.set(elf, survey);
  return survey;
}

/** The summary opens debug files, so it is made only if asked for. */
export function describeModule(results: Results, module: Module, withSummary: boolean): ProfileModule {
  const { kind, path, mapping } = module;
  const binary = kind === "file" ? results.sites.binaries.of(module) : undefined;
  // The id would be that of the file at hand, which the frames showed not to be the one that ran.
  const wasRejected = binary?.status === "wrong" && binary.reason !== undefined;
  const inode = mapping?.inode && { ...mapping.inode, number: String(mapping.inode.number) };
  return {
    kind,
    path,
    buildId: wasRejected ? undefined : results.locator.buildId(module),
    mapping: mapping && { ...mapping, inode },
    summary: withSummary && kind !== "unmapped" ? summarize(results, module) : undefined,
  };
}

function summarize(results: Results, module: Module): ModuleSummary {
  const { locator, sites } = results;
  const hasFile = module.kind === "file" || module.kind === "vdso";
  const binary = hasFile ? sites.binaries.of(module) : undefined;
  const survey = binary?.code && surveyOf(binary.code.elf);
  return {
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
  if (isReadFromMemory(module)) return "the runtime's memory";
  if (module.kind === "jit") return locator.hasJitSymbols(module) ? "JIT map" : "none";
  const files = [locator.debugFile(module).elf, locator.binary(module).elf].filter((elf) => elf !== undefined);
  if (files.some((elf) => elf.section(".debug_info"))) return "debug information";
  if (files.some((elf) => elf.section(".symtab"))) return "symbol table";
  if (files.some((elf) => SymbolTable.of(elf, "dynamic"))) return "exported only";
  const hasKallsyms =
    module.kind === "kernel" && locator.kallsyms(module).attempts.some(({ outcome }) => outcome === "used");
  return hasKallsyms ? "kallsyms" : "none";
}
