import type { Address } from "../../../util/address.ts";
import type { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { type Abbreviation, skipAttribute } from "./abbreviations.ts";
import { At, Form, Tag } from "./constants.ts";
import { type RawValue, readForm, sizeOfForm } from "./forms.ts";
import type { LineTable } from "./line-table.ts";
import { type Location, type Range, readLocations, readRanges } from "./lists.ts";
import type { FileContext, UnitContext } from "./unit-context.ts";

/** Where an entry's references can lead. */
export interface DieFile extends FileContext {
  dieAt(offset: number): Die;
  supplement(): DieFile | undefined;
}

/** What can be asked, from an entry, of the unit that holds it. */
export interface DieUnit extends UnitContext {
  readonly dwarf: DieFile;
  root(): Die;
  full(): DieUnit;
  lines(): LineTable | undefined;
  dieAt(offset: number): Die;
  walk(start: number, visit: (abbreviation: Abbreviation, depth: number, offset: number) => void): void;
}

export interface Attribute {
  form: number;
  value: RawValue;
}

const MAX_ORIGINS = 16;
const MAX_SCOPE_DEPTH = 1000;
const ADDRESS_INDEXES: number[] = [Form.Addrx, Form.Addrx1, Form.Addrx2, Form.Addrx3, Form.Addrx4, Form.GnuAddrIndex];

/** A debugging information entry. Attributes are decoded on request; damage throws what `isDamage` recognises. */
export class Die {
  constructor(
    readonly unit: DieUnit,
    /** From the start of its unit. */
    readonly offset: number,
    private readonly abbreviation: Abbreviation,
    private readonly cursor: Cursor,
    private readonly attributesAt: number,
  ) {}

  get tag(): number {
    return this.abbreviation.tag;
  }

  has(name: number): boolean {
    return this.abbreviation.names.includes(name);
  }

  attribute(name: number): Attribute | undefined {
    if (!this.has(name)) return undefined;
    const { cursor, unit } = this;
    cursor.at = this.attributesAt;
    for (const spec of this.abbreviation.attributes) {
      if (spec.name !== name) skipAttribute(cursor, spec, unit);
      else if (spec.form === Form.ImplicitConst) return { form: spec.form, value: spec.implicitValue };
      else {
        const form = spec.form === Form.Indirect ? cursor.uleb() : spec.form;
        return { form, value: readForm(cursor, form, form === spec.form ? spec.size : sizeOfForm(form, unit)) };
      }
    }
    return undefined;
  }

  /** A constant, a flag or a section offset. */
  number(name: number): number | undefined {
    const value = this.attribute(name)?.value;
    return typeof value === "number" ? value : undefined;
  }

  /** An 8-byte constant, bit for bit. */
  bits64(name: number): bigint | undefined {
    if (this.attribute(name)?.form !== Form.Data8) return undefined;
    return this.cursor.view.getBigUint64(this.cursor.at - 8, true);
  }

  string(name: number): string | undefined {
    const attribute = this.attribute(name);
    return attribute && this.unit.string(attribute.form, attribute.value);
  }

  /** Undefined for a constant too, which for `high_pc` and `entry_pc` is a distance instead. */
  address(name: number): Address | undefined {
    const attribute = this.attribute(name);
    if (typeof attribute?.value !== "number") return undefined;
    if (attribute.form === Form.Addr) return attribute.value;
    return ADDRESS_INDEXES.includes(attribute.form) ? this.unit.indexedAddress(attribute.value) : undefined;
  }

  /** Follows a reference, into another unit or dwz's file if need be. Type signatures are not followed. */
  reference(name: number): Die | undefined {
    const attribute = this.attribute(name);
    if (typeof attribute?.value !== "number") return undefined;
    const { form, value } = attribute;
    if (form >= Form.Ref1 && form <= Form.RefUdata) return this.unit.dieAt(value);
    if (form === Form.RefAddr) return this.unit.dwarf.dieAt(value);
    const inSupplement = form === Form.GnuRefAlt || form === Form.RefSup4 || form === Form.RefSup8;
    return inSupplement ? this.unit.dwarf.supplement()?.dieAt(value) : undefined;
  }

  /** The entry that has an attribute: this one, or else the abstract instance or the declaration behind it. */
  holderOf(name: number): Die | undefined {
    let die: Die | undefined = this;
    for (let steps = 0; die && steps < MAX_ORIGINS; steps++) {
      if (die.has(name)) return die;
      die = die.reference(At.AbstractOrigin) ?? die.reference(At.Specification);
    }
    return undefined;
  }

  /** As in the source, without its scope. */
  name(): string | undefined {
    return this.holderOf(At.Name)?.string(At.Name);
  }

  /** As a symbol table would have it. */
  linkageName(): string | undefined {
    return (
      this.holderOf(At.LinkageName)?.string(At.LinkageName) ??
      this.holderOf(At.MipsLinkageName)?.string(At.MipsLinkageName)
    );
  }

  /** Its code, in the order stored. Empty ranges, and those of code that the linker dropped, are left out. */
  ranges(): Range[] {
    return this.storedRanges().filter(({ start, end }) => end > start && this.unit.dwarf.isCode(start));
  }

  /** Where a function or an inlined copy of one is entered. */
  entryAddress(): Address | undefined {
    const stated = this.address(At.EntryPc);
    if (stated !== undefined) return stated;
    const base = this.address(At.LowPc) ?? this.ranges()[0]?.start;
    return base === undefined ? undefined : base + (this.number(At.EntryPc) ?? 0);
  }

  /** A location attribute: one expression that holds everywhere, or a list of them by address. */
  locations(name: number): Uint8Array | Location[] | undefined {
    const attribute = this.attribute(name);
    if (!attribute || typeof attribute.value === "string") return undefined;
    const { form, value } = attribute;
    return typeof value === "number" ? readLocations(this.unit, form, value) : value;
  }

  children(): Die[] {
    const children: Die[] = [];
    this.unit.walk(this.offset, (_, depth, offset) => {
      if (depth === 1) children.push(this.unit.dieAt(offset));
    });
    return children;
  }

  /**
   * Visits this function and each copy that was inlined into it, parents first. What `visit` returns is given to the
   * copies inside that one. Nested functions are bodies of their own, and are left out.
   */
  eachScope<T>(visit: (die: Die, parent: T | undefined) => T): void {
    const enclosing: (T | undefined)[] = [];
    this.unit.walk(this.offset, ({ tag }, depth, offset) => {
      if (depth > MAX_SCOPE_DEPTH) throw new FormatError("scopes are nested too deeply");
      const parent = depth === 0 ? undefined : enclosing[depth - 1];
      const isScope = depth === 0 || (parent !== undefined && tag === Tag.InlinedSubroutine);
      enclosing[depth] = isScope ? visit(this.unit.dieAt(offset), parent) : tag === Tag.Subprogram ? undefined : parent;
    });
  }

  private storedRanges(): Range[] {
    const list = this.attribute(At.Ranges);
    if (typeof list?.value === "number") return readRanges(this.unit, list.form, list.value);
    const start = this.address(At.LowPc);
    if (start === undefined) return [];
    return [{ start, end: this.address(At.HighPc) ?? start + (this.number(At.HighPc) ?? 0) }];
  }
}
