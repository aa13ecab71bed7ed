/** The loops and calls of a method's bytecode. Opcodes above 202 are those to which HotSpot rewrites others. */
import { expect } from "../memory/memory.ts";

export interface Loop {
  start: number;
  /** The last branch back to its start. */
  end: number;
}

export interface Invocation {
  index: number;
  /** Into the constant pool's cache. Undefined for an interface's method, a method handle or a dynamic call. */
  operand: number | undefined;
  isVirtual: boolean;
}

const Opcode = {
  Iinc: 132,
  FirstIf: 153,
  Goto: 167,
  TableSwitch: 170,
  Wide: 196,
  IfNull: 198,
  IfNonNull: 199,
} as const;
const LOOKUP_SWITCHES = [171, 228, 229];
const [VIRTUAL, DIRECT, INDIRECT] = [[182], [183, 184, 227], [185, 186, 233]];
/** From ranges of opcodes, by their value. */
function byOpcode(otherwise: number, values: Record<number, string>): Uint8Array {
  const table = new Uint8Array(256).fill(otherwise);
  for (const [value, ranges] of Object.entries(values))
    for (const [first, last = first] of ranges.split(" ").map((range) => range.split("-").map(Number)))
      table.fill(Number(value), first, last + 1);
  return table;
}

const LENGTHS = byOpcode(1, {
  2: "16 18 21-25 54-58 169 188 224-226 230 237",
  3: "17 19-20 132 153-168 178-184 187 189 192-193 198-199 203-219 227 231 233-235",
  4: "197",
  5: "185-186 200-201",
});
/** Simple arithmetic, then arrays, multiplying, dividing, switching, allocating and locking. */
const COSTS = byOpcode(0, { 1: "96-103 116-131", 4: "46-53 79-86 104-115 170-171 187-189 194 197 228-229" });

function lengthAt(bytes: Buffer, at: number): number {
  const opcode = bytes[at];
  const table = (at + 4) & ~3;
  if (opcode === Opcode.Wide) return bytes[at + 1] === Opcode.Iinc ? 6 : 4;
  if (opcode === Opcode.TableSwitch)
    return table + 16 + 4 * (bytes.readInt32BE(table + 8) - bytes.readInt32BE(table + 4)) - at;
  return LOOKUP_SWITCHES.includes(opcode) ? table + 8 + 8 * bytes.readInt32BE(table + 4) - at : LENGTHS[opcode];
}

export interface Outline {
  loops: Loop[];
  calls: Invocation[];
  /** For each index, roughly what its instruction costs. Moving values about is free once compiled. */
  costs: Uint8Array;
}

export function outlineOf(bytes: Buffer): Outline {
  const costs = new Uint8Array(bytes.length);
  const loops = new Map<number, Loop>();
  const calls: Invocation[] = [];
  for (let index = 0, length = 0; index < bytes.length; index += length) {
    const opcode = bytes[index];
    length = lengthAt(bytes, index);
    expect(length > 0 && index + length <= bytes.length);
    costs[index] = COSTS[opcode];
    const isBranch =
      (opcode >= Opcode.FirstIf && opcode <= Opcode.Goto) || opcode === Opcode.IfNull || opcode === Opcode.IfNonNull;
    const start = isBranch ? index + bytes.readInt16BE(index + 1) : index;
    if (start < index) loops.set(start, { start, end: index });
    if (![VIRTUAL, DIRECT, INDIRECT].some((opcodes) => opcodes.includes(opcode))) continue;
    const operand = INDIRECT.includes(opcode) ? undefined : bytes.readUInt16LE(index + 1);
    calls.push({ index, operand, isVirtual: VIRTUAL.includes(opcode) });
  }
  return { loops: [...loops.values()], calls, costs };
}
