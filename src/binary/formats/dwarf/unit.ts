import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { lazy } from "../../../util/memo.ts";
import { type Abbreviation, type AbbreviationReader, abbreviationOf, skipAttributes } from "./abbreviations.ts";
import { At, Form, UnitType } from "./constants.ts";
import { Die, type DieFile, type DieUnit } from "./die.ts";
import type { Encoding, RawValue } from "./forms.ts";
import { LineTable } from "./line-table.ts";
import { readExtent } from "./sections.ts";

/** What a unit needs of the file that holds it. */
export interface UnitFile extends DieFile {
  abbreviations(encoding: Encoding): AbbreviationReader;
  splitUnitOf(skeleton: Unit): Unit | undefined;
}

const MAX_HEADER_BYTES = 40;

/** One unit of `.debug_info`. Only its header is read until more is asked for. */
export class Unit implements DieUnit {
  readonly version: number;
  readonly addressSize: number;
  readonly offsetSize: number;
  readonly type: number;
  /** In bytes, header included. */
  readonly size: number;
  /** For a unit in a .dwo or .dwp file, the unit that stands for it in the binary. */
  skeleton?: Unit;
  private readonly abbreviationsAt: number;
  private readonly rootAt: number;
  private readonly headerId?: bigint;

  constructor(
    readonly dwarf: UnitFile,
    readonly offset: number,
  ) {
    const { info } = dwarf.sections;
    const header = new Cursor(info.bytes(offset, Math.min(MAX_HEADER_BYTES, info.size - offset)));
    ({ end: this.size, offsetSize: this.offsetSize } = readExtent(header));
    this.version = header.u16();
    if (this.version < 2 || this.version > 5) throw new FormatError(`a unit has DWARF version ${this.version}`);
    this.type = this.version === 5 ? header.u8() : UnitType.Compile;
    const earlySize = this.version === 5 ? header.u8() : undefined;
    this.abbreviationsAt = header.word(this.offsetSize);
    this.addressSize = earlySize ?? header.u8();
    if (this.addressSize !== 4 && this.addressSize !== 8) throw new FormatError("a unit has an odd address size");
    const isSplit = this.type === UnitType.Skeleton || this.type === UnitType.SplitCompile;
    if (isSplit) this.headerId = header.view.getBigUint64(header.at, true);
    this.rootAt = header.at + (isSplit ? 8 : 0) + (this.isTypeUnit ? 8 + this.offsetSize : 0);
  }

  get isTypeUnit(): boolean {
    return this.type === UnitType.Type || this.type === UnitType.SplitType;
  }

  /** The unit's own entry, which costs only its own few bytes. */
  readonly root = lazy((): Die => {
    return this.dwarf.sections.info.parse(this.offset, (cursor) => {
      cursor.at = this.rootAt;
      const abbreviation = this.dwarf.abbreviations(this).single(this.abbreviationsAt, cursor.uleb());
      const root = new Die(this, this.rootAt, abbreviation, cursor, cursor.at);
      skipAttributes(cursor, abbreviation, this);
      if (cursor.at > cursor.bytes.length) throw new FormatError("a unit is cut short");
      return root;
    });
  });

  /** What ties a skeleton to its split unit. */
  splitId(): bigint | undefined {
    return this.headerId ?? this.root().bits64(At.GnuDwoId);
  }

  /** The unit that holds the entries: this one, or for a skeleton its split unit if that can be found. */
  readonly full = lazy((): Unit => {
    const split = this.skeleton ? undefined : this.dwarf.splitUnitOf(this);
    if (split) split.skeleton = this;
    return split ?? this;
  });

  readonly lines = lazy((): LineTable | undefined => {
    if (this.skeleton) return this.skeleton.lines();
    const offset = this.root().number(At.StatementList);
    return offset === undefined ? undefined : new LineTable(this, offset);
  });

  readonly baseAddress = lazy((): Address => (this.skeleton ?? this).root().address(At.LowPc) ?? 0);

  dieAt(offset: number): Die {
    const cursor = this.body();
    cursor.at = offset;
    const abbreviation = abbreviationOf(this.abbreviations(), cursor.uleb());
    return new Die(this, offset, abbreviation, cursor, cursor.at);
  }

  /** Visits the entry at an offset (depth 0) and all below it, in order. `dieAt` opens those that matter. */
  walk(start: number, visit: (abbreviation: Abbreviation, depth: number, offset: number) => void): void {
    const table = this.abbreviations();
    const cursor = new Cursor(this.body().bytes, start);
    let depth = 0;
    do {
      const offset = cursor.at;
      const code = cursor.uleb();
      if (code === 0) depth--;
      else {
        const abbreviation = abbreviationOf(table, code);
        visit(abbreviation, depth, offset);
        skipAttributes(cursor, abbreviation, this);
        if (abbreviation.hasChildren) depth++;
      }
    } while (depth > 0 && !cursor.done);
  }

  /** Undefined for a string in a dwz file that is not at hand. */
  string(form: number, value: RawValue): string | undefined {
    if (typeof value !== "number") return typeof value === "string" ? value : undefined;
    const { str, line_str, str_offsets } = this.dwarf.sections;
    if (form === Form.Strp) return str.string(value);
    if (form === Form.LineStrp) return line_str.string(value);
    if (form === Form.GnuStrpAlt || form === Form.StrpSup) return this.dwarf.supplement()?.sections.str.string(value);
    const isIndex = form === Form.Strx || form === Form.GnuStrIndex || (form >= Form.Strx1 && form <= Form.Strx4);
    if (!isIndex) return undefined;
    return str.string(str_offsets.word(this.stringOffsetsBase() + value * this.offsetSize, this.offsetSize));
  }

  indexedAddress(index: number): Address {
    const owner = this.skeleton ?? this;
    return owner.dwarf.sections.addr.word(owner.addressBase() + index * this.addressSize, this.addressSize);
  }

  private readonly body = lazy(() => new Cursor(this.dwarf.sections.info.bytes(this.offset, this.size)));

  private readonly abbreviations = lazy(() => this.dwarf.abbreviations(this).table(this.abbreviationsAt));

  private readonly addressBase = lazy(
    () => this.root().number(At.AddressBase) ?? this.root().number(At.GnuAddressBase) ?? 0,
  );

  /** A split unit states none: its offsets start after the table's header, which version 4 lacks. */
  private readonly stringOffsetsBase = lazy(
    () => this.root().number(At.StringOffsetsBase) ?? (this.version < 5 ? 0 : 2 * this.offsetSize),
  );
}
