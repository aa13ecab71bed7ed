import { type ByteSource, sourceOfBytes } from "../../../util/byte-source.ts";
import { bufferOf, Cursor } from "../../../util/cursor.ts";
import { FormatError, isDamage } from "../../../util/errors.ts";
import { lazy } from "../../../util/memo.ts";
import type { ElfFile, Section } from "../elf.ts";
import { isCompressed } from "../section-compression.ts";

/** Larger sections are read piece by piece, as lookups need them. */
const READ_WHOLE_BYTES = 4 << 20;
const FIRST_WINDOW_BYTES = 1024;
const MAX_WINDOW_BYTES = 64 << 20;

/** One debug section, or the part of one that a package file gives to a unit. */
export class DebugSection {
  private readonly source: () => ByteSource;

  constructor(open: () => ByteSource) {
    this.source = lazy(open);
  }

  static of(elf: ElfFile, section: Section | undefined): DebugSection {
    return new DebugSection(() => {
      if (!section) return sourceOfBytes(new Uint8Array(0));
      if (isCompressed(section) || section.size <= READ_WHOLE_BYTES) {
        // Slicing a Buffer costs several times as much as slicing a plain array.
        const { buffer, byteOffset, length } = elf.sectionBytes(section);
        return sourceOfBytes(new Uint8Array(buffer, byteOffset, length));
      }
      return { size: section.size, read: (offset, length) => elf.bytes(section.offset + offset, length) };
    });
  }

  get size(): number {
    return this.source().size;
  }

  bytes(offset: number, length: number): Uint8Array {
    if (!(offset >= 0 && length >= 0 && offset + length <= this.size)) {
      throw new FormatError("an offset points outside its section");
    }
    return this.source().read(offset, length);
  }

  part(start: number, size: number): DebugSection {
    return new DebugSection(() => ({ size, read: (offset, length) => this.bytes(start + offset, length) }));
  }

  /** Parses something whose length is not known beforehand. `read` is run again whenever it runs out of bytes. */
  parse<T>(offset: number, read: (cursor: Cursor) => T): T {
    const rest = Math.min(Math.max(this.size - offset, 0), MAX_WINDOW_BYTES);
    for (let length = FIRST_WINDOW_BYTES; ; length *= 16) {
      try {
        return read(new Cursor(this.bytes(offset, Math.min(length, rest))));
      } catch (error) {
        if (!isDamage(error) || length >= rest) throw error;
      }
    }
  }

  string(offset: number): string {
    const bytes = this.inMemory();
    if (!bytes) return this.parse(offset, (cursor) => cursor.string());
    const end = offset >= 0 ? bytes.indexOf(0, offset) : -1;
    if (end < 0) throw new FormatError("a string does not end");
    return bytes.toString("utf8", offset, end);
  }

  word(offset: number, size: number): number {
    const bytes = size === 4 ? this.inMemory() : undefined;
    return bytes ? bytes.readUint32LE(offset) : new Cursor(this.bytes(offset, size)).word(size);
  }

  private readonly inMemory = lazy(() =>
    this.size <= READ_WHOLE_BYTES ? bufferOf(this.bytes(0, this.size)) : undefined,
  );
}

const NAMES = [
  "info",
  "abbrev",
  "str",
  "str_offsets",
  "line",
  "line_str",
  "addr",
  "aranges",
  "ranges",
  "rnglists",
  "loc",
  "loclists",
] as const;

export type SectionName = (typeof NAMES)[number];
export type DebugSections = Record<SectionName, DebugSection>;

export function debugSections(elf: ElfFile, suffix: "" | ".dwo" = ""): DebugSections {
  const entries = NAMES.map((name) => [name, DebugSection.of(elf, elf.section(`.debug_${name}${suffix}`))]);
  return Object.fromEntries(entries);
}

/** The length that starts a unit or a table: where the whole ends, counted as the cursor counts, and its format. */
export function readExtent(cursor: Cursor): { end: number; offsetSize: 4 | 8 } {
  const short = cursor.u32();
  const length = short === 0xffffffff ? cursor.i64() : short;
  if (length < 0) throw new FormatError("a negative length");
  return { end: cursor.at + length, offsetSize: short === 0xffffffff ? 8 : 4 };
}
