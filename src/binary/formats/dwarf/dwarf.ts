import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { lastAtMost } from "../../../util/search.ts";
import { type ElfFile, holdsCode } from "../elf.ts";
import { Intervals } from "../intervals.ts";
import { AbbreviationReader } from "./abbreviations.ts";
import { At } from "./constants.ts";
import type { Die } from "./die.ts";
import type { Encoding } from "./forms.ts";
import { type DebugSections, debugSections, readExtent } from "./sections.ts";
import { isPackage, splitSections } from "./split.ts";
import { Unit, type UnitFile } from "./unit.ts";

/** What a skeleton says about the file that holds the rest of it. */
export interface SplitUnitName {
  /** 16 hex digits. */
  id: string;
  name: string;
  directory: string;
}

/** How the parser asks for the other files that a debug file names. */
export interface DwarfCompanions {
  supplement(): ElfFile | undefined;
  split(unit: SplitUnitName, holdsUnit: (elf: ElfFile) => boolean): ElfFile | undefined;
}

const NO_COMPANIONS: DwarfCompanions = { supplement: () => undefined, split: () => undefined };
const MAX_UNITS = 200_000;
export const MAX_INDEXED_RANGES = 3_000_000;

/** The debug information in one file, parsed as it is asked for. Damage throws what `isDamage` recognises. */
export class Dwarf implements UnitFile {
  private readonly unitsByOffset = new Map<number, Unit>();
  private readonly abbreviationReaders = new Map<string, AbbreviationReader>();
  private readonly listedUnits = new Set<number>();
  private package?: ElfFile;

  private constructor(
    readonly sections: DebugSections,
    readonly isCode: (address: Address) => boolean,
    private readonly companions: DwarfCompanions,
  ) {}

  static of(elf: ElfFile, companions: DwarfCompanions = NO_COMPANIONS): Dwarf {
    const code = elf.sections.filter(holdsCode);
    const isCode = (at: Address): boolean => code.some(({ address, size }) => at >= address && at < address + size);
    return new Dwarf(debugSections(elf), isCode, companions);
  }

  /** Every unit. Each costs only its header until it is used; for a skeleton, go on to `full()`. */
  units(): Unit[] {
    return this.unitOffsets().map((offset) => this.unit(offset));
  }

  /** The units whose code covers an address. There are several when the linker merged equal functions. */
  unitsAt(address: Address): Unit[] {
    const listed = this.listedRanges().at(address);
    return (listed.length ? listed : this.unlistedRanges().at(address)).map((offset) => this.unit(offset));
  }

  dieAt(offset: number): Die {
    const start = this.unitOffsets()[lastAtMost(this.unitOffsets(), offset)];
    return this.unit(start).dieAt(offset - start);
  }

  readonly supplement = lazy((): Dwarf | undefined => {
    const elf = this.companions.supplement();
    return elf && new Dwarf(debugSections(elf), this.isCode, NO_COMPANIONS);
  });

  abbreviations({ version, addressSize, offsetSize }: Encoding): AbbreviationReader {
    const create = (): AbbreviationReader =>
      new AbbreviationReader(this.sections.abbrev, { version, addressSize, offsetSize });
    return remember(this.abbreviationReaders, `${version} ${addressSize} ${offsetSize}`, create);
  }

  splitUnitOf(skeleton: Unit): Unit | undefined {
    const root = skeleton.root();
    const name = root.string(At.DwoName) ?? root.string(At.GnuDwoName);
    const id = skeleton.splitId();
    if (name === undefined || id === undefined) return undefined;
    const unitIn = (elf: ElfFile | undefined): Unit | undefined =>
      (elf ? splitSections(elf, id) : [])
        .flatMap((sections) => new Dwarf(sections, this.isCode, NO_COMPANIONS).units())
        .find((unit) => !unit.isTypeUnit && unit.splitId() === id);
    const packaged = unitIn(this.package);
    if (packaged) return packaged;
    const wanted = {
      id: id.toString(16).padStart(16, "0"),
      name,
      directory: root.string(At.CompilationDirectory) ?? "",
    };
    const elf = this.companions.split(wanted, (candidate) => unitIn(candidate) !== undefined);
    if (elf && isPackage(elf)) this.package = elf;
    return unitIn(elf);
  }

  private unit(offset: number): Unit {
    return remember(this.unitsByOffset, offset, () => new Unit(this, offset));
  }

  private readonly unitOffsets = lazy((): number[] => {
    const { info } = this.sections;
    const offsets: number[] = [];
    for (let at = 0; at < info.size; at += info.parse(at, readExtent).end) {
      if (offsets.push(at) > MAX_UNITS) throw new FormatError("too many units");
    }
    return offsets;
  });

  /** From `.debug_aranges`, which spares opening any unit. */
  private readonly listedRanges = lazy((): Intervals<number> => {
    const index = new Intervals<number>(MAX_INDEXED_RANGES);
    const { aranges } = this.sections;
    for (const cursor = new Cursor(aranges.bytes(0, aranges.size)); !cursor.done; ) {
      const setAt = cursor.at;
      const { end, offsetSize } = readExtent(cursor);
      cursor.at += 2;
      const unit = cursor.word(offsetSize);
      const size = cursor.u16() === 4 ? 4 : 8;
      this.listedUnits.add(unit);
      cursor.at = setAt + Math.ceil((cursor.at - setAt) / (2 * size)) * 2 * size;
      while (cursor.at + 2 * size <= end) {
        const [start, length] = [cursor.word(size), cursor.word(size)];
        if (this.isCode(start)) index.add(start, start + length, unit);
      }
      cursor.at = end;
    }
    return index;
  });

  /** Clang writes no `.debug_aranges`, and a program can mix its units with GCC's. */
  private readonly unlistedRanges = lazy((): Intervals<number> => {
    const index = new Intervals<number>(MAX_INDEXED_RANGES);
    for (const offset of this.unitOffsets()) {
      const unit = this.listedUnits.has(offset) ? undefined : new Unit(this, offset);
      if (!unit || unit.isTypeUnit) continue;
      for (const { start, end } of unit.root().ranges()) index.add(start, end, offset);
    }
    return index;
  });
}
