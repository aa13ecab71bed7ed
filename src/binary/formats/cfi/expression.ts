/** Evaluates the DWARF expressions in unwind rules. NaN stands for "unknown" and spreads through every operation. */
import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { unlessDamaged } from "../../../util/errors.ts";

export interface FrameValues {
  readonly registers: ArrayLike<number>;
  readonly wordSize: number;
  readWord(address: Address): number;
}

const MAX_STEPS = 100;
const [LITERAL_0, REGISTER_BASE_0] = [0x30, 0x70];

type Binary = (a: number, b: number) => number;

const bitwise =
  (operation: (a: bigint, b: bigint) => bigint): Binary =>
  (a, b) =>
    Number.isFinite(a + b) ? Number(BigInt.asIntN(64, operation(BigInt(a), BigInt(b)))) : Number.NaN;
const comparison =
  (holds: (difference: number) => boolean): Binary =>
  (a, b) =>
    Number.isNaN(a - b) ? Number.NaN : Number(holds(a - b));

const BINARY: Record<number, Binary> = {
  26: bitwise((a, b) => a & b),
  27: (a, b) => Math.trunc(a / b),
  28: (a, b) => a - b,
  29: (a, b) => a % b,
  30: (a, b) => a * b,
  33: bitwise((a, b) => a | b),
  34: (a, b) => a + b,
  36: bitwise((a, b) => a << (b & 63n)),
  37: bitwise((a, b) => BigInt.asUintN(64, a) >> (b & 63n)),
  38: bitwise((a, b) => a >> (b & 63n)),
  39: bitwise((a, b) => a ^ b),
  41: comparison((difference) => difference === 0),
  42: comparison((difference) => difference >= 0),
  43: comparison((difference) => difference > 0),
  44: comparison((difference) => difference <= 0),
  45: comparison((difference) => difference < 0),
  46: comparison((difference) => difference !== 0),
};

/** `DW_OP_const1u` to `DW_OP_consts`, in opcode order from 8. */
const CONSTANTS = ["u8", "i8", "u16", "i16", "u32", "i32", "i64", "i64", "uleb", "sleb"] as const;

const Op = {
  Deref: 0x06,
  FirstConstant: 0x08,
  Dup: 0x12,
  Drop: 0x13,
  Over: 0x14,
  Pick: 0x15,
  Swap: 0x16,
  Rotate: 0x17,
  Abs: 0x19,
  Negate: 0x1f,
  Not: 0x20,
  PlusConstant: 0x23,
  Branch: 0x28,
  Skip: 0x2f,
  RegisterBaseExtended: 0x92,
  DerefSize: 0x94,
  Nop: 0x96,
} as const;

/** A register's rule starts with the CFA on the stack; the CFA's own rule starts with nothing. */
export function evaluate(expression: Uint8Array, state: FrameValues, cfa?: Address): number {
  const stack = cfa === undefined ? [] : [cfa];
  const cursor = new Cursor(expression);
  const result = unlessDamaged(() => {
    for (let steps = 0; !cursor.done; steps++) {
      if (steps === MAX_STEPS || !execute(cursor, stack, state)) return undefined;
    }
    return stack.pop();
  });
  if (result === undefined || !Number.isFinite(result)) return Number.NaN;
  return state.wordSize === 4 ? result >>> 0 : result;
}

function execute(cursor: Cursor, stack: number[], state: FrameValues): boolean {
  const op = cursor.u8();
  const pop = (): number => stack.pop() ?? Number.NaN;
  const peek = (depth: number): number => stack.at(-1 - depth) ?? Number.NaN;
  const push = (...values: number[]): boolean => stack.push(...values) > 0;
  const register = (number: number): boolean => push((state.registers[number] ?? Number.NaN) + cursor.sleb());
  const jumpIf = (condition: number): boolean => {
    const distance = cursor.i16();
    if (condition !== 0) cursor.at += distance;
    return !Number.isNaN(condition);
  };

  if (op >= LITERAL_0 && op < LITERAL_0 + 32) return push(op - LITERAL_0);
  if (op >= REGISTER_BASE_0 && op < REGISTER_BASE_0 + 32) return register(op - REGISTER_BASE_0);
  const constant = CONSTANTS[op - Op.FirstConstant];
  if (constant) return push(cursor[constant]());
  if (BINARY[op]) {
    const right = pop();
    return push(BINARY[op](pop(), right));
  }
  switch (op) {
    case Op.Deref:
      return push(state.readWord(pop()));
    case Op.DerefSize:
      return cursor.u8() === state.wordSize && push(state.readWord(pop()));
    case Op.Dup:
      return push(peek(0));
    case Op.Over:
      return push(peek(1));
    case Op.Pick:
      return push(peek(cursor.u8()));
    case Op.Drop:
      return stack.pop() !== undefined;
    case Op.Swap:
      return push(pop(), pop());
    case Op.Rotate: {
      const [top, second, third] = [pop(), pop(), pop()];
      return push(top, third, second);
    }
    case Op.Abs:
      return push(Math.abs(pop()));
    case Op.Negate:
      return push(-pop());
    case Op.Not:
      return push(-pop() - 1);
    case Op.PlusConstant:
      return push(pop() + cursor.uleb());
    case Op.Branch:
      return jumpIf(pop());
    case Op.Skip:
      return jumpIf(1);
    case Op.RegisterBaseExtended:
      return register(cursor.uleb());
    default:
      return op === Op.Nop;
  }
}
