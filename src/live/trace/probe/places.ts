/** Turns DWARF's location expressions into the few kinds of place that a probe can fetch from. */

import { At } from "../../../binary/formats/dwarf/constants.ts";
import type { Die } from "../../../binary/formats/dwarf/die.ts";
import type { Location } from "../../../binary/formats/dwarf/lists.ts";
import type { UnwindTables } from "../../../binary/formats/rules/tables.ts";
import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import type { ValueLocation } from "./model.ts";
import { constantOf } from "./types.ts";

const Op = {
  Const1u: 0x08,
  Const4s: 0x0d,
  Constu: 0x10,
  Consts: 0x11,
  Literal: 0x30,
  Register: 0x50,
  Based: 0x70,
  FrameBased: 0x91,
  Cfa: 0x9c,
  StackValue: 0x9f,
} as const;

type Slot = { register: number; offset: number };

/** What is known about the physical function that holds a parameter. */
export interface FrameFacts {
  body: Die;
  unwind: UnwindTables;
  optimised: boolean;
  inPrologue(address: Address): boolean;
}

function inFamily(op: number, first: number): boolean {
  return op >= first && op < first + 32;
}

export function cfaAt(unwind: UnwindTables, address: Address): Slot | undefined {
  const row = unwind.rowAt(address);
  return row && !row.cfaExpression ? { register: row.cfaRegister, offset: row.cfaOffset } : undefined;
}

function expressionAt(locations: Uint8Array | Location[] | undefined, address: Address): Uint8Array | undefined {
  if (!Array.isArray(locations)) return locations;
  // GCC gives an empty range to a value that lives only between two statements at one address.
  return locations.find(({ start, end }) => start === address || (start < address && address < end))?.expression;
}

function frameBase(frame: FrameFacts, address: Address): Slot | undefined {
  const cursor = new Cursor(expressionAt(frame.body.locations(At.FrameBase), address) ?? Uint8Array.of(0));
  const op = cursor.u8();
  if (op === Op.Cfa) return cfaAt(frame.unwind, address);
  // A frame base in a register is stated once for the whole function, though the prologue has yet to set it.
  if (frame.inPrologue(address)) return undefined;
  if (inFamily(op, Op.Register)) return { register: op - Op.Register, offset: 0 };
  const base = inFamily(op, Op.Based) ? { register: op - Op.Based, offset: cursor.sleb() } : undefined;
  return cursor.done ? base : undefined;
}

function readConstant(op: number, cursor: Cursor): number | undefined {
  if (inFamily(op, Op.Literal)) return op - Op.Literal;
  if (op === Op.Constu || op === Op.Consts) return op === Op.Constu ? cursor.uleb() : cursor.sleb();
  const readers = [cursor.u8, cursor.i8, cursor.u16, cursor.i16, cursor.u32, cursor.i32];
  return op >= Op.Const1u && op <= Op.Const4s ? readers[op - Op.Const1u].call(cursor) : undefined;
}

function placeOfExpression(expression: Uint8Array, base: () => Slot | undefined): ValueLocation | undefined {
  const cursor = new Cursor(expression);
  const op = cursor.u8();
  const endsAsValue = (): boolean => cursor.at === expression.length - 1 && expression[cursor.at] === Op.StackValue;
  if (inFamily(op, Op.Register)) return cursor.done ? { kind: "register", register: op - Op.Register } : undefined;
  if (inFamily(op, Op.Based) || op === Op.FrameBased) {
    const from = op === Op.FrameBased ? base() : { register: op - Op.Based, offset: 0 };
    if (!from) return undefined;
    const [register, offset] = [from.register, from.offset + cursor.sleb()];
    if (cursor.done) return { kind: "memory", register, offset };
    return offset === 0 && endsAsValue() ? { kind: "register", register } : undefined;
  }
  const value = readConstant(op, cursor);
  return value !== undefined && Number.isSafeInteger(value) && endsAsValue()
    ? { kind: "constant", value: BigInt(value) }
    : undefined;
}

/** A slot that is stated for the whole function holds nothing until the function has stored the parameter there. */
function isFilled(slot: Slot, frame: FrameFacts, address: Address): boolean {
  const cfa = cfaAt(frame.unwind, address);
  const passedOnStack = cfa?.register === slot.register && slot.offset >= cfa.offset;
  return passedOnStack || !(frame.optimised || frame.inPrologue(address));
}

/** Where a parameter is, for any address. */
export function placesOf(parameter: Die, frame: FrameFacts): (address: Address) => ValueLocation | undefined {
  const value = constantOf(parameter);
  if (value !== undefined) return () => ({ kind: "constant", value });
  const locations = parameter.locations(At.Location);
  return (address) => {
    const expression = expressionAt(locations, address);
    const place = expression?.length ? placeOfExpression(expression, () => frameBase(frame, address)) : undefined;
    return place?.kind === "memory" && !Array.isArray(locations) && !isFilled(place, frame, address)
      ? undefined
      : place;
  };
}
