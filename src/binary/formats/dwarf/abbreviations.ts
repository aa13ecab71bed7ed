import { bufferOf, Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { At, Form } from "./constants.ts";
import { type Encoding, sizeOfForm, skipVariableForm } from "./forms.ts";
import type { DebugSection } from "./sections.ts";

export interface AttributeSpec {
  name: number;
  form: number;
  /** -1 when it depends on the value. */
  size: number;
  implicitValue: number;
}

/** The shape that many entries share. */
export interface Abbreviation {
  tag: number;
  hasChildren: boolean;
  /** It has `low_pc` or `ranges`. */
  hasCode: boolean;
  attributes: AttributeSpec[];
  /** The attributes' names, for a quick search. */
  names: number[];
  /** The bytes of all attributes together, or -1. */
  size: number;
}

export type Abbreviations = Map<number, Abbreviation>;

const MAX_ATTRIBUTES = 128;
const MAX_ABBREVIATIONS = 100_000;

/** Reads abbreviation tables. Each unit has its own, but the same shapes recur, so they are shared. */
export class AbbreviationReader {
  private readonly shapes = new Map<string, Abbreviation>();
  private readonly tables = new Map<number, Abbreviations>();

  constructor(
    private readonly section: DebugSection,
    private readonly encoding: Encoding,
  ) {}

  table(offset: number): Abbreviations {
    return remember(this.tables, offset, () => this.section.parse(offset, (cursor) => this.read(cursor)));
  }

  /** One abbreviation, without the cost of its whole table. */
  single(offset: number, code: number): Abbreviation {
    return abbreviationOf(
      this.section.parse(offset, (cursor) => this.read(cursor, code)),
      code,
    );
  }

  private read(cursor: Cursor, only?: number): Abbreviations {
    const table: Abbreviations = new Map();
    const text = bufferOf(cursor.bytes);
    for (let code = cursor.uleb(), count = 0; code !== 0; code = cursor.uleb()) {
      if (++count > MAX_ABBREVIATIONS) throw new FormatError("too many abbreviations");
      const start = cursor.at;
      skipAbbreviation(cursor);
      if (only !== undefined && code !== only) continue;
      const parse = (): Abbreviation => readAbbreviation(new Cursor(cursor.bytes, start), this.encoding);
      table.set(code, remember(this.shapes, text.toString("latin1", start, cursor.at), parse));
      if (code === only) break;
    }
    return table;
  }
}

function skipAbbreviation(cursor: Cursor): void {
  cursor.uleb();
  cursor.at++;
  for (;;) {
    const name = cursor.uleb();
    const form = cursor.uleb();
    if (name === 0 && form === 0) return;
    if (form === Form.ImplicitConst) cursor.uleb();
  }
}

function readAbbreviation(cursor: Cursor, encoding: Encoding): Abbreviation {
  const shape: Abbreviation = {
    tag: cursor.uleb(),
    hasChildren: !!cursor.u8(),
    hasCode: false,
    attributes: [],
    names: [],
    size: 0,
  };
  while (shape.attributes.length <= MAX_ATTRIBUTES) {
    const name = cursor.uleb();
    const form = cursor.uleb();
    if (name === 0 && form === 0) return shape;
    const size = sizeOfForm(form, encoding);
    shape.attributes.push({ name, form, size, implicitValue: form === Form.ImplicitConst ? cursor.sleb() : 0 });
    shape.names.push(name);
    shape.size = size < 0 || shape.size < 0 ? -1 : shape.size + size;
    shape.hasCode ||= name === At.LowPc || name === At.Ranges;
  }
  throw new FormatError("an entry has too many attributes");
}

export function abbreviationOf(table: Abbreviations, code: number): Abbreviation {
  const abbreviation = table.get(code);
  if (!abbreviation) throw new FormatError(`unknown abbreviation ${code}`);
  return abbreviation;
}

export function skipAttributes(cursor: Cursor, abbreviation: Abbreviation, encoding: Encoding): void {
  if (abbreviation.size >= 0) cursor.at += abbreviation.size;
  else {
    const { attributes } = abbreviation;
    // An iterator is slow until the optimiser has seen it, and this runs for every entry of a unit.
    for (let index = 0; index < attributes.length; index++) skipAttribute(cursor, attributes[index], encoding);
  }
}

export function skipAttribute(cursor: Cursor, { form, size }: AttributeSpec, encoding: Encoding): void {
  if (size >= 0) cursor.at += size;
  else skipVariableForm(cursor, form, encoding);
}
