import { type Address, readAddress } from "../util/address.ts";
import { unlessDamaged } from "../util/errors.ts";
import { lazy, remember } from "../util/memo.ts";
import { lastAtMost } from "../util/search.ts";
import { bufferOf, stringAt, viewOf } from "./cursor.ts";
import { type ElfFile, holdsCode, type Section, SectionType } from "./elf.ts";

export interface ElfSymbol {
  /** As stored: mangled, and with any `@version`. */
  name: string;
  address: Address;
  size: number;
  binding: "local" | "global" | "weak";
  /** The symbol is a resolver that picks the real function at load time. */
  ifunc: boolean;
}

const BINDINGS = ["local", "global", "weak"] as const;
const [STT_NOTYPE, STT_FUNC, STT_GNU_IFUNC] = [0, 2, 10];
const MAX_ALIASES = 1024;
/** Linkers let names share their endings, which never comes near this. */
const MAX_NAME_OVERLAP = 4;

/** One ELF symbol table. Names are decoded only on request, since a large binary has a hundred thousand. */
export class SymbolTable {
  readonly count: number;
  private readonly view: DataView;
  private readonly strings: Uint8Array;
  private readonly wide: boolean;
  private readonly entrySize: number;
  private readonly names = new Map<number, string>();
  private decodedLength = 0;

  constructor(
    private readonly elf: ElfFile,
    section: Section,
  ) {
    this.view = viewOf(elf.sectionBytes(section));
    this.strings = elf.sectionBytes(elf.sections[section.link] ?? section);
    this.wide = elf.wordSize === 8;
    this.entrySize = this.wide ? 24 : 16;
    this.count = Math.floor(this.view.byteLength / this.entrySize);
  }

  /** `.symtab` or `.dynsym`, if the file has it undamaged. */
  static of(elf: ElfFile, kind: "static" | "dynamic"): SymbolTable | undefined {
    const type = kind === "static" ? SectionType.Symbols : SectionType.DynamicSymbols;
    const section = elf.sections.find((section) => section.type === type);
    return section && unlessDamaged(() => new SymbolTable(elf, section));
  }

  symbol(index: number): ElfSymbol {
    const info = this.info(index);
    return {
      name: this.name(index),
      address: this.address(index),
      size: this.size(index),
      binding: BINDINGS[info >> 4] ?? "global",
      ifunc: (info & 15) === STT_GNU_IFUNC,
    };
  }

  /**
   * The function that covers an address, under all of its names. A symbol with no size, as assembly often has,
   * reaches to the next symbol or to the end of its section.
   */
  covering(address: Address): ElfSymbol[] {
    const { addresses, indexes } = this.byAddress();
    const last = lastAtMost(addresses, address);
    const found: number[] = [];
    const first = Math.max(0, last + 1 - MAX_ALIASES);
    for (let at = last; at >= first && addresses[at] === addresses[last]; at--) found.push(indexes[at]);
    const sized = found.filter((index) => this.size(index) > 0);
    const covers = (index: number): boolean => {
      const section = this.elf.sections[this.sectionIndex(index)];
      return address < (this.size(index) ? addresses[last] + this.size(index) : section.address + section.size);
    };
    return (sized.length ? sized : found).filter(covers).map((index) => this.symbol(index));
  }

  /** The start of the first function after an address. */
  nextAfter(address: Address): Address | undefined {
    const { addresses } = this.byAddress();
    return addresses[lastAtMost(addresses, address) + 1];
  }

  /** The functions defined under exactly this name, or under any name that starts with it. */
  named(name: string, match: "exact" | "prefix" = "exact"): ElfSymbol[] {
    const strings = bufferOf(this.strings);
    const wanted = match === "exact" ? `${name}\0` : name;
    const found: ElfSymbol[] = [];
    for (let at = strings.indexOf(wanted); at >= 0 && at < strings.length; at = strings.indexOf(wanted, at + 1)) {
      for (let index = this.byName().first.get(at) ?? 0; index; index = this.byName().next[index]) {
        found.push(this.symbol(index));
      }
    }
    return found;
  }

  /** Every function that the table defines, in address order. */
  *functions(): Generator<ElfSymbol> {
    for (const index of this.byAddress().indexes) yield this.symbol(index);
  }

  private readonly defined = lazy((): number[] => {
    const indexes: number[] = [];
    for (let index = 1; index < this.count; index++) if (this.isCode(index)) indexes.push(index);
    return indexes;
  });

  private readonly byAddress = lazy(() => {
    const addresses = new Float64Array(this.defined().map((index) => this.address(index))).sort();
    // Sorting bare numbers and then placing the indexes is several times faster than sorting with a comparator.
    const indexes = new Int32Array(addresses.length);
    const placed = new Int32Array(addresses.length);
    for (const index of this.defined()) {
      const last = lastAtMost(addresses, this.address(index));
      indexes[last - placed[last]++] = index;
    }
    return { addresses, indexes };
  });

  private readonly byName = lazy(() => {
    const first = new Map<number, number>();
    const next = new Int32Array(this.count);
    for (const index of this.defined()) {
      next[index] = first.get(this.nameAt(index)) ?? 0;
      first.set(this.nameAt(index), index);
    }
    return { first, next };
  });

  private isCode(index: number): boolean {
    const type = this.info(index) & 15;
    const section = this.elf.sections[this.sectionIndex(index)];
    if (!section || !holdsCode(section)) return false;
    if (type === STT_FUNC || type === STT_GNU_IFUNC) return true;
    // Assembly leaves functions untyped; its local labels and aarch64's `$x` markers are not functions.
    return type === STT_NOTYPE && (this.info(index) >> 4 !== 0 || this.size(index) > 0);
  }

  /** Empty once the names have proved to overlap more than an undamaged table's can. */
  private name(index: number): string {
    return remember(this.names, this.nameAt(index), (at) => {
      const name = this.decodedLength > MAX_NAME_OVERLAP * this.strings.length ? "" : stringAt(this.strings, at);
      this.decodedLength += name.length;
      return name;
    });
  }

  private nameAt(index: number): number {
    return this.view.getUint32(index * this.entrySize, true);
  }

  private info(index: number): number {
    return this.view.getUint8(index * this.entrySize + (this.wide ? 4 : 12));
  }

  private sectionIndex(index: number): number {
    return this.view.getUint16(index * this.entrySize + (this.wide ? 6 : 14), true);
  }

  private address(index: number): Address {
    const at = index * this.entrySize;
    return this.wide ? readAddress(this.view, at + 8) : this.view.getUint32(at + 4, true);
  }

  private size(index: number): number {
    const at = index * this.entrySize;
    return this.wide ? readAddress(this.view, at + 16) : this.view.getUint32(at + 8, true);
  }
}
