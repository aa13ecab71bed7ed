import type { Address } from "../../../util/address.ts";
import { Cursor, viewOf } from "../../../util/cursor.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { lastAtMost } from "../../../util/search.ts";
import { type ElfFile, SegmentType } from "../elf.ts";
import type { Row, RuleEntry, RuleSource } from "../rules/row.ts";
import { Encoding, type Fde, FrameSection, readPointer } from "./entries.ts";
import { rowsOf } from "./rows.ts";

const MAX_DAMAGED_ENTRIES = 10_000;
/** Effort is instruction bytes run plus words of rows made. Only what a function takes beyond the usual is counted. */
const USUAL_EFFORT = 2000;
const MAX_EFFORT = 8_000_000;
const WORDS_PER_ROW = 8;
const MAX_KEPT_WORDS = 4_000_000;

/** A binary's `.eh_frame`, then its `.debug_frame`, then its debug file's. */
export function cfiRules(elf: ElfFile, debugFile: () => ElfFile | undefined): RuleSource {
  const compiler = new RowCompiler();
  const [eh, debug] = [
    () => indexFromHeader(elf) ?? indexOfSection(elf, ".eh_frame", "eh"),
    () => indexOfSection(elf, ".debug_frame", "debug") ?? indexOfSection(debugFile(), ".debug_frame", "debug"),
  ].map((build) =>
    lazy(() => {
      const index = unlessDamaged(build);
      return index && new SectionRules(index, compiler);
    }),
  );
  return {
    entryAt: (address) => eh()?.entryAt(address) ?? debug()?.entryAt(address),
    entries: (limit) => [eh(), debug()].flatMap((rules) => [...(rules?.entries(limit) ?? [])]),
  };
}

/** A section's FDEs by start address. */
interface FdeIndex {
  section: FrameSection;
  starts: Float64Array;
  positions: Int32Array;
}

/** Parses each FDE on first use. */
class SectionRules implements RuleSource {
  private readonly parsed = new Map<number, RuleEntry | undefined>();

  constructor(
    private readonly index: FdeIndex,
    private readonly compiler: RowCompiler,
  ) {}

  entryAt(address: Address): RuleEntry | undefined {
    const at = lastAtMost(this.index.starts, address);
    const entry = at < 0 ? undefined : (this.parsed.get(at) ?? this.parse(at));
    return entry && address >= entry.start && address < entry.end ? entry : undefined;
  }

  *entries(limit: number): Generator<RuleEntry> {
    const { length } = this.index.starts;
    for (let at = 0; at < length; at += Math.max(1, Math.floor(length / limit))) {
      const entry = this.parse(at);
      if (entry) yield entry;
    }
  }

  private parse(at: number): RuleEntry | undefined {
    return remember(this.parsed, at, () => {
      const fde = unlessDamaged(() => this.index.section.fde(this.index.positions[at]));
      return fde && { start: fde.start, end: fde.end, isFunction: true, rows: () => this.compiler.rows(fde) };
    });
  }
}

/** Bounds the time and the memory that one binary's rows take. */
class RowCompiler {
  private readonly compiled = new Map<Fde, Row[]>();
  private effort = 0;
  private keptWords = 0;

  rows(fde: Fde): Row[] {
    return this.compiled.get(fde) ?? this.compile(fde);
  }

  private compile(fde: Fde): Row[] {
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
    this.compiled.set(fde, rows);
    return rows;
  }
}

function indexByScanning(section: FrameSection): FdeIndex {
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
  return { section, starts, positions: Int32Array.from(found, ([, position]) => position) };
}

function indexOfSection(elf: ElfFile | undefined, name: string, flavour: "eh" | "debug"): FdeIndex | undefined {
  const section = elf?.section(name);
  if (!elf || !section) return undefined;
  return indexByScanning(new FrameSection(elf.sectionBytes(section), section.address, elf.wordSize, flavour));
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
    return { section: new FrameSection(bytes, address, elf.wordSize, "eh"), starts, positions };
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
