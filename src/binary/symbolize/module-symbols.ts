import { lazy } from "../../util/memo.ts";
import { BinarySymbols } from "../formats/binary-symbols.ts";
import { type ElfFile, SegmentType } from "../formats/elf.ts";
import type { ElfSymbol } from "../formats/symbols.ts";
import type { Locator } from "../locate/locator.ts";
import type { Module } from "../module.ts";
import { otherFunctions, publicAlias } from "./names.ts";

const PAGE = 0x1000;

interface NamedCode extends ElfSymbol {
  otherNames: string[];
}

/** The symbol tables of one mapped file and of its debug file. */
export class ModuleSymbols {
  private readonly byNextSymbol = new Map<number, NamedCode>();

  constructor(
    private readonly locator: Locator,
    private readonly module: Module,
  ) {}

  linkAddress(offset: number): number | undefined {
    const { elf } = this.locator.binary(this.module);
    if (elf) return elf.addressOfOffset(offset) ?? addressBySection(elf, offset);
    // A debug file's offsets are not the binary's, but its one executable segment is what was mapped.
    const segments = this.locator.debugFile(this.module).elf?.segments ?? [];
    const code = segments.filter((segment) => segment.type === SegmentType.Load && segment.executable);
    const { mapping } = this.module;
    if (code.length !== 1 || !mapping) return undefined;
    const start = Math.floor(code[0].address / PAGE) * PAGE;
    const size = Math.ceil((code[0].address + code[0].memorySize) / PAGE) * PAGE - start;
    return size === mapping.end - mapping.start ? offset - mapping.fileOffset + start : undefined;
  }

  /** The function that covers a link-time address, under its public name. */
  covering(address: number): NamedCode | undefined {
    // Addresses with the same next symbol have the same one before them, so decoding and ranking names is done once.
    let next = Infinity;
    for (const table of this.tables()) next = Math.min(next, table.nextAfter(address) ?? Infinity);
    const known = this.byNextSymbol.get(next);
    if (known && address >= known.address && address < known.address + known.size) return known;
    const symbol = this.search(address);
    if (symbol) this.byNextSymbol.set(next, symbol);
    return symbol;
  }

  private search(address: number): NamedCode | undefined {
    const found = this.tables().flatMap((table) => table.covering(address));
    const sized = found.filter((symbol) => symbol.size > 0);
    const candidates = sized.length ? sized : found;
    const start = candidates.reduce((latest, symbol) => Math.max(latest, symbol.address), -Infinity);
    const here = candidates.filter((symbol) => symbol.address === start);
    // An ifunc's symbol, such as `memcpy`, sits on its resolver.
    const plain = here.filter((symbol) => !symbol.ifunc);
    const aliases = plain.length ? plain : here;
    const shown = publicAlias(aliases);
    return shown && { ...shown, otherNames: otherFunctions(shown, aliases) };
  }

  private readonly tables = lazy(() => {
    const { locator, module } = this;
    return new BinarySymbols(locator.binary(module).elf, () => locator.debugFile(module).elf).forNaming();
  });
}

/** The files that older versions of `perf inject --jit` write have no segments. */
function addressBySection(elf: ElfFile, offset: number): number | undefined {
  const text = elf.section(".text");
  return text && offset >= text.offset && offset < text.offset + text.size
    ? offset - text.offset + text.address
    : undefined;
}
