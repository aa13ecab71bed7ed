/** The function table that every Go binary carries for its own tracebacks, and that stripping leaves in place. */
import type { Address } from "../../util/address.ts";
import { bufferOf, Cursor, stringAt } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { lastAtMost } from "../../util/search.ts";
import type { ElfFile } from "./elf.ts";
import type { ElfSymbol } from "./symbols.ts";

/** Go 1.18 and 1.20; later versions keep the second. */
const MAGICS = [0xfffffff0, 0xfffffff1];
/** What follows the first byte of either. */
const MAGIC_END = Uint8Array.of(0xff, 0xff, 0xff, 0, 0);

/** In the runtime's `moduledata`, the text's start follows a pointer, six slices and three addresses. */
const TEXT_WORD = 22;
/** Offsets in a function's record. Go 1.20 put a line number before the flags. */
const [NAME_FIELD, FRAME_SIZES_FIELD, OLD_FLAGS_FIELD, FLAGS_FIELD] = [4, 16, 37, 41];
const TOP_FRAME = 1;
const MAX_FRAME_SIZES = 1 << 16;

export interface GoFrame {
  start: Address;
  end: Address;
  /** From each address on, the bytes that the function has taken from the stack. */
  sizes: [address: Address, bytes: number][];
  isOutermost: boolean;
}

const tables = new WeakMap<ElfFile, GoFunctions | undefined>();

export class GoFunctions {
  readonly count: number;
  private readonly instructionUnit: number;
  private readonly valuesAt: number;
  private readonly starts: Float64Array;
  private readonly recordsAt: Uint32Array;
  private readonly namesAt: number;
  private readonly tableAt: number;

  private constructor(
    private readonly cursor: Cursor,
    private readonly magic: number,
    findText: () => Address,
  ) {
    cursor.at = 6;
    this.instructionUnit = cursor.u8();
    const wordSize = cursor.u8();
    const [count, , stated, namesAt, , , valuesAt, tableAt] = Array.from({ length: 8 }, () => cursor.word(wordSize));
    const textStart = stated || findText();
    this.count = count;
    this.valuesAt = valuesAt;
    this.namesAt = namesAt;
    this.tableAt = tableAt;
    cursor.at = tableAt;
    const table = new Cursor(cursor.take(8 * count + 4));
    // One more start than functions: the last is where the code ends.
    this.starts = new Float64Array(count + 1);
    this.recordsAt = new Uint32Array(count);
    for (let index = 0; index <= count; index++) {
      this.starts[index] = textStart + table.u32();
      if (index < count) this.recordsAt[index] = table.u32();
    }
  }

  static of(elf: ElfFile): GoFunctions | undefined {
    if (tables.has(elf)) return tables.get(elf);
    const table = unlessDamaged(() => {
      const found = findTable(elf);
      if (!found) return undefined;
      const cursor = new Cursor(found.bytes);
      const magic = cursor.u32();
      return MAGICS.includes(magic) ? new GoFunctions(cursor, magic, () => textStartOf(elf, found.address)) : undefined;
    });
    tables.set(elf, table);
    return table;
  }

  /** The table may list C functions too, but without their frames. */
  hasFrameSizes(index: number): boolean {
    return index >= 0 && Boolean(unlessDamaged(() => this.field(index, FRAME_SIZES_FIELD)));
  }

  /** -1 outside Go's code. */
  indexAt(address: Address): number {
    const index = lastAtMost(this.starts, address);
    return index < this.count ? index : -1;
  }

  covering(address: Address): ElfSymbol[] {
    const { starts, cursor } = this;
    const index = this.indexAt(address);
    if (index < 0) return [];
    const name = unlessDamaged(() => stringAt(cursor.bytes, this.namesAt + this.field(index, NAME_FIELD)));
    const size = starts[index + 1] - starts[index];
    return name && size > 0 ? [{ name, address: starts[index], size, binding: "local", ifunc: false }] : [];
  }

  /** Undefined for C functions, which the table may list without their frames. */
  frameOf(index: number): GoFrame | undefined {
    return unlessDamaged(() => {
      const sizesAt = index < 0 ? 0 : this.field(index, FRAME_SIZES_FIELD);
      if (sizesAt === 0) return undefined;
      const flags = this.field(index, this.magic === MAGICS[0] ? OLD_FLAGS_FIELD : FLAGS_FIELD);
      const [start, sizes] = [this.starts[index], [] as GoFrame["sizes"]];
      const values = new Cursor(this.cursor.bytes, this.valuesAt + sizesAt);
      let [end, size] = [start, -1];
      // Each pair is a change of value, in zigzag form, and the length of the code for which the value holds.
      for (let change = values.uleb(); sizes.length < MAX_FRAME_SIZES; change = values.uleb()) {
        if (change === 0 && sizes.length > 0) break;
        size += change % 2 ? -(change + 1) / 2 : change / 2;
        sizes.push([end, size]);
        end += values.uleb() * this.instructionUnit;
      }
      return { start, end: Math.min(end, this.starts[index + 1]), sizes, isOutermost: (flags & TOP_FRAME) !== 0 };
    });
  }

  private field(index: number, offset: number): number {
    return this.cursor.view.getUint32(this.tableAt + this.recordsAt[index] + offset, true);
  }

  nextAfter(address: Address): Address | undefined {
    return this.starts[lastAtMost(this.starts, address) + 1];
  }
}

/** For an address in a Go binary. Where its table cannot be read, all of it is taken for Go. */
export function isGoCode(elf: ElfFile, address: Address): boolean {
  const table = GoFunctions.of(elf);
  return !table || table.hasFrameSizes(table.indexAt(address));
}

/** Before Go 1.26, the C linker merges a position-independent binary's table into `.data.rel.ro`, at no set place. */
function findTable(elf: ElfFile): { bytes: Uint8Array; address: Address } | undefined {
  const own = elf.section(".gopclntab") ?? elf.section(".data.rel.ro.gopclntab");
  if (own) return { bytes: elf.sectionBytes(own), address: own.address };
  const merged = elf.isGo ? elf.section(".data.rel.ro") : undefined;
  if (!merged) return undefined;
  const bytes = bufferOf(elf.sectionBytes(merged));
  for (let at = bytes.indexOf(MAGIC_END, 1); at > 0; at = bytes.indexOf(MAGIC_END, at + 1)) {
    const table = bytes.subarray(at - 1);
    if (unlessDamaged(() => startsWithHeader(table, elf.wordSize)))
      return { bytes: table, address: merged.address + at - 1 };
  }
  return undefined;
}

/** The header ends with the offsets of the table's five parts, which follow it in order. */
function startsWithHeader(bytes: Uint8Array, wordSize: 4 | 8): boolean {
  const cursor = new Cursor(bytes);
  if (!MAGICS.includes(cursor.u32()) || bytes[7] !== wordSize) return false;
  cursor.at = 8;
  const [count, , , ...parts] = Array.from({ length: 8 }, () => cursor.word(wordSize));
  const bounds = [cursor.at, ...parts, bytes.length - 8 * count];
  return count > 0 && bounds.every((bound, index) => index === 0 || bounds[index - 1] <= bound);
}

/**
 * From Go 1.26 only the module data says where Go's code starts. Before that the table's header did, unless the
 * loader fills it in. It is not the start of `.text` in a binary with C code.
 */
function textStartOf(elf: ElfFile, table: Address): Address {
  const moduleData = elf.section(".go.module");
  const at = moduleData ? moduleData.address + TEXT_WORD * elf.wordSize : table + 8 + 2 * elf.wordSize;
  const stored = new Cursor(elf.bytesAtAddress(at, elf.wordSize)).word(elf.wordSize);
  return stored || addendAt(elf, at) || (elf.section(".text")?.address ?? 0);
}

/** LLD leaves a pointer zero in the file, and gives its value only in its relocation. */
function addendAt(elf: ElfFile, address: Address): Address | undefined {
  const section = elf.section(".rela.dyn") ?? elf.section(".rela");
  const entries = new Cursor(section ? elf.bytes(section.offset, section.size) : new Uint8Array(0));
  while (!entries.done) {
    const [place, , addend] = [entries.i64(), entries.i64(), entries.i64()];
    if (place === address) return addend;
  }
  return undefined;
}
