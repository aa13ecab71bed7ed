import type { Address } from "../../../util/address.ts";
import { bufferOf, Cursor, viewOf } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { lastAtMost } from "../../../util/search.ts";
import { type ElfFile, ElfMachine, holdsCode, type Section, SectionType } from "../elf.ts";
import { SymbolTable } from "../symbols.ts";

const TABLES = [".altinstructions", ".orc_unwind_ip", ".orc_unwind"];
const MAX_LINKED_BYTES = 256 << 20;
const UNDEFINED_SECTION = 0;

/** Puts a distance from the place being relocated into the word there. */
type Relocation = (word: number, distance: number) => number;

/** A symbol's offset from the start of the module's code. */
type TargetOf = (symbol: number) => number | undefined;

const wholeWord: Relocation = (_, distance) => distance;
const branchField =
  (shift: number, bits: number): Relocation =>
  (word, distance) => {
    const mask = ((1 << bits) - 1) << shift;
    return (word & ~mask) | (((distance >> 2) << shift) & mask);
  };

/** Only those that calls, jumps and the tables use. */
const RELOCATIONS: Record<number, Record<number, Relocation | undefined> | undefined> = {
  // PC32, PLT32
  [ElfMachine.X86_64]: { 2: wholeWord, 4: wholeWord },
  // PREL32, TSTBR14, CONDBR19, JUMP26, CALL26
  [ElfMachine.Aarch64]: {
    261: wholeWord,
    279: branchField(5, 14),
    280: branchField(5, 19),
    282: branchField(0, 26),
    283: branchField(0, 26),
  },
};

export interface ModuleSymbol {
  name: string;
  /** From the start of the module's code. */
  offset: number;
  sectionEnd: number;
  binding: "local" | "global" | "weak";
}

/** A `.ko` file, laid out as the kernel loads it: its lasting code first, section by section. */
export class KernelModule {
  /** Of the code that stays after the module has started. */
  readonly codeSize: number;
  /** The loader writes jumps to distant functions straight after that code. */
  readonly hasVeneers: boolean;
  /** In order of offset. */
  readonly functions: ModuleSymbol[] = [];
  private readonly starts: number[];
  private readonly size: number;
  private readonly offsets = new Map<Section, number>();
  private readonly symbols: SymbolTable;

  /** Throws what `isDamage` recognises. */
  constructor(readonly elf: ElfFile) {
    const symbols = SymbolTable.of(elf, "static");
    if (!symbols || !elf.isRelocatable || !elf.section(".text")) throw new FormatError("not a kernel module with code");
    this.symbols = symbols;
    const code = elf.sections.filter((section) => holdsCode(section) && !section.name.startsWith(".init"));
    // The loader gives aarch64's veneers as much room as they need, so what follows them cannot be placed.
    const veneers = code.findIndex(({ name }) => name === ".plt");
    this.hasVeneers = veneers >= 0;
    const lasting = veneers < 0 ? code : code.slice(0, veneers);
    this.codeSize = this.place(lasting, 0);
    const rest = elf.sections.filter((section) => holdsCode(section) || TABLES.includes(section.name));
    this.size = this.place(
      rest.filter((section) => !this.offsets.has(section)),
      this.codeSize,
    );
    if (!(this.size <= MAX_LINKED_BYTES)) throw new FormatError("a kernel module's sections are too large");
    this.listFunctions();
    this.starts = this.functions.map(({ offset }) => offset);
  }

  /** The release of the kernel that it was built for. */
  get release(): string | undefined {
    const section = this.elf.section(".modinfo");
    const text = section && bufferOf(this.elf.sectionBytes(section)).toString("latin1");
    return text?.match(/(?:^|\0)vermagic=([^ \0]+)/)?.[1];
  }

  /** The function that covers an offset, under all of its names, and where it ends. */
  covering(offset: number): { aliases: ModuleSymbol[]; end: number } {
    const { functions, starts } = this;
    const last = lastAtMost(starts, offset);
    if (last < 0 || offset >= functions[last].sectionEnd) return { aliases: [], end: offset };
    const aliases = functions.slice(lastAtMost(starts, starts[last] - 1) + 1, last + 1);
    return { aliases, end: Math.min(starts[last + 1] ?? Infinity, functions[last].sectionEnd) };
  }

  rangeOf(name: string): { offset: number; size: number } | undefined {
    const section = this.elf.section(name);
    const offset = section && this.offsets.get(section);
    return section && offset !== undefined ? { offset, size: section.size } : undefined;
  }

  /**
   * The bytes as loaded at `base`. A call to what `resolve` does not know leads just past the lasting code.
   * Throws what `isDamage` recognises.
   */
  link(base: Address, resolve: (name: string) => Address | undefined): Uint8Array {
    const { elf } = this;
    const bytes = new Uint8Array(this.size);
    for (const [{ type, offset, size }, at] of this.offsets) {
      if (type !== SectionType.NoBits) bytes.set(elf.bytes(offset, size), at);
    }
    const targets = new Map<number, number | undefined>();
    const targetOf: TargetOf = (symbol) =>
      remember(targets, symbol, () => this.offsetOf(symbol) ?? this.imported(symbol, base, resolve));
    for (const section of elf.sections) {
      const at = section.type === SectionType.Rela ? this.offsets.get(elf.sections[section.info]) : undefined;
      if (at !== undefined) this.relocate(viewOf(bytes), at, new Cursor(elf.sectionBytes(section)), targetOf);
    }
    return bytes;
  }

  private relocate(memory: DataView, start: number, entries: Cursor, targetOf: TargetOf): void {
    while (!entries.done) {
      const [place, type, symbol, addend] = [start + entries.i64(), entries.u32(), entries.u32(), entries.i64()];
      const apply = RELOCATIONS[this.elf.machine]?.[type];
      if (!apply) continue;
      const target = targetOf(symbol);
      const distance = (target === undefined ? this.codeSize : target + addend) - place;
      memory.setInt32(place, apply(memory.getInt32(place, true), distance), true);
    }
  }

  private imported(symbol: number, base: Address, resolve: (name: string) => Address | undefined): number | undefined {
    const isImport = this.symbols.sectionIndex(symbol) === UNDEFINED_SECTION;
    const address = isImport ? resolve(this.symbols.symbol(symbol).name) : undefined;
    return address === undefined ? undefined : address - base;
  }

  private offsetOf(symbol: number): number | undefined {
    const start = this.offsets.get(this.elf.sections[this.symbols.sectionIndex(symbol)]);
    return start === undefined ? undefined : start + this.symbols.symbol(symbol).address;
  }

  private place(sections: Section[], start: number): number {
    let end = start;
    for (const section of sections) {
      const alignment = section.alignment || 1;
      const offset = Math.ceil(end / alignment) * alignment;
      this.offsets.set(section, offset);
      end = offset + section.size;
    }
    return end;
  }

  private listFunctions(): void {
    for (let index = 1; index < this.symbols.count; index++) {
      const offset = this.offsetOf(index);
      if (offset === undefined || offset >= this.codeSize) continue;
      const { name, binding, address } = this.symbols.symbol(index);
      const sectionEnd = offset - address + this.elf.sections[this.symbols.sectionIndex(index)].size;
      if (/^[^$.]/.test(name) && offset < sectionEnd) this.functions.push({ name, offset, sectionEnd, binding });
    }
    this.functions.sort((a, b) => a.offset - b.offset);
  }
}
