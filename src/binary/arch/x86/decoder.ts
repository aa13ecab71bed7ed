/**
 * Steps through x86 code for each instruction's length, its flow and the general registers that it writes. A full
 * disassembler takes longer to load than this takes to read all the functions that a recording needs.
 */
import { operandLength } from "./calls.ts";
import {
  Chooser,
  Control,
  formOf,
  GROUP_5_CONTROL,
  ONE_BYTE_CONTROL,
  ONE_BYTE_OPERANDS,
  ONE_BYTE_WRITES,
  ONLY_32_BIT,
  Operands,
  TWO_BYTE_CONTROL,
  TWO_BYTE_OPERANDS,
  TWO_BYTE_WRITES,
  WRITES_BY_FORM,
  Writes,
} from "./opcodes.ts";

export const NO_REGISTER = -1;
const LONGEST_INSTRUCTION = 15;

export class Decoder {
  /** Offsets into the code. */
  start = 0;
  opcodeAt = 0;
  end = 0;
  /** VEX's register bits appear here too. */
  rex = 0;
  /** The first byte after the prefixes: for a longer opcode, its escape byte. */
  opcode = 0;
  modrm = 0;
  control: number = Control.Next;
  /** Registers that the instruction names and writes, by their numbers in instructions. */
  written = NO_REGISTER;
  alsoWritten = NO_REGISTER;
  private chooser: number = Chooser.None;
  private hasSizePrefix = false;
  private hasAddressPrefix = false;
  private extraRegister = 0;
  /** Zeros follow the code, so that an instruction which it cuts short needs no checks. */
  private readonly bytes: Uint8Array;
  private readonly length: number;
  private readonly is64: boolean;

  constructor(code: Uint8Array, wordSize: number) {
    this.length = code.length;
    this.bytes = Buffer.concat([code], code.length + 2 * LONGEST_INSTRUCTION);
    this.is64 = wordSize === 8;
  }

  /** False at the end of the code. Bytes that are no instruction count as a trap. */
  next(): boolean {
    if (this.end >= this.length) return false;
    const at = this.readPrefixes();
    const opcode = this.bytes[at];
    const second = this.bytes[at + 1];
    this.opcodeAt = at;
    this.opcode = opcode;
    if (opcode === 0x0f) this.readEscaped(at + 1);
    else if (this.startsVex(opcode, second)) this.readVex(at);
    else {
      const operands = this.is64 && ONLY_32_BIT[opcode] ? Operands.Invalid : ONE_BYTE_OPERANDS[opcode];
      this.control = opcode === 0xff ? GROUP_5_CONTROL[(second >> 3) & 7] : ONE_BYTE_CONTROL[opcode];
      this.readOperands(at + 1, operands, this.oneByteWrites(opcode, second));
    }
    if (this.end > this.length) {
      this.end = this.length;
      this.control = Control.Trap;
    }
    return true;
  }

  private readPrefixes(): number {
    this.start = this.end;
    this.rex = 0;
    this.chooser = Chooser.None;
    this.hasSizePrefix = false;
    this.hasAddressPrefix = false;
    let at = this.start;
    for (; at - this.start < LONGEST_INSTRUCTION - 1; at++) {
      const byte = this.bytes[at];
      const isRex = this.is64 && (byte & 0xf0) === 0x40;
      if (!isRex && ONE_BYTE_OPERANDS[byte] !== Operands.Prefix) break;
      this.rex = isRex ? byte : 0;
      if (byte === 0x66) this.hasSizePrefix = true;
      else if (byte === 0x67) this.hasAddressPrefix = true;
      else if (byte >= 0xf2) this.chooser = byte === 0xf3 ? Chooser.Rep : Chooser.Repne;
    }
    return at;
  }

  /** In 32-bit code these opcodes keep their old meanings, except with a register operand, which those forbid. */
  private startsVex(opcode: number, second: number): boolean {
    if (opcode === 0x8f) return (second & 0x1f) >= 8;
    return (opcode === 0xc4 || opcode === 0xc5 || opcode === 0x62) && (this.is64 || second >= 0xc0);
  }

  /** Some members of a group only read their operand: cmp, test, push, and the one-operand multiplies and divides. */
  private oneByteWrites(opcode: number, modrm: number): number {
    const member = (modrm >> 3) & 7;
    if (opcode >= 0xf6 && (opcode >= 0xfe ? member > 1 : member >> 1 !== 1)) return Writes.None;
    if (member === 7 && ((opcode & 0xfc) === 0x80 || (opcode & 0xfe) === 0xc6)) return Writes.None;
    if (opcode === 0x63 && !this.is64) return Writes.Rm;
    // What looks like a nop is `xchg %rax,%r8`, and then there is `fnstsw %ax`.
    if (opcode === 0x90 && this.rex & 1 && this.chooser !== Chooser.Rep) return Writes.InOpcodeAndAccumulator;
    return opcode === 0xdf && modrm === 0xe0 ? Writes.Accumulator : ONE_BYTE_WRITES[opcode];
  }

  private readEscaped(at: number): void {
    const { bytes } = this;
    const opcode = bytes[at];
    const chooser = this.chooser || Number(this.hasSizePrefix);
    this.control = TWO_BYTE_CONTROL[opcode];
    if (opcode === 0x38 || opcode === 0x3a) {
      const writes = WRITES_BY_FORM.get(formOf(false, opcode === 0x38 ? 2 : 3, bytes[at + 1], chooser));
      this.readOperands(at + 2, TWO_BYTE_OPERANDS[opcode], writes ?? Writes.None);
      return;
    }
    const member = (bytes[at + 1] >> 3) & 7;
    const writes = TWO_BYTE_WRITES[opcode] || (WRITES_BY_FORM.get(formOf(false, 1, opcode, chooser)) ?? Writes.None);
    const isBitTest = opcode === 0xba && member === 4;
    // rdfsbase, rdgsbase and rdssp.
    const readsBase = chooser === Chooser.Rep && (opcode === 0xae ? member < 2 : opcode === 0x1e && member === 1);
    this.readOperands(at + 1, TWO_BYTE_OPERANDS[opcode], readsBase ? Writes.Rm : isBitTest ? Writes.None : writes);
    // AMD's extrq and insertq have two immediates.
    if (opcode === 0x78 && chooser !== Chooser.None) this.end += 2;
  }

  /** VEX, EVEX and AMD's XOP. They store their register bits inverted. */
  private readVex(at: number): void {
    const { bytes, opcode: lead } = this;
    const isShort = lead === 0xc5;
    const map = isShort ? 1 : bytes[at + 1] & (lead === 0x62 ? 7 : 31);
    const details = bytes[at + (isShort ? 1 : 2)];
    const opcodeAt = at + (isShort ? 2 : lead === 0x62 ? 4 : 3);
    const opcode = bytes[opcodeAt];
    this.rex = this.is64 ? 0x40 | ((~bytes[at + 1] >> 5) & (isShort ? 4 : 7)) : 0;
    this.extraRegister = (~details >> 3) & (this.is64 ? 15 : 7);
    this.control = Control.Next;
    const writes = WRITES_BY_FORM.get(formOf(true, map, opcode, details & 3)) ?? Writes.None;
    this.readOperands(opcodeAt + 1, vexOperands(map, opcode), writes);
  }

  private readOperands(at: number, operands: number, writes: number): void {
    const modrm = this.bytes[at];
    this.modrm = modrm;
    const hasModrm = operands >= Operands.Modrm && operands <= Operands.ModrmWordIfTest;
    this.end = at + (hasModrm ? this.modrmLength(at) : 0) + (operands > Operands.Modrm ? this.immediate(operands) : 0);
    if (operands >= Operands.Prefix) this.control = Control.Trap;
    this.written = NO_REGISTER;
    this.alsoWritten = NO_REGISTER;
    if (writes !== Writes.None) this.findWritten(writes, this.bytes[at - 1] & 7);
  }

  private modrmLength(at: number): number {
    const modrm = this.bytes[at];
    if (this.is64 || !this.hasAddressPrefix) return operandLength(modrm, this.bytes[at + 1]);
    return 1 + ((modrm & 0xc7) === 6 ? 2 : (modrm >> 6) % 3);
  }

  private immediate(operands: number): number {
    const word = this.hasSizePrefix && !(this.rex & 8) ? 2 : 4;
    switch (operands) {
      case Operands.Byte:
      case Operands.ModrmByte:
        return 1;
      case Operands.Word:
      case Operands.ModrmWord:
        return word;
      case Operands.Distance:
        return this.is64 ? 4 : word;
      case Operands.FullWord:
        return this.rex & 8 ? 8 : word;
      case Operands.ModrmByteIfTest:
        return this.modrm & 0x30 ? 0 : 1;
      case Operands.ModrmWordIfTest:
        return this.modrm & 0x30 ? 0 : word;
      case Operands.Address:
        return (this.is64 ? 8 : 4) >> Number(this.hasAddressPrefix);
      case Operands.FarPointer:
        return word + 2;
      default:
        return operands === Operands.TwoBytes ? 2 : operands === Operands.ThreeBytes ? 3 : 0;
    }
  }

  private findWritten(writes: number, inOpcode: number): void {
    const { modrm, rex } = this;
    const field = writes & ~Writes.Byte;
    // Without REX, byte registers 4 to 7 are the second bytes of registers 0 to 3.
    const mask = writes & Writes.Byte && rex === 0 ? 3 : 15;
    const rm = modrm >> 6 === 3 ? ((modrm & 7) | ((rex & 1) << 3)) & mask : NO_REGISTER;
    const reg = (((modrm >> 3) & 7) | ((rex & 4) << 1)) & mask;
    if (field === Writes.Rm || field === Writes.Both) this.written = rm;
    else if (field === Writes.Reg || field === Writes.RegAndExtra) this.written = reg;
    else if (field === Writes.Accumulator) this.written = 0;
    else if (field === Writes.Extra) this.written = this.extraRegister;
    else this.written = (inOpcode | ((rex & 1) << 3)) & mask;
    if (field === Writes.Both) this.alsoWritten = reg;
    else if (field === Writes.RegAndExtra) this.alsoWritten = this.extraRegister;
    else if (field === Writes.InOpcodeAndAccumulator) this.alsoWritten = 0;
  }
}

function vexOperands(map: number, opcode: number): number {
  if (map === 1 && (opcode === 0x77 || TWO_BYTE_OPERANDS[opcode] === Operands.ModrmByte))
    return TWO_BYTE_OPERANDS[opcode];
  return map === 3 || map === 8 ? Operands.ModrmByte : map === 10 ? Operands.ModrmWord : Operands.Modrm;
}
