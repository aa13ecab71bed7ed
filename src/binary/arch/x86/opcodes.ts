/** What follows each x86 opcode, and which general register it writes. See Intel's manual, volume 2, appendix A. */

export const Operands = {
  None: 0,
  /** A ModRM byte, with any SIB byte and displacement. */
  Modrm: 1,
  ModrmByte: 2,
  /** A "word" is 2 bytes after an operand-size prefix, and otherwise 4. */
  ModrmWord: 3,
  /** `test` has an immediate, and the rest of its group has none. */
  ModrmByteIfTest: 4,
  ModrmWordIfTest: 5,
  Byte: 6,
  TwoBytes: 7,
  ThreeBytes: 8,
  Word: 9,
  /** A word, or 8 bytes after REX.W. */
  FullWord: 10,
  Address: 11,
  Distance: 12,
  FarPointer: 13,
  Prefix: 14,
  Invalid: 15,
} as const;
const OPERAND_LETTERS = ".mBWtTb23wqadfpx";

/** The field that names the written register. */
export const Writes = {
  None: 0,
  Rm: 1,
  Reg: 2,
  Both: 3,
  InOpcode: 4,
  Accumulator: 5,
  InOpcodeAndAccumulator: 6,
  /** VEX's extra register field. */
  Extra: 7,
  RegAndExtra: 8,
  /** Added to one of the first four for a register's low or high byte. */
  Byte: 16,
} as const;
const WRITE_LETTERS = `${".MRXOAYVU".padEnd(Writes.Byte, "-")}-mrxo`;

function table(letters: string, rows: string): Uint8Array {
  return Uint8Array.from(rows.replace(/\s/g, ""), (letter) => letters.indexOf(letter));
}

// A line for each 64 opcodes.
export const ONE_BYTE_OPERANDS = table(
  OPERAND_LETTERS,
  `mmmmbw.. mmmmbw.. mmmmbw.. mmmmbw.. mmmmbwp. mmmmbwp. mmmmbwp. mmmmbwp.
   ........ ........ ........ ........ ..mmpppp wWbB.... bbbbbbbb bbbbbbbb
   BWBBmmmm mmmmmmmm ........ ..f..... aaaa.... bw...... bbbbbbbb qqqqqqqq
   BB2.mmBW 3.2..b.. mmmmbb.. mmmmmmmm bbbbbbbb ddfb.... p.pp..tT ......mm`,
);

export const ONE_BYTE_WRITES = table(
  WRITE_LETTERS,
  `mMrRAA.. mMrRAA.. mMrRAA.. mMrRAA.. mMrRAA.. mMrRAA.. mMrRAA.. ........
   OOOOOOOO OOOOOOOO ........ OOOOOOOO ...R.... .R.R.... ........ ........
   mMmM..xX mMrRMR.M .YYYYYYY ........ AA...... ....AA.. oooooooo OOOOOOOO
   mM..RRmM ........ mMmM.... ........ ....AA.. ....AA.. ......mM ......mM`,
);

/** After 0F. */
export const TWO_BYTE_OPERANDS = table(
  OPERAND_LETTERS,
  `mmmmx... ..x.xm.B mmmmmmmm mmmmmmmm bbbbxxxx mmmmmmmm ......x. mxBxxxxx
   mmmmmmmm mmmmmmmm mmmmmmmm mmmmmmmm mmmmmmmm mmmmmmmm BBBBmmm. mmxxmmmm
   dddddddd dddddddd mmmmmmmm mmmmmmmm ...mBmmm ...mBmmm mmmmmmmm mmBmmmmm
   mmBmBBBm ........ mmmmmmmm mmmmmmmm mmmmmmmm mmmmmmmm mmmmmmmm mmmmmmmm`,
);

export const TWO_BYTE_WRITES = table(
  WRITE_LETTERS,
  `..RR.... ........ ........ ........ ........ ........ ........ ........
   RRRRRRRR RRRRRRRR R....... ........ ........ ........ ........ ........
   ........ ........ mmmmmmmm mmmmmmmm ....MM.. ...MMM.R mMRMRRRR R.MMRRRR
   xX...R.M OOOOOOOO .......R ........ ........ ........ ........ ........`,
);

/** The prefixes that choose between instructions with one opcode, numbered as VEX numbers them. */
export const Chooser = { None: 0, Size: 1, Rep: 2, Repne: 3 } as const;

const EVERY_CHOOSER = Object.values(Chooser);
const SCALAR = [Chooser.Rep, Chooser.Repne];
const PACKED = [Chooser.None, Chooser.Size];

export function formOf(isVex: boolean, map: number, opcode: number, chooser: number): number {
  return (Number(isVex) << 15) | (map << 10) | (opcode << 2) | chooser;
}

type Forms = [encodings: boolean[], map: number, opcodes: number[], choosers: number[], writes: number];
const [LEGACY, VEX, EITHER] = [[false], [true], [false, true]];

/** The writes that the tables above cannot state: most move a value out of a vector register. VEX includes EVEX. */
const OTHER_WRITES: Forms[] = [
  [EITHER, 1, [0x2c, 0x2d], SCALAR, Writes.Reg],
  [EITHER, 1, [0x7e], PACKED, Writes.Rm],
  [VEX, 1, [0x50, 0x93, 0xc5, 0xd7], EVERY_CHOOSER, Writes.Reg],
  [VEX, 1, [0x78, 0x79], SCALAR, Writes.Reg],
  [LEGACY, 2, [0xf0], EVERY_CHOOSER, Writes.Reg],
  [LEGACY, 2, [0xf1], [Chooser.Repne], Writes.Reg],
  [LEGACY, 2, [0xf6], [Chooser.Size, Chooser.Rep], Writes.Reg],
  [LEGACY, 2, [0xfa, 0xfb], [Chooser.Rep], Writes.Reg],
  [VEX, 2, Array.from({ length: 16 }, (_, condition) => 0xe0 + condition), [Chooser.Size], Writes.Reg],
  [VEX, 2, [0xf2, 0xf5, 0xf7], EVERY_CHOOSER, Writes.Reg],
  [VEX, 2, [0xf3], [Chooser.None], Writes.Extra],
  [VEX, 2, [0xf6], [Chooser.Repne], Writes.RegAndExtra],
  [EITHER, 3, [0x14, 0x15, 0x16, 0x17], [Chooser.Size], Writes.Rm],
  [VEX, 3, [0xf0], [Chooser.Repne], Writes.Reg],
  [VEX, 5, [0x2c, 0x2d, 0x78, 0x79], [Chooser.Rep], Writes.Reg],
  [VEX, 5, [0x7e], [Chooser.Size], Writes.Rm],
];

export const WRITES_BY_FORM = new Map<number, number>();
for (const [encodings, map, opcodes, choosers, writes] of OTHER_WRITES) {
  for (const isVex of encodings) {
    for (const opcode of opcodes) {
      for (const chooser of choosers) WRITES_BY_FORM.set(formOf(isVex, map, opcode, chooser), writes);
    }
  }
}

/** Where an instruction sends control. */
export const Control = {
  Next: 0,
  Branch: 1,
  Jump: 2,
  IndirectJump: 3,
  Call: 4,
  IndirectCall: 5,
  Return: 6,
  SystemCall: 7,
  Trap: 8,
} as const;
const CONTROL_LETTERS = ".bjJcCrst";

/** FF's flow is in its ModRM byte. */
export const ONE_BYTE_CONTROL = table(
  CONTROL_LETTERS,
  `........ ........ ........ ........ ........ ........ ........ ........
   ........ ........ ........ ........ ........ ........ bbbbbbbb bbbbbbbb
   ........ ........ ........ ..t..... ........ ........ ........ ........
   ..rr.... ..rrtstr ........ ........ bbbb.... cjtj.... .t..t... ........`,
);

export const TWO_BYTE_CONTROL = table(
  CONTROL_LETTERS,
  `.....s.r ...t.... ........ ........ ........ ........ ....sr.. ........
   ........ ........ ........ ........ ........ ........ ........ ........
   bbbbbbbb bbbbbbbb ........ ........ ........ ........ ........ .t......
   ........ ........ ........ ........ ........ ........ ........ .......t`,
);

export const GROUP_5_CONTROL = table(CONTROL_LETTERS, "..CCJJ.t");

/** One-byte opcodes that 64-bit mode dropped. */
export const ONLY_32_BIT = new Uint8Array(256);
for (const opcode of Buffer.from("06070e16171e1f272f373f6061829aced4d5d6ea", "hex")) ONLY_32_BIT[opcode] = 1;
