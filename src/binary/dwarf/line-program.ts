/** The state machine of DWARF 5, section 6.2. */
import type { Address } from "../../util/address.ts";
import { FormatError } from "../../util/errors.ts";
import { Cursor } from "../cursor.ts";

export interface LineProgram {
  code: Uint8Array;
  instructionSize: number;
  startsAsStatement: boolean;
  lineBase: number;
  lineRange: number;
  /** For each standard opcode from 1 up. */
  operandCounts: Uint8Array;
}

export const RowFlag = { Statement: 1, PrologueEnd: 2 } as const;

/** Rows in address order, as parallel columns. Several rows can share an address. */
export interface LineSequence {
  addresses: ArrayLike<Address>;
  files: ArrayLike<number>;
  lines: ArrayLike<number>;
  /** `RowFlag` bits. */
  flags: ArrayLike<number>;
  /** The first address after the sequence. */
  end: Address;
}

type Rows = Record<"addresses" | "files" | "lines" | "flags", number[]>;

const Op = {
  Extended: 0,
  Copy: 1,
  AdvancePc: 2,
  AdvanceLine: 3,
  SetFile: 4,
  NegateStatement: 6,
  ConstAddPc: 8,
  FixedAdvancePc: 9,
  SetPrologueEnd: 10,
} as const;
const [END_SEQUENCE, SET_ADDRESS] = [1, 2];
const MIN_COMPACT_ROWS = 32;
const MAX_ROWS = 6_000_000;
const MAX_SEQUENCES = 500_000;

export function runLineProgram(program: LineProgram): LineSequence[] {
  const cursor = new Cursor(program.code);
  const sequences: LineSequence[] = [];
  for (let rows = 0; !cursor.done; ) {
    const sequence = readSequence(cursor, program, MAX_ROWS - rows);
    rows += sequence.addresses.length;
    if (sequence.addresses.length) sequences.push(sequence);
    if (sequences.length > MAX_SEQUENCES) throw new FormatError("a line table is too large");
  }
  return sequences;
}

function readSequence(cursor: Cursor, program: LineProgram, maxRows: number): LineSequence {
  const { instructionSize, lineBase, lineRange, operandCounts } = program;
  const firstSpecial = operandCounts.length + 1;
  const rows: Rows = { addresses: [], files: [], lines: [], flags: [] };
  let [address, file, line, flags] = [0, 1, 1, program.startsAsStatement ? RowFlag.Statement : 0];
  while (!cursor.done) {
    const op = cursor.u8();
    if (op >= firstSpecial || op === Op.Copy) {
      if (op >= firstSpecial) {
        address += Math.floor((op - firstSpecial) / lineRange) * instructionSize;
        line += lineBase + ((op - firstSpecial) % lineRange);
      }
      if (rows.addresses.push(address) > maxRows) throw new FormatError("a line table is too large");
      rows.files.push(file);
      rows.lines.push(line >>> 0);
      rows.flags.push(flags);
      flags &= ~RowFlag.PrologueEnd;
    } else if (op === Op.Extended) {
      const length = cursor.uleb();
      const next = cursor.at + length;
      const kind = length ? cursor.u8() : 0;
      if (kind === SET_ADDRESS) address = cursor.word(length - 1);
      cursor.at = next;
      if (kind === END_SEQUENCE) break;
    } else if (op === Op.AdvancePc) address += cursor.uleb() * instructionSize;
    else if (op === Op.AdvanceLine) line += cursor.sleb();
    else if (op === Op.SetFile) file = cursor.uleb();
    else if (op === Op.NegateStatement) flags ^= RowFlag.Statement;
    else if (op === Op.ConstAddPc) address += Math.floor((255 - firstSpecial) / lineRange) * instructionSize;
    else if (op === Op.FixedAdvancePc) address += cursor.u16();
    else if (op === Op.SetPrologueEnd) flags |= RowFlag.PrologueEnd;
    else for (let operand = 0; operand < operandCounts[op - 1]; operand++) cursor.uleb();
  }
  return { ...compact(rows), end: address };
}

/** Typed columns take less than half the room, once they are long enough to pay for their headers. */
function compact(rows: Rows): Omit<LineSequence, "end"> {
  if (rows.addresses.length < MIN_COMPACT_ROWS) return rows;
  const [files, lines] = [new Uint32Array(rows.files), new Uint32Array(rows.lines)];
  return { addresses: new Float64Array(rows.addresses), files, lines, flags: new Uint8Array(rows.flags) };
}
