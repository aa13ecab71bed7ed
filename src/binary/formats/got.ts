/** What the dynamic linker will put in each slot of the global offset table. */
import type { Address } from "../../util/address.ts";
import { Cursor } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { lazy, remember } from "../../util/memo.ts";
import { type ElfFile, ElfMachine, isLoaded, type Section, SectionType } from "./elf.ts";
import { SymbolTable } from "./symbols.ts";

export type SlotValue =
  | { kind: "symbol"; name: string }
  | { kind: "address"; address: Address }
  /** Whatever the resolver at this address returns. */
  | { kind: "ifunc"; address: Address };

const IRELATIVE: Record<number, number> = {
  [ElfMachine.X86_64]: 37,
  [ElfMachine.I386]: 42,
  [ElfMachine.Aarch64]: 1032,
};

interface Relocation {
  type: number;
  symbol: number;
  addend: Address | undefined;
}

export class GlobalOffsetTable {
  /** What i386 position-independent code keeps in a register, and addresses everything from. */
  readonly base: Address;
  private readonly sections: Section[];

  constructor(private readonly elf: ElfFile) {
    this.sections = [".got.plt", ".got"].flatMap((name) => elf.section(name) ?? []);
    this.base = this.sections[0]?.address ?? 0;
  }

  /** Undefined outside the table: any other memory can be rewritten while the program runs. */
  slot(address: Address): SlotValue | undefined {
    if (!this.contains(address)) return undefined;
    return unlessDamaged((): SlotValue | undefined => {
      const relocation = this.relocations().get(address);
      if (relocation?.symbol) {
        const name = SymbolTable.of(this.elf, "dynamic")?.symbol(relocation.symbol).name;
        return name ? { kind: "symbol", name } : undefined;
      }
      const { wordSize, machine } = this.elf;
      const target = relocation?.addend ?? new Cursor(this.elf.bytesAtAddress(address, wordSize)).word(wordSize);
      if (target === 0) return undefined;
      return { kind: relocation?.type === IRELATIVE[machine] ? "ifunc" : "address", address: target };
    });
  }

  /** The slots that import a name. */
  slotsOf(name: string): Address[] {
    return this.imports().get(name) ?? [];
  }

  private readonly imports = lazy((): Map<string, Address[]> => {
    const slots = new Map<string, Address[]>();
    for (const [address, { symbol }] of this.relocations()) {
      const value = symbol ? this.slot(address) : undefined;
      if (value?.kind === "symbol") remember(slots, value.name, () => []).push(address);
    }
    return slots;
  });

  contains(address: Address): boolean {
    for (const section of this.sections) {
      if (address >= section.address && address < section.address + section.size) return true;
    }
    return false;
  }

  /** The names whose addresses the dynamic linker puts in data outside the table. */
  storedSymbols(): string[] {
    const symbols = SymbolTable.of(this.elf, "dynamic");
    const stored = [...this.relocationsFrom(0, (address) => !this.contains(address)).values()];
    return stored.flatMap(({ symbol }) => (symbol && unlessDamaged(() => symbols?.symbol(symbol).name)) || []);
  }

  // A large program has hundreds of thousands, nearly all for data that lies below the table.
  private readonly relocations = lazy(() =>
    this.relocationsFrom(Math.min(...this.sections.map(({ address }) => address)), (address) => this.contains(address)),
  );

  private relocationsFrom(lowest: Address, isWanted: (address: Address) => boolean): Map<Address, Relocation> {
    const found = new Map<Address, Relocation>();
    let unread = this.elf.source.size;
    for (const section of this.elf.sections) {
      const holdsRelocations = section.type === SectionType.Rela || section.type === SectionType.Rel;
      // Sections that add up to more than the file must overlap.
      if (!isLoaded(section) || !holdsRelocations || section.size < 0 || section.size > unread) continue;
      unread -= section.size;
      unlessDamaged(() => this.readRelocations(section, lowest, isWanted, found));
    }
    return found;
  }

  private readRelocations(
    section: Section,
    lowest: Address,
    isWanted: (address: Address) => boolean,
    into: Map<Address, Relocation>,
  ): void {
    const { wordSize } = this.elf;
    const cursor = new Cursor(this.elf.bytes(section.offset, section.size));
    const entrySize = (section.type === SectionType.Rela ? 3 : 2) * wordSize;
    for (let at = 0; at < section.size; at += entrySize) {
      cursor.at = at;
      const address = cursor.word(wordSize);
      if (address < lowest) continue;
      const info = cursor.u32();
      const symbol = wordSize === 8 ? cursor.u32() : info >>> 8;
      const addend = section.type === SectionType.Rela ? cursor.word(wordSize) : undefined;
      if (isWanted(address)) into.set(address, { type: wordSize === 8 ? info : info & 0xff, symbol, addend });
    }
  }
}
