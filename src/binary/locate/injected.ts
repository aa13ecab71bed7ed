/** The files of `perf inject --jit`: one for each function, mapped over its address at the time when it was made. */

import type { MappingRecord } from "../../profile/recording-info.ts";
import type { Address } from "../../util/address.ts";
import { sourceOfBytes } from "../../util/byte-source.ts";
import { smallFile, unlessFileProblem } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import { ElfFile } from "../formats/elf.ts";
import { type JitCode, parseInjected } from "../formats/jit-code.ts";
import type { Module } from "../module.ts";

const INJECTED_NAME = /\/jitted-\d+-\d+\.so$/;
const PAGE = 4096;
const MAX_PAGES = 2048;
/** Enough to tell whether the files were left behind. */
const FILES_TRIED = 16;

interface Injected {
  mappings: MappingRecord[];
  /** For each page, the indexes of the mappings that have touched it so far. */
  byPage: Map<number, number[]>;
}

export class InjectedFiles {
  private readonly processes = new Map<number | undefined, Injected>();
  private readonly codes = new Map<MappingRecord, JitCode | undefined>();

  constructor(private readonly placesOf: (module: Module, path: string) => string[]) {}

  noteMapping(record: MappingRecord): void {
    if (!INJECTED_NAME.test(record.path)) return;
    const { mappings, byPage } = remember(
      this.processes,
      record.pid,
      (): Injected => ({ mappings: [], byPage: new Map() }),
    );
    const first = Math.floor(record.start / PAGE);
    for (let pages = 0; pages < MAX_PAGES && (first + pages) * PAGE < record.end; pages++) {
      remember(byPage, first + pages, (): number[] => []).push(mappings.length);
    }
    mappings.push(record);
  }

  has(pid: number | undefined): boolean {
    return this.processes.has(pid);
  }

  anyFound(module: Module): boolean {
    const tried = this.processes.get(module.pid)?.mappings.slice(0, FILES_TRIED) ?? [];
    return tried.some((_, index) => this.codeOf(module, index + 1));
  }

  /** Numbers, from 1, the mapping that holds an address at the current record. */
  epochAt(module: Module, address: Address): number {
    const { mappings, byPage } = this.processes.get(module.pid) as Injected;
    const holds = (index: number): boolean => address >= mappings[index].start && address < mappings[index].end;
    return (byPage.get(Math.floor(address / PAGE))?.findLast(holds) ?? -1) + 1;
  }

  /** The files are read whole and closed, since there can be more of them than a process may keep open. */
  codeOf(module: Module, epoch: number): JitCode | undefined {
    const mapping = this.processes.get(module.pid)?.mappings[epoch - 1];
    if (!mapping) return undefined;
    return remember(this.codes, mapping, () => {
      for (const path of this.placesOf(module, mapping.path)) {
        const bytes = smallFile(path);
        const code = bytes && unlessFileProblem(() => parseInjected(new ElfFile(sourceOfBytes(bytes)), mapping.start));
        if (code) return code;
      }
      return undefined;
    });
  }
}
