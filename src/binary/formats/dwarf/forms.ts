import type { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { Form } from "./constants.ts";

export interface Encoding {
  version: number;
  addressSize: number;
  offsetSize: number;
}

/** An attribute as stored: a constant, offset or index; an inline string; or a block. */
export type RawValue = number | string | Uint8Array;

const FIXED_SIZES = new Map<number, number>(
  Object.entries({
    0: [Form.FlagPresent, Form.ImplicitConst],
    1: [Form.Data1, Form.Flag, Form.Ref1, Form.Strx1, Form.Addrx1],
    2: [Form.Data2, Form.Ref2, Form.Strx2, Form.Addrx2],
    3: [Form.Strx3, Form.Addrx3],
    4: [Form.Data4, Form.Ref4, Form.RefSup4, Form.Strx4, Form.Addrx4],
    8: [Form.Data8, Form.Ref8, Form.RefSup8, Form.RefSig8],
    16: [Form.Data16],
  }).flatMap(([size, forms]) => forms.map((form) => [form, Number(size)] as const)),
);

/** The bytes that a form takes, or -1 if that depends on the value. */
export function sizeOfForm(form: number, encoding: Encoding): number {
  switch (form) {
    case Form.Addr:
      return encoding.addressSize;
    case Form.RefAddr:
      return encoding.version === 2 ? encoding.addressSize : encoding.offsetSize;
    case Form.Strp:
    case Form.LineStrp:
    case Form.SecOffset:
    case Form.StrpSup:
    case Form.GnuRefAlt:
    case Form.GnuStrpAlt:
      return encoding.offsetSize;
    default:
      return FIXED_SIZES.get(form) ?? -1;
  }
}

/** Reads one value. `size` is `sizeOfForm`'s answer. */
export function readForm(cursor: Cursor, form: number, size: number): RawValue {
  switch (size) {
    case -1:
      return readVariableForm(cursor, form);
    case 0:
      return 1;
    case 1:
      return cursor.u8();
    case 2:
      return cursor.u16();
    case 3:
      return cursor.u16() | (cursor.u8() << 16);
    case 4:
    case 8:
      return cursor.word(size);
    default:
      return cursor.take(size);
  }
}

/** Passes over a value whose size varies, without building it. */
export function skipVariableForm(cursor: Cursor, form: number, encoding: Encoding): void {
  if (form === Form.Exprloc) {
    const length = cursor.uleb();
    cursor.at += length;
  } else if (form === Form.String) while (cursor.u8());
  else if (form === Form.Indirect) {
    const actual = cursor.uleb();
    readForm(cursor, actual, sizeOfForm(actual, encoding));
  } else readVariableForm(cursor, form);
}

function readVariableForm(cursor: Cursor, form: number): RawValue {
  switch (form) {
    case Form.Udata:
    case Form.RefUdata:
    case Form.Strx:
    case Form.Addrx:
    case Form.Loclistx:
    case Form.Rnglistx:
    case Form.GnuAddrIndex:
    case Form.GnuStrIndex:
      return cursor.uleb();
    case Form.Sdata:
      return cursor.sleb();
    case Form.String:
      return cursor.string();
    case Form.Block1:
      return cursor.take(cursor.u8());
    case Form.Block2:
      return cursor.take(cursor.u16());
    case Form.Block4:
      return cursor.take(cursor.u32());
    case Form.Block:
    case Form.Exprloc:
      return cursor.take(cursor.uleb());
    default:
      throw new FormatError(`unknown attribute form 0x${form.toString(16)}`);
  }
}
