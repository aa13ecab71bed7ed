/** The state machine of DWARF 5, section 6.2. */
import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";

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
const MAX_ROWS = 6_000_000;
const MAX_SEQUENCES = 300_000;

/** Every row of a program, as columns. A row takes at least one byte of code, which bounds their length. */
class Rows {
  count = 0;
  readonly addresses: Float64Array;
  readonly files: Uint32Array;
  readonly lines: Uint32Array;
  readonly flags: Uint8Array;

  constructor(capacity: number) {
    this.addresses = new Float64Array(capacity);
    this.files = new Uint32Array(capacity);
    this.lines = new Uint32Array(capacity);
    this.flags = new Uint8Array(capacity);
  }

  /** The rows from `first` on. They share the columns. */
  sequence(first: number, end: Address): LineSequence {
    return {
      addresses: this.addresses.subarray(first, this.count),
      files: this.files.subarray(first, this.count),
      lines: this.lines.subarray(first, this.count),
      flags: this.flags.subarray(first, this.count),
      end,
    };
  }
}

export function runLineProgram(program: LineProgram): LineSequence[] {
  const cursor = new Cursor(program.code);
  const rows = new Rows(Math.min(program.code.length, MAX_ROWS));
  const sequences: LineSequence[] = [];
  while (!cursor.done) {
    const first = rows.count;
    const end = readSequence(cursor, program, rows);
    if (rows.count > first) sequences.push(rows.sequence(first, end));
    if (rows.count > MAX_ROWS || sequences.length > MAX_SEQUENCES) throw new FormatError("a line table is too large");
  }
  return sequences;
}

/** Gives the address at which the sequence ends. */
function readSequence(cursor: Cursor, program: LineProgram, rows: Rows): Address {
  const { code, instructionSize, lineBase, lineRange, operandCounts } = program;
  const { addresses, files, lines, flags } = rows;
  const firstSpecial = operandCounts.length + 1;
  let address = 0;
  let file = 1;
  let line = 1;
  let flag = program.startsAsStatement ? RowFlag.Statement : 0;
  while (cursor.at < code.length) {
    const op = code[cursor.at++];
    if (op >= firstSpecial || op === Op.Copy) {
      if (op >= firstSpecial) {
        address += Math.floor((op - firstSpecial) / lineRange) * instructionSize;
        line += lineBase + ((op - firstSpecial) % lineRange);
      }
      const row = rows.count++;
      addresses[row] = address;
      files[row] = file;
      lines[row] = line;
      flags[row] = flag;
      flag &= ~RowFlag.PrologueEnd;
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
    else if (op === Op.NegateStatement) flag ^= RowFlag.Statement;
    else if (op === Op.ConstAddPc) address += Math.floor((255 - firstSpecial) / lineRange) * instructionSize;
    else if (op === Op.FixedAdvancePc) address += cursor.u16();
    else if (op === Op.SetPrologueEnd) flag |= RowFlag.PrologueEnd;
    else for (let operand = 0; operand < operandCounts[op - 1]; operand++) cursor.uleb();
  }
  return address;
}
