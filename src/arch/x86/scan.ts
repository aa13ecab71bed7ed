import type * as Iced from "iced-x86";
import { viewOf } from "../../binary/cursor.ts";
import { lazy } from "../../util/memo.ts";
import {
  type CodeRange,
  type Destination,
  INDIRECT,
  MAX_OPS,
  type Op,
  OpKind,
  op,
  throughSlot,
  toAddress,
} from "../arch.ts";
import { memoryOperand, wrap } from "./calls.ts";

// Loading takes 50 ms, which a recording with nothing to decode should not pay.
const decoding = lazy(() => {
  const iced: typeof Iced = require("iced-x86");
  return { iced, instruction: new iced.Instruction() };
});

const [SP, BP] = [4, 5];
/** rdi, rsi and rdx, by their numbers in instructions. */
const ARGUMENT_REGISTERS = [7, 6, 2];
const SCRATCH_REGISTERS = { 4: [0, 1, 2], 8: [0, 1, 2, 6, 7, 8, 9, 10, 11] };
const IS_PREFIX = new Uint8Array(256);
for (const prefix of [0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3]) IS_PREFIX[prefix] = 1;
/** First bytes of instructions that may write something other than their first operand alone. */
const MAY_BE_UNUSUAL = new Uint8Array(256).fill(1, 0x91, 0x98);
for (const opcode of [0x0f, 0x86, 0x87, 0xc4]) MAY_BE_UNUSUAL[opcode] = 1;
const [NO_TRACK, GS] = [0x3e, 0x65];
const Opcode = {
  AddToRm: 0x01,
  AddFromRm: 0x03,
  PushRegister: 0x50,
  PopRegister: 0x58,
  PopBp: 0x5d,
  PushDword: 0x68,
  PushByte: 0x6a,
  MoveToRm: 0x89,
  MoveFromRm: 0x8b,
  Lea: 0x8d,
  MoveImmediate: 0xb8,
  MoveImmediateToRm: 0xc7,
  Leave: 0xc9,
  Interrupt: 0xcd,
  Call: 0xe8,
  Halt: 0xf4,
  Group5: 0xff,
} as const;

export function format(code: CodeRange, wordSize: number): string {
  const { iced, instruction } = decoding();
  const decoder = new iced.Decoder(8 * wordSize, code.bytes, iced.DecoderOptions.None);
  const formatter = new iced.Formatter(iced.FormatterSyntax.Gas);
  decoder.ip = BigInt.asUintN(64, BigInt(code.address));
  decoder.decodeOut(instruction);
  formatter.uppercaseHex = false;
  formatter.branchLeadingZeros = false;
  const text = formatter.format(instruction);
  decoder.free();
  formatter.free();
  return text;
}

export function scan(code: CodeRange, wordSize: 4 | 8): Op[] {
  return new Scanner(code, wordSize).run();
}

/** One pass in address order. Operands are read from the bytes, because each question to the decoder is a call. */
class Scanner {
  private readonly iced = decoding().iced;
  private readonly instruction = decoding().instruction;
  private readonly ops: Op[] = [];
  private readonly bytes: Uint8Array;
  private readonly view: DataView;
  /** Constant addresses last put in each register. */
  private readonly held: (Destination | undefined)[] = new Array(16).fill(undefined);
  /** Constant addresses pushed since the last call, in order. */
  private pushed: (Destination | undefined)[] = [];
  private framePointerOnTop = false;
  private tableRegister = -1;
  // The current instruction, with positions as offsets into the code.
  private start = 0;
  private opcodeAt = 0;
  private end = 0;
  private rex = 0;
  private opcode = 0;
  private modrm = 0;

  constructor(
    private readonly code: CodeRange,
    private readonly wordSize: 4 | 8,
  ) {
    this.bytes = code.bytes;
    this.view = viewOf(code.bytes);
  }

  run(): Op[] {
    const { iced, instruction, bytes } = this;
    const decoder = new iced.Decoder(8 * this.wordSize, bytes, iced.DecoderOptions.None);
    while (this.end < bytes.length && this.ops.length < MAX_OPS) {
      decoder.decodeOut(instruction);
      this.start = this.end;
      this.end += instruction.length || 1;
      let at = this.start;
      while (at + 1 < this.end && IS_PREFIX[bytes[at]]) at++;
      this.rex = this.wordSize === 8 && (bytes[at] & 0xf0) === 0x40 ? bytes[at++] : 0;
      this.opcodeAt = at;
      this.opcode = bytes[at] | 0;
      this.modrm = at + 1 < bytes.length ? bytes[at + 1] : 0;
      const flow = instruction.flowControl;
      if (flow === iced.FlowControl.Next) this.dataInstruction();
      else this.controlInstruction(flow);
    }
    decoder.free();
    return this.ops;
  }

  private controlInstruction(flow: Iced.FlowControl): void {
    const { FlowControl } = this.iced;
    if (flow === FlowControl.ConditionalBranch) this.add(OpKind.Branch, this.relativeTarget());
    else if (flow === FlowControl.UnconditionalBranch) this.add(OpKind.Jump, this.relativeTarget());
    else if (flow === FlowControl.IndirectBranch) this.indirectJump();
    else if (flow === FlowControl.Return) this.add(OpKind.Return);
    else if (this.opcode === Opcode.Call) this.call(this.relativeTarget());
    else if (flow === FlowControl.IndirectCall) {
      // i386's C library enters the kernel through a pointer in the thread's control block.
      if (this.bytes[this.start] === GS) this.add(OpKind.SystemCall);
      this.call(this.operand());
    } else if (flow === FlowControl.Call || this.opcode === Opcode.Interrupt) this.add(OpKind.SystemCall);
    else if (flow !== FlowControl.XbeginXabortXend) this.add(OpKind.Trap);
  }

  private call(to: Destination): void {
    const args =
      this.wordSize === 8 ? ARGUMENT_REGISTERS.map((register) => this.held[register]) : this.pushed.reverse();
    this.add(OpKind.Call, to, args.some(Boolean) ? args : undefined);
    for (const register of SCRATCH_REGISTERS[this.wordSize]) this.held[register] = undefined;
    this.pushed = [];
  }

  private indirectJump(): void {
    const throughComputedRegister = this.modrm >> 6 === 3 && this.rmRegister() === this.tableRegister;
    const throughAbsoluteTable = (this.modrm & 0xc7) === 4 && (this.bytes[this.opcodeAt + 2] & 7) === 5;
    if (this.bytes[this.start] === NO_TRACK || throughComputedRegister || throughAbsoluteTable)
      this.add(OpKind.TableJump);
    else this.add(OpKind.Jump, this.operand());
  }

  private dataInstruction(): void {
    const { opcode } = this;
    const extension = (this.modrm >> 3) & 7;
    if (opcode === Opcode.Leave) this.add(OpKind.PopFrame);
    else if (opcode === Opcode.Halt) this.add(OpKind.Trap);
    else if ((opcode & 0xf8) === Opcode.PushRegister) {
      const register = (opcode & 7) | ((this.rex & 1) << 3);
      this.push(this.held[register]);
      this.framePointerOnTop = register === BP;
    } else if (opcode === Opcode.PushDword) this.push(this.immediate());
    else if (opcode === Opcode.PushByte) this.push(undefined);
    else if (opcode === Opcode.Group5 && extension === 6) this.push(this.operand());
    else if (!onlyCompares(opcode, extension)) this.writeOperands();
  }

  private writeOperands(): void {
    const { instruction, opcode } = this;
    const { Bt, Xchg, Xadd, Mulx } = this.iced.Mnemonic;
    const mnemonic = MAY_BE_UNUSUAL[opcode] ? instruction.mnemonic : undefined;
    if (mnemonic === Bt || this.popsTemporaryFrame()) return;
    this.writeRegister(this.generalRegister(instruction.op0Register));
    if (mnemonic === Xchg || mnemonic === Xadd || mnemonic === Mulx)
      this.writeRegister(this.generalRegister(instruction.op1Register));
  }

  /** Go leaves the frame record that it makes around duffzero with `mov 0(%rbp),%rbp`, which restores its own. */
  private popsTemporaryFrame(): boolean {
    const isLoad = this.opcode === Opcode.MoveFromRm && this.modrm === 0x6d && !(this.rex & 5);
    return isLoad && this.bytes[this.opcodeAt + 2] === 0;
  }

  private push(value: Destination | undefined): void {
    this.framePointerOnTop = false;
    if (this.wordSize === 4) this.pushed.push(value);
  }

  private writeRegister(register: number): void {
    if (register < 0) return;
    const { opcode } = this;
    if (register === BP) this.add(this.effectOnFramePointer());
    if (register === SP || register === BP) this.framePointerOnTop = false;
    if (this.addsTableEntry()) this.tableRegister = register;
    else if (register === this.tableRegister || register === SP || (opcode & 0xf8) === Opcode.PopRegister)
      this.tableRegister = -1;
    const value = this.constantWritten();
    this.held[register] = value;
    if (value && opcode !== Opcode.MoveToRm) this.add(OpKind.TakeAddress, value);
  }

  /** A jump table's entry, in a register or at a scaled index, is added to a base shortly before the jump. */
  private addsTableEntry(): boolean {
    if (this.opcode !== Opcode.AddToRm && this.opcode !== Opcode.AddFromRm) return false;
    return this.modrm >> 6 === 3 || ((this.modrm & 7) === 4 && this.bytes[this.opcodeAt + 2] >> 6 === 2);
  }

  private effectOnFramePointer(): OpKind {
    const { opcode, modrm } = this;
    const isMove = (opcode === Opcode.MoveToRm && modrm === 0xe5) || (opcode === Opcode.MoveFromRm && modrm === 0xec);
    if (isMove && !(this.rex & 5) && this.framePointerOnTop) return OpKind.SetFrame;
    if (opcode === Opcode.Lea && this.baseIsStackPointer() && this.followsSave()) return OpKind.SetFrame;
    if (opcode === Opcode.PopBp) return OpKind.PopFrame;
    return opcode === Opcode.MoveFromRm && this.baseIsStackPointer() ? OpKind.LoadFrame : OpKind.ClobberFrame;
  }

  /** Go before 1.21 makes a frame with `mov %rbp,N(%rsp); lea N(%rsp),%rbp`, which differ in the opcode alone. */
  private followsSave(): boolean {
    const length = this.end - this.start;
    for (let at = this.start; at < this.end; at++) {
      if (this.bytes[at - length] !== (at === this.opcodeAt ? Opcode.MoveToRm : this.bytes[at])) return false;
    }
    return true;
  }

  private constantWritten(): Destination | undefined {
    const { opcode, modrm } = this;
    const length = this.end - this.opcodeAt;
    if ((opcode & 0xf8) === Opcode.MoveImmediate) return length === 5 ? this.immediate() : undefined;
    if (opcode === Opcode.MoveImmediateToRm) return length === 6 ? this.immediate() : undefined;
    if (opcode === Opcode.MoveToRm) return this.held[((modrm >> 3) & 7) | ((this.rex & 4) << 1)];
    if (opcode !== Opcode.MoveFromRm && opcode !== Opcode.Lea) return undefined;
    if (modrm >> 6 === 3) return this.held[this.rmRegister()];
    const { slot } = this.operand();
    if (slot === undefined) return undefined;
    return opcode === Opcode.Lea ? toAddress(slot, false) : throughSlot(slot, false);
  }

  /** Only code linked at a fixed address has function addresses as immediates, and never small ones. */
  private immediate(): Destination | undefined {
    const value = this.end <= this.bytes.length && this.end >= 4 ? this.view.getUint32(this.end - 4, true) : 0;
    return value >= 0x10000 && this.code.address >= 0x200000 ? toAddress(value, false) : undefined;
  }

  /** The value of the register or memory word that the ModRM byte names. */
  private operand(): Destination {
    if (this.modrm >> 6 === 3) return this.held[this.rmRegister()] ?? INDIRECT;
    return memoryOperand(this.code, this.view, this.opcodeAt + 1, this.wordSize);
  }

  private rmRegister(): number {
    return (this.modrm & 7) | ((this.rex & 1) << 3);
  }

  private baseIsStackPointer(): boolean {
    return this.modrm >> 6 !== 3 && (this.modrm & 7) === 4 && this.bytes[this.opcodeAt + 2] === 0x24 && !(this.rex & 3);
  }

  private relativeTarget(): Destination {
    const size = this.end - this.opcodeAt;
    if (size > 6 || this.end > this.bytes.length) return INDIRECT;
    const distance = size < 5 ? this.view.getInt8(this.end - 1) : this.view.getInt32(this.end - 4, true);
    return toAddress(wrap(this.code.address + this.end + distance, this.wordSize));
  }

  /** The number of the general register that a decoder register is, or is part of; -1 for any other. */
  private generalRegister(register: number): number {
    const { AL, AH, SPL, AX, R15 } = this.iced.Register;
    if (register < AL || register > R15) return -1;
    if (register >= AX) return (register - AX) & 15;
    return register >= SPL ? register - AH : (register - AL) & 3;
  }

  private add(kind: OpKind, to?: Destination, args?: Op["args"]): void {
    this.ops.push(op(kind, this.code.address + this.start, this.code.address + this.end, to, args));
  }
}

/** cmp, test and the one-operand multiplies and divides name a register first without writing it. */
function onlyCompares(opcode: number, extension: number): boolean {
  if (opcode >= 0x80 && opcode <= 0x83) return extension === 7;
  if (opcode === 0xf6 || opcode === 0xf7) return extension !== 2 && extension !== 3;
  return (opcode >= 0x38 && opcode <= 0x3d) || opcode === 0x84 || opcode === 0x85;
}
