import { type Address, readAddress } from "../../util/address.ts";
import { bufferOf, stringAt, viewOf } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { lazy, remember } from "../../util/memo.ts";
import { lastAtMost } from "../../util/search.ts";
import { type ElfFile, holdsCode, type Section, SectionType } from "./elf.ts";

export interface ElfSymbol {
  /** As stored: mangled, and with any `@version`. */
  name: string;
  address: Address;
  size: number;
  binding: "local" | "global" | "weak";
  /** The symbol is a resolver that picks the real function at load time. */
  ifunc: boolean;
  /** For a local symbol: the source file that it is private to, and a number that tells files of one name apart. */
  unit?: { id: number; file: string };
}

const BINDINGS = ["local", "global", "weak"] as const;
const [STT_NOTYPE, STT_FUNC, STT_FILE, STT_GNU_IFUNC] = [0, 2, 4, 10];
const MAX_ALIASES = 1024;
/** Linkers let names share their endings, which never comes near this. */
const MAX_NAME_OVERLAP = 4;

/** Checking code and naming it use the same tables, and sorting a large one takes a while. */
const tables = new WeakMap<Section, SymbolTable | undefined>();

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
    if (section && !tables.has(section))
      tables.set(
        section,
        unlessDamaged(() => new SymbolTable(elf, section)),
      );
    return section && tables.get(section);
  }

  symbol(index: number): ElfSymbol {
    const info = this.info(index);
    return {
      name: this.name(index),
      address: this.address(index),
      size: this.size(index),
      binding: BINDINGS[info >> 4] ?? "global",
      ifunc: (info & 15) === STT_GNU_IFUNC,
      unit: info >> 4 === 0 ? this.unitOf(index) : undefined,
    };
  }

  /** A file's local symbols follow its name. Those that the linker made local follow an empty one. */
  private unitOf(index: number): ElfSymbol["unit"] {
    const files = this.fileSymbols();
    const id = files[lastAtMost(files, index)];
    return id !== undefined && this.name(id) ? { id, file: this.name(id) } : undefined;
  }

  private readonly fileSymbols = lazy((): Float64Array => {
    const indexes: number[] = [];
    for (let index = 1; index < this.count && this.info(index) >> 4 === 0; index++)
      if (this.info(index) === STT_FILE) indexes.push(index);
    return Float64Array.from(indexes);
  });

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

  /** The functions defined under this name. */
  named(name: string): ElfSymbol[] {
    const places = this.placesOf(name);
    if (places.size === 0) return [];
    const { indexes } = this.byAddress();
    const found: ElfSymbol[] = [];
    for (let at = 0; at < indexes.length; at++)
      if (places.has(this.nameAt(indexes[at]))) found.push(this.symbol(indexes[at]));
    return found;
  }

  /** The values of all symbols of this name, whatever they stand for. */
  addressesOf(name: string): Address[] {
    return this.allNamed(name).map(({ address }) => address);
  }

  allNamed(name: string): ElfSymbol[] {
    const places = this.placesOf(name);
    const found: ElfSymbol[] = [];
    for (let index = 1; places.size && index < this.count; index++)
      if (places.has(this.nameAt(index))) found.push(this.symbol(index));
    return found;
  }

  /** Where the string table has a name, alone or as the end of another. */
  private placesOf(name: string): Set<number> {
    const strings = bufferOf(this.strings);
    const wanted = `${name}\0`;
    const places = new Set<number>();
    for (let at = strings.indexOf(wanted); at >= 0 && at < strings.length; at = strings.indexOf(wanted, at + 1))
      places.add(at);
    return places;
  }

  /** Every function that the table defines, in address order. */
  *functions(): Generator<ElfSymbol> {
    for (const index of this.byAddress().indexes) yield this.symbol(index);
  }

  /** Sorting numbers that hold both an address and an index is several times faster than sorting with a comparator. */
  private readonly byAddress = lazy(() => {
    const scale = 2 ** (32 - Math.clz32(this.count));
    const lowest = this.elf.sections.filter(holdsCode).reduce((low, { address }) => Math.min(low, address), Infinity);
    const keys = this.sortKeys(lowest, scale).sort();
    const addresses = new Float64Array(keys.length);
    const indexes = new Int32Array(keys.length);
    for (let at = 0; at < keys.length; at++) {
      const distance = Math.floor(keys[at] / scale);
      addresses[at] = lowest + distance;
      indexes[at] = (distance + 1) * scale - 1 - keys[at];
    }
    return { addresses, indexes };
  });

  private sortKeys(lowest: Address, scale: number): Float64Array {
    const isCodeSection = Uint8Array.from(this.elf.sections, (section) => Number(holdsCode(section)));
    const keys = new Float64Array(this.count);
    let length = 0;
    for (let index = 1; index < this.count; index++) {
      if (!isCodeSection[this.sectionIndex(index)] || !this.isFunction(index)) continue;
      const key = (this.address(index) - lowest + 1) * scale - 1 - index;
      if (key >= 0 && key < Number.MAX_SAFE_INTEGER) keys[length++] = key;
    }
    return keys.subarray(0, length);
  }

  private isFunction(index: number): boolean {
    const type = this.info(index) & 15;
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

  sectionIndex(index: number): number {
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
