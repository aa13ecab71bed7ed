/** Range lists and location lists, which are built alike. */
import type { Address } from "../../../util/address.ts";
import type { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { At, Form } from "./constants.ts";
import type { DebugSection } from "./sections.ts";
import type { UnitContext } from "./unit-context.ts";

export interface Range {
  start: Address;
  /** Exclusive. */
  end: Address;
}

export interface Location extends Range {
  expression: Uint8Array;
}

/** Builds an entry from its range, reading whatever follows the range. */
type Finish<T> = (start: Address, end: Address, cursor: Cursor) => T;

const MAX_ENTRIES = 1 << 20;
/** The kinds of entry in a version 5 location list. A range list has no `Default`, so its later kinds are one less. */
const Kind = {
  End: 0,
  BaseIndex: 1,
  Indexes: 2,
  IndexLength: 3,
  Offsets: 4,
  Default: 5,
  Base: 6,
  Addresses: 7,
  AddressLength: 8,
} as const;

export function readRanges(unit: UnitContext, form: number, value: number): Range[] {
  const finish: Finish<Range> = (start, end) => ({ start, end });
  if (unit.version < 5) {
    // A split unit's ranges stay in the binary, after the base that its skeleton gives.
    const offset = value + (unit.skeleton?.root().number(At.GnuRangesBase) ?? 0);
    return (unit.skeleton ?? unit).dwarf.sections.ranges.parse(offset, (cursor) => readPairs(unit, cursor, finish));
  }
  const section = unit.dwarf.sections.rnglists;
  const offset = form === Form.Rnglistx ? indexedList(unit, section, At.RangeListsBase, value) : value;
  return section.parse(offset, (cursor) => readEntries(unit, cursor, false, finish));
}

export function readLocations(unit: UnitContext, form: number, value: number): Location[] {
  const { loc, loclists } = unit.dwarf.sections;
  const finish: Finish<Location> = (start, end, cursor) => {
    return { start, end, expression: cursor.take(unit.version < 5 ? cursor.u16() : cursor.uleb()) };
  };
  if (unit.version < 5 && !unit.skeleton) return loc.parse(value, (cursor) => readPairs(unit, cursor, finish));
  const offset = form === Form.Loclistx ? indexedList(unit, loclists, At.LocationListsBase, value) : value;
  return (unit.version < 5 ? loc : loclists).parse(offset, (cursor) => readEntries(unit, cursor, true, finish));
}

function indexedList(unit: UnitContext, section: DebugSection, baseAttribute: number, index: number): number {
  const headerSize = unit.offsetSize === 8 ? 20 : 12;
  const base = unit.root().number(baseAttribute) ?? headerSize;
  return base + section.word(base + index * unit.offsetSize, unit.offsetSize);
}

function readPairs<T>(unit: UnitContext, cursor: Cursor, finish: Finish<T>): T[] {
  const entries: T[] = [];
  const setsBase = unit.addressSize === 8 ? -1 : 0xffffffff;
  for (let base = unit.baseAddress(); entries.length < MAX_ENTRIES; ) {
    const start = cursor.word(unit.addressSize);
    const end = cursor.word(unit.addressSize);
    if (start === 0 && end === 0) return entries;
    if (start === setsBase) base = end;
    else entries.push(finish(base + start, base + end, cursor));
  }
  throw new FormatError("a list is too long");
}

function readEntries<T>(unit: UnitContext, cursor: Cursor, hasDefault: boolean, finish: Finish<T>): T[] {
  const entries: T[] = [];
  for (let base = unit.baseAddress(); entries.length < MAX_ENTRIES; ) {
    const stored = cursor.u8();
    const kind = stored >= Kind.Default && !hasDefault ? stored + 1 : stored;
    if (kind === Kind.End) return entries;
    if (kind === Kind.BaseIndex) base = liveBase(unit, unit.indexedAddress(cursor.uleb()));
    else if (kind === Kind.Base) base = liveBase(unit, cursor.word(unit.addressSize));
    else entries.push(finish(...readBounds(unit, cursor, kind, base), cursor));
  }
  throw new FormatError("a list is too long");
}

/** A linker sets the base of dropped code to 0, and offsets from there could land in real code. */
function liveBase(unit: UnitContext, base: Address): Address {
  return unit.dwarf.isCode(base) ? base : Number.NaN;
}

function readBounds(unit: UnitContext, cursor: Cursor, kind: number, base: Address): [Address, Address] {
  switch (kind) {
    case Kind.Indexes:
      return [unit.indexedAddress(cursor.uleb()), unit.indexedAddress(cursor.uleb())];
    case Kind.IndexLength: {
      const start = unit.indexedAddress(cursor.uleb());
      return [start, start + (unit.version < 5 ? cursor.u32() : cursor.uleb())];
    }
    case Kind.Offsets:
      return [base + cursor.uleb(), base + cursor.uleb()];
    case Kind.Default:
      return [-Infinity, Infinity];
    case Kind.Addresses:
      return [cursor.word(unit.addressSize), cursor.word(unit.addressSize)];
    case Kind.AddressLength: {
      const start = cursor.word(unit.addressSize);
      return [start, start + cursor.uleb()];
    }
    default:
      throw new FormatError(`unknown kind of list entry ${kind}`);
  }
}
