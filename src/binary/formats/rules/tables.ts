import type { Address } from "../../../util/address.ts";
import { cfiRules } from "../cfi/source.ts";
import type { ElfFile } from "../elf.ts";
import { goRules } from "../go-rules.ts";
import { type Row, type RuleEntry, type RuleSource, rowIn } from "./row.ts";

/** Gives undefined for a binary without the format. Finding the debug file can be slow, so it waits until it is needed. */
type OpenRules = (elf: ElfFile, debugFile: () => ElfFile | undefined) => RuleSource | undefined;

/** Where two cover an address, the earlier one is believed. */
const SOURCES: OpenRules[] = [cfiRules, goRules];

/** All the unwind rules of one binary, whatever their formats. */
export class UnwindTables {
  private readonly sources: RuleSource[];

  constructor(elf: ElfFile, debugFile: () => ElfFile | undefined = () => undefined) {
    this.sources = SOURCES.flatMap((open) => open(elf, debugFile) ?? []);
  }

  rowAt(address: Address): Row | undefined {
    const entry = this.entryAt(address);
    return entry && rowIn(entry, address);
  }

  functionAt(address: Address): RuleEntry | undefined {
    const entry = this.entryAt(address);
    return entry?.isFunction ? entry : undefined;
  }

  /** With a limit, about that many from each source. */
  entries(limit = Number.POSITIVE_INFINITY): RuleEntry[] {
    return this.sources.flatMap((source) => [...source.entries(limit)]);
  }

  private entryAt(address: Address): RuleEntry | undefined {
    for (const source of this.sources) {
      const entry = source.entryAt(address);
      if (entry) return entry;
    }
    return undefined;
  }
}
