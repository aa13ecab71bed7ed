/** Gives a module's sections addresses and applies its relocations, so that it reads like any linked ELF file. */
import { type Address, highHalf, lowHalf, readAddress } from "../../../util/address.ts";
import { sourceOfBytes } from "../../../util/byte-source.ts";
import { Cursor, viewOf } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { ElfFile, ElfMachine, holdsCode, SectionType, SegmentType } from "../elf.ts";

/** 0xffffffffc0000000. Any address would do that 32-bit fields can hold and that is not 0. */
const BASE: Address = -0x4000_0000;
const ELSEWHERE: Address = BASE - 0x1000;
const ALIGNMENT = 64;
const [SECTION_BYTES, SEGMENT_BYTES, SYMBOL_BYTES] = [64, 56, 24];
const [ALLOCATED, COMPRESSED] = [2, 0x800];
const [EXECUTABLE_FILE, READABLE, RUNNABLE] = [2, 4, 1];

/** By machine and type: the field's width, and whether it holds a distance. Debug information and tables use no others. */
const RELOCATIONS: Record<number, Record<number, [width: number, isRelative: boolean] | undefined> | undefined> = {
  [ElfMachine.X86_64]: { 1: [8, false], 2: [4, true], 4: [4, true], 10: [4, false], 11: [4, false], 24: [8, true] },
  [ElfMachine.Aarch64]: { 257: [8, false], 258: [4, false], 260: [8, true], 261: [4, true] },
};

function put(view: DataView, at: number, value: number, width = 8): void {
  view.setInt32(at, lowHalf(value), true);
  if (width === 8) view.setInt32(at + 4, highHalf(value), true);
}

/** A module and its separate debug file get the same addresses. Throws what `isDamage` recognises. */
export function linkObject(elf: ElfFile): ElfFile {
  if (elf.wordSize !== 8) throw new FormatError("a 32-bit module");
  const head = new Uint8Array(elf.bytes(0, 64));
  const headers = viewOf(new Uint8Array(elf.bytes(readAddress(viewOf(head), 40), elf.sections.length * SECTION_BYTES)));
  let end = BASE;
  const addresses = elf.sections.map(({ flags, size }) => {
    if (!(flags & ALLOCATED)) return 0;
    const address = end;
    end += Math.ceil((size + 1) / ALIGNMENT) * ALIGNMENT;
    return address;
  });
  const contents = elf.sections.map((section) =>
    section.type === SectionType.NoBits ? new Uint8Array(0) : new Uint8Array(elf.sectionBytes(section)),
  );
  const symbols = viewOf(
    contents[elf.sections.findIndex(({ type }) => type === SectionType.Symbols)] ?? head.slice(0, 0),
  );
  for (let at = 0; at < symbols.byteLength; at += SYMBOL_BYTES) {
    const section = symbols.getUint16(at + 6, true);
    put(symbols, at + 8, section ? (addresses[section] ?? 0) + readAddress(symbols, at + 8) : ELSEWHERE);
  }
  for (const [index, { type }] of elf.sections.entries()) {
    if (type !== SectionType.Rela) continue;
    const target = headers.getUint32(index * SECTION_BYTES + 44, true);
    if (contents[target]?.length) relocate(elf, contents[index], symbols, viewOf(contents[target]), addresses[target]);
    contents[index] = new Uint8Array(0);
  }
  return assemble(elf, head, headers, addresses, contents);
}

function relocate(elf: ElfFile, table: Uint8Array, symbols: DataView, section: DataView, address: Address): void {
  for (const entries = new Cursor(table); !entries.done; ) {
    const [place, type, symbol, addend] = [entries.i64(), entries.u32(), entries.u32(), entries.i64()];
    const [width, isRelative] = RELOCATIONS[elf.machine]?.[type] ?? [];
    const value = readAddress(symbols, symbol * SYMBOL_BYTES + 8) + addend;
    if (width) put(section, place, isRelative ? value - address - place : value, width);
  }
}

/** The file's header, a segment for each loaded section, the section headers, then the sections. */
function assemble(
  elf: ElfFile,
  head: Uint8Array,
  headers: DataView,
  addresses: Address[],
  contents: Uint8Array[],
): ElfFile {
  const loaded = addresses.flatMap((address, index) => (address && contents[index].length ? index : []));
  const segments = viewOf(new Uint8Array(loaded.length * SEGMENT_BYTES));
  const header = viewOf(head);
  header.setUint16(16, EXECUTABLE_FILE, true);
  put(header, 32, head.length);
  put(header, 40, head.length + segments.byteLength);
  header.setUint16(56, loaded.length, true);
  let offset = head.length + segments.byteLength + headers.byteLength;
  for (const [index, section] of elf.sections.entries()) {
    const [at, size] = [index * SECTION_BYTES, contents[index].length];
    put(headers, at + 8, section.flags & ~COMPRESSED);
    put(headers, at + 16, addresses[index]);
    put(headers, at + 24, offset);
    if (section.type !== SectionType.NoBits) put(headers, at + 32, size);
    if (loaded.includes(index)) {
      const segment = loaded.indexOf(index) * SEGMENT_BYTES;
      put(segments, segment, SegmentType.Load, 4);
      put(segments, segment + 4, holdsCode(section) ? READABLE | RUNNABLE : READABLE, 4);
      for (const [field, value] of [offset, addresses[index], 0, size, size].entries())
        put(segments, segment + 8 + 8 * field, value);
    }
    offset += size;
  }
  const tables = [segments, headers].map(({ buffer }) => new Uint8Array(buffer));
  return new ElfFile(sourceOfBytes(Buffer.concat([head, ...tables, ...contents])));
}
