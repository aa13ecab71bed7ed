import type { Address } from "../../util/address.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { lazy, remember } from "../../util/memo.ts";
import { lastAtMost } from "../../util/search.ts";
import { Cursor, viewOf } from "../cursor.ts";
import { type ElfFile, SegmentType } from "../elf.ts";
import { Encoding, type Fde, FrameSection, readPointer } from "./entries.ts";
import { type Row, rowsOf } from "./rows.ts";

const MAX_DAMAGED_ENTRIES = 10_000;
/** Effort is instruction bytes run plus words of rows made. Only what a function takes beyond the usual is counted. */
const USUAL_EFFORT = 2000;
const MAX_EFFORT = 8_000_000;
const WORDS_PER_ROW = 8;
const MAX_KEPT_WORDS = 4_000_000;

/** A section's FDEs by start address. Each is parsed on first use. */
class FdeIndex {
  private readonly parsed = new Map<number, Fde | undefined>();

  constructor(
    private readonly section: FrameSection,
    readonly starts: Float64Array,
    private readonly positions: Int32Array,
  ) {}

  static byScanning(section: FrameSection): FdeIndex {
    const found: [start: Address, position: number][] = [];
    let damaged = 0;
    for (const position of section.fdePositions()) {
      const fde = unlessDamaged(() => section.fde(position));
      if (!fde && ++damaged > MAX_DAMAGED_ENTRIES) break;
      // The linker leaves the entries of discarded functions at address 0.
      if (fde && fde.start !== 0 && fde.end > fde.start) found.push([fde.start, position]);
    }
    found.sort((a, b) => a[0] - b[0]);
    const starts = Float64Array.from(found, ([start]) => start);
    return new FdeIndex(
      section,
      starts,
      Int32Array.from(found, ([, position]) => position),
    );
  }

  at(index: number): Fde | undefined {
    return this.parsed.get(index) ?? this.parse(index);
  }

  private parse(index: number): Fde | undefined {
    return remember(this.parsed, index, () => unlessDamaged(() => this.section.fde(this.positions[index])));
  }

  covering(address: Address): Fde | undefined {
    const index = lastAtMost(this.starts, address);
    const fde = index < 0 ? undefined : this.at(index);
    return fde && address >= fde.start && address < fde.end ? fde : undefined;
  }
}

/** A binary's `.eh_frame`, then its `.debug_frame`, then its debug file's. Damage costs only the entries it touches. */
export class UnwindTables {
  private readonly indexes: (() => FdeIndex | undefined)[];
  private readonly compiled = new Map<Fde, { addresses: Address[]; rows: Row[] }>();
  private effort = 0;
  private keptWords = 0;

  constructor(elf: ElfFile, debugFile: () => ElfFile | undefined = () => undefined) {
    this.indexes = [
      () => indexFromHeader(elf) ?? indexOfSection(elf, ".eh_frame", "eh"),
      () => indexOfSection(elf, ".debug_frame", "debug") ?? indexOfSection(debugFile(), ".debug_frame", "debug"),
    ].map((build) => lazy(() => unlessDamaged(build)));
  }

  fdeAt(address: Address): Fde | undefined {
    return this.indexes[0]()?.covering(address) ?? this.indexes[1]()?.covering(address);
  }

  rowAt(address: Address): Row | undefined {
    const fde = this.fdeAt(address);
    return fde && this.rowIn(fde, address);
  }

  rowIn(fde: Fde, address: Address): Row | undefined {
    const { addresses, rows } = this.compiled.get(fde) ?? this.compile(fde);
    return rows[lastAtMost(addresses, address)];
  }

  /** Empty if the entry is damaged, or past the limit. */
  rows(fde: Fde): Row[] {
    return this.compile(fde).rows;
  }

  /** The FDEs in address order within each section; with a limit, about that many, evenly spread. */
  *fdes(limit = Number.POSITIVE_INFINITY): Generator<Fde> {
    for (const index of this.indexes.map((get) => get())) {
      if (!index) continue;
      const stride = Math.max(1, Math.floor(index.starts.length / limit));
      for (let at = 0; at < index.starts.length; at += stride) {
        const fde = index.at(at);
        if (fde) yield fde;
      }
    }
  }

  private compile(fde: Fde): { addresses: Address[]; rows: Row[] } {
    return remember(this.compiled, fde, () => {
      if (this.keptWords > MAX_KEPT_WORDS) {
        this.compiled.clear();
        this.keptWords = 0;
      }
      const bytes = fde.cie.instructionsEnd - fde.cie.instructionsAt + fde.instructionsEnd - fde.instructionsAt;
      const isAffordable = bytes <= USUAL_EFFORT / 8 || this.effort + bytes < MAX_EFFORT;
      const rows = (isAffordable && unlessDamaged(() => rowsOf(fde))) || [];
      const words = rows.reduce((sum, row) => sum + WORDS_PER_ROW + row.rules.length, 0);
      this.keptWords += words;
      this.effort += Math.max(0, bytes + words - USUAL_EFFORT);
      return { addresses: rows.map((row) => row.address), rows };
    });
  }
}

function indexOfSection(elf: ElfFile | undefined, name: string, flavour: "eh" | "debug"): FdeIndex | undefined {
  const section = elf?.section(name);
  if (!elf || !section) return undefined;
  return FdeIndex.byScanning(new FrameSection(elf.sectionBytes(section), section.address, elf.wordSize, flavour));
}

/** `.eh_frame_hdr` is a ready-made index, and finds `.eh_frame` even without section headers. */
function indexFromHeader(elf: ElfFile): FdeIndex | undefined {
  const segment = elf.segments.find(({ type }) => type === SegmentType.EhFrameHeader);
  if (!segment) return undefined;
  return unlessDamaged(() => {
    const header = new Cursor(elf.bytes(segment.offset, segment.fileSize));
    const [version, addressEncoding, countEncoding, tableEncoding] = header.take(4);
    if (version !== 1 || tableEncoding !== (Encoding.DataRelative | Encoding.Signed4)) return undefined;
    const address = readPointer(header, addressEncoding, elf.wordSize, segment.address);
    const count = readPointer(header, countEncoding, elf.wordSize, segment.address);
    const { starts, positions } = readTable(viewOf(header.take(8 * count)), segment.address, address);
    const bytes = elf.bytesAtAddress(address, elf.section(".eh_frame")?.size ?? Number.POSITIVE_INFINITY);
    return new FdeIndex(new FrameSection(bytes, address, elf.wordSize, "eh"), starts, positions);
  });
}

/** Each entry is a function's start and its FDE's address, both relative to `base`. */
function readTable(table: DataView, base: Address, section: Address): { starts: Float64Array; positions: Int32Array } {
  const starts = new Float64Array(table.byteLength / 8);
  const positions = new Int32Array(starts.length);
  for (let index = 0; index < starts.length; index++) {
    starts[index] = base + table.getInt32(8 * index, true);
    positions[index] = base + table.getInt32(8 * index + 4, true) - section;
  }
  return { starts, positions };
}
