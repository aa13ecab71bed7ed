import type { Address } from "../../util/address.ts";
import type { ByteSource } from "../../util/byte-source.ts";
import { bufferOf, Cursor, stringAt } from "../../util/cursor.ts";
import { FormatError, unlessDamaged } from "../../util/errors.ts";
import { lazy, remember } from "../../util/memo.ts";
import { inflateSection } from "./section-compression.ts";

export const ElfMachine = { I386: 3, X86_64: 62, Aarch64: 183 } as const;
export const SegmentType = { Load: 1, Dynamic: 2, Interpreter: 3, Note: 4, EhFrameHeader: 0x6474e550 } as const;
export const SectionType = { Symbols: 2, Rela: 4, Note: 7, NoBits: 8, Rel: 9, DynamicSymbols: 11 } as const;

export interface Segment {
  type: number;
  executable: boolean;
  offset: number;
  address: Address;
  fileSize: number;
  memorySize: number;
}

export interface Section {
  name: string;
  type: number;
  flags: number;
  address: Address;
  offset: number;
  size: number;
  link: number;
  /** For relocations: the index of the section that they change. */
  info: number;
  alignment: number;
}

const MAX_SECTION_BYTES = 2 ** 31 - 1;
const MAX_NOTES = 64;
const MAX_NOTE_BYTES = 64 << 10;
const MAX_SECTIONS = 1 << 17;
const MAX_SECTION_NAME_BYTES = 128;
/** Linux loads no program with more than 64 KiB of program headers. */
const MAX_SEGMENTS = 2048;
const EXTENDED_INDEX = 0xffff;
const ET_REL = 1;
const [SHF_ALLOC, SHF_EXECINSTR] = [2, 4];
const NT_GNU_BUILD_ID = 3;
const NO_BYTES = new Uint8Array(0);

export function isElf(head: Uint8Array): boolean {
  return head[0] === 0x7f && head[1] === 0x45 && head[2] === 0x4c && head[3] === 0x46;
}

export function isLoaded({ flags }: Section): boolean {
  return (flags & SHF_ALLOC) !== 0;
}

export function holdsCode({ flags }: Section): boolean {
  return (flags & SHF_EXECINSTR) !== 0;
}

/** A little-endian ELF file. Addresses are link-time addresses; offsets are positions in the file. */
export class ElfFile {
  readonly wordSize: 4 | 8;
  /** An object file or a kernel module, whose addresses are not yet settled. */
  readonly isRelocatable: boolean;
  readonly machine: number;
  readonly entry: Address;
  readonly segments: Segment[];
  /** Empty when the section headers are stripped or damaged. */
  readonly sections: Section[];
  private readonly loads: Segment[];
  private readonly sectionCache = new Map<Section, Uint8Array>();

  /** Throws what `isDamage` recognises if this is no such file. */
  constructor(readonly source: ByteSource) {
    const head = source.read(0, 64);
    if (!isElf(head)) throw new FormatError("not an ELF file");
    if (head[5] !== 1) throw new FormatError("a big-endian ELF file");
    this.wordSize = head[4] === 2 ? 8 : 4;
    const header = new Cursor(head, 16);
    this.isRelocatable = header.u16() === ET_REL;
    this.machine = header.u16();
    header.at += 4;
    this.entry = header.word(this.wordSize);
    const segmentsAt = header.word(this.wordSize);
    const sectionsAt = header.word(this.wordSize);
    header.at += 8;
    const segmentCount = header.u16();
    header.at += 2;
    const sectionCount = header.u16();
    const namesIndex = header.u16();
    if (segmentCount > MAX_SEGMENTS) throw new FormatError(`more than ${MAX_SEGMENTS} segments`);
    this.segments = this.table(segmentsAt, segmentCount, this.wordSize === 8 ? 56 : 32, this.readSegment);
    this.loads = this.segments.filter((segment) => segment.type === SegmentType.Load);
    this.sections = sectionsAt
      ? (unlessDamaged(() => this.readSections(sectionsAt, sectionCount, namesIndex)) ?? [])
      : [];
  }

  /** The GNU build id in hex. */
  readonly buildId = lazy((): string | undefined => {
    const notes = [
      ...this.sections.filter((section) => section.type === SectionType.Note).map((s) => [s.offset, s.size]),
      ...this.segments.filter((segment) => segment.type === SegmentType.Note).map((s) => [s.offset, s.fileSize]),
    ];
    for (const [offset, size] of notes.slice(0, MAX_NOTES)) {
      const id = unlessDamaged(() => buildIdInNotes(this.bytes(offset, Math.min(size, MAX_NOTE_BYTES))));
      if (id) return id;
    }
    return undefined;
  });

  get isGo(): boolean {
    return this.sections.some(({ name }) => name === ".go.buildinfo" || name === ".gopclntab");
  }

  /** A section that has contents in this file. `.debug_x` also finds the older `.zdebug_x`. */
  section(name: string): Section | undefined {
    return this.byName().get(name);
  }

  private readonly byName = lazy(() => {
    const filled = this.sections.filter(({ type }) => type !== SectionType.NoBits);
    return new Map(filled.reverse().map((section) => [section.name.replace(/^\.zdebug_/, ".debug_"), section]));
  });

  /** A section's contents, decompressed and kept. Throws what `isDamage` recognises. */
  sectionBytes(section: Section): Uint8Array {
    return remember(this.sectionCache, section, () =>
      inflateSection(section, this.bytes(section.offset, section.size), this.wordSize),
    );
  }

  /** Exactly these bytes of the file. Throws what `isDamage` recognises. */
  bytes(offset: number, length: number): Uint8Array {
    if (offset < 0 || length < 0 || offset + length > this.source.size) throw new FormatError("the file is cut short");
    if (length > MAX_SECTION_BYTES) throw new FormatError("a section is larger than 2 GiB");
    return this.source.read(offset, length);
  }

  /** The loaded segment whose file contents cover an address. */
  segmentAt(address: Address): Segment | undefined {
    const { loads } = this;
    for (let index = 0; index < loads.length; index++) {
      const load = loads[index];
      if (address >= load.address && address < load.address + load.fileSize) return load;
    }
    return undefined;
  }

  addressOfOffset(offset: number): Address | undefined {
    const { loads } = this;
    for (let index = 0; index < loads.length; index++) {
      const load = loads[index];
      if (offset >= load.offset && offset < load.offset + load.fileSize) return offset - load.offset + load.address;
    }
    return undefined;
  }

  offsetOfAddress(address: Address): number | undefined {
    const load = this.segmentAt(address);
    return load && address - load.address + load.offset;
  }

  /** Up to `length` bytes as loaded at an address; fewer where the segment ends. */
  bytesAtAddress(address: Address, length: number): Uint8Array {
    const load = this.segmentAt(address);
    if (!load || load.offset < 0 || length <= 0) return NO_BYTES;
    const skip = address - load.address;
    const available = Math.min(load.fileSize, this.source.size - load.offset) - skip;
    return available > 0
      ? this.source.read(load.offset + skip, Math.min(length, available, MAX_SECTION_BYTES))
      : NO_BYTES;
  }

  private table<T>(offset: number, count: number, entrySize: number, read: (entry: Cursor) => T): T[] {
    const cursor = new Cursor(this.bytes(offset, count * entrySize));
    return Array.from({ length: count }, (_, index) => {
      cursor.at = index * entrySize;
      return read.call(this, cursor);
    });
  }

  private readSegment(entry: Cursor): Segment {
    const size = this.wordSize;
    const type = entry.u32();
    const flags64 = size === 8 ? entry.u32() : 0;
    const offset = entry.word(size);
    const address = entry.word(size);
    entry.at += size;
    const fileSize = entry.word(size);
    const memorySize = entry.word(size);
    const flags = size === 8 ? flags64 : entry.u32();
    return { type, executable: (flags & 1) !== 0, offset, address, fileSize, memorySize };
  }

  private readSection(entry: Cursor): [nameAt: number, Omit<Section, "name">] {
    const size = this.wordSize;
    const nameAt = entry.u32();
    const type = entry.u32();
    const [flags, address, offset, length] = [entry.word(size), entry.word(size), entry.word(size), entry.word(size)];
    const [link, info, alignment] = [entry.u32(), entry.u32(), entry.word(size)];
    return [nameAt, { type, flags, address, offset, size: length, link, info, alignment }];
  }

  private readSections(offset: number, count: number, namesIndex: number): Section[] {
    const entrySize = this.wordSize === 8 ? 64 : 40;
    // Values too large for the file header are kept in section 0.
    const [[, first]] = this.table(offset, 1, entrySize, this.readSection);
    if (first.size > MAX_SECTIONS) throw new FormatError("too many sections");
    const entries = this.table(offset, count || first.size, entrySize, this.readSection);
    const namesSection = entries[namesIndex === EXTENDED_INDEX ? first.link : namesIndex]?.[1];
    if (!namesSection) throw new FormatError("no section names");
    const names = this.bytes(namesSection.offset, namesSection.size);
    return entries.map(([nameAt, section]) => ({ name: stringAt(names, nameAt, MAX_SECTION_NAME_BYTES), ...section }));
  }
}

/** The GNU build id, in hex, among a run of ELF notes. */
export function buildIdInNotes(bytes: Uint8Array): string | undefined {
  const notes = new Cursor(bytes);
  const padded = (size: number): Uint8Array => notes.take(Math.ceil(size / 4) * 4).subarray(0, size);
  while (!notes.done) {
    const [nameSize, size, type] = [notes.u32(), notes.u32(), notes.u32()];
    const name = stringAt(padded(nameSize), 0);
    const contents = padded(size);
    if (type === NT_GNU_BUILD_ID && name === "GNU") return bufferOf(contents).toString("hex");
  }
  return undefined;
}
