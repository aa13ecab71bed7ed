import { int32At } from "../../../util/cursor.ts";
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
import { LOWEST_FIXED_ADDRESS, memoryOperand, wrap } from "./calls.ts";
import { Decoder, NO_REGISTER } from "./decoder.ts";
import { Control } from "./opcodes.ts";

const [SP, BP] = [4, 5];
/** rdi, rsi, rdx, rcx, r8 and r9, by their numbers in instructions. */
const ARGUMENT_REGISTERS = [7, 6, 2, 1, 8, 9];
const SCRATCH_REGISTERS = { 4: [0, 1, 2], 8: [0, 1, 2, 6, 7, 8, 9, 10, 11] };
const [NO_TRACK, GS] = [0x3e, 0x65];
const Opcode = {
  AddToRm: 0x01,
  AddFromRm: 0x03,
  Escape: 0x0f,
  InsertInVector: 0x22,
  PushRegister: 0x50,
  PopRegister: 0x58,
  PopBp: 0x5d,
  PushDword: 0x68,
  PushByte: 0x6a,
  MoveToVector: 0x6e,
  MoveToRm: 0x89,
  MoveFromRm: 0x8b,
  Lea: 0x8d,
  MoveImmediate: 0xb8,
  LongVex: 0xc4,
  MoveImmediateToRm: 0xc7,
  Leave: 0xc9,
  Group5: 0xff,
} as const;

export function scan(code: CodeRange, wordSize: 4 | 8): Op[] {
  return new Scanner(code, wordSize).run();
}

/** One pass in address order. */
class Scanner {
  private readonly decoder: Decoder;
  private readonly bytes: Uint8Array;
  private readonly ops: Op[] = [];
  /** Constant addresses last put in each register. */
  private readonly held: (Destination | undefined)[] = new Array(16).fill(undefined);
  /** Constant addresses pushed since the last call, in order. */
  private pushed: (Destination | undefined)[] = [];
  private framePointerOnTop = false;
  private tableRegister = NO_REGISTER;

  constructor(
    private readonly code: CodeRange,
    private readonly wordSize: 4 | 8,
  ) {
    this.decoder = new Decoder(code.bytes, wordSize);
    this.bytes = code.bytes;
  }

  run(): Op[] {
    while (this.ops.length < MAX_OPS && this.decoder.next()) {
      if (this.decoder.control === Control.Next) this.dataInstruction();
      else this.controlInstruction(this.decoder.control);
    }
    return this.ops;
  }

  private controlInstruction(control: number): void {
    if (control === Control.Branch) this.add(OpKind.Branch, this.relativeTarget());
    else if (control === Control.Jump) this.jump(this.relativeTarget());
    else if (control === Control.IndirectJump) this.indirectJump();
    else if (control === Control.Return) this.add(OpKind.Return, INDIRECT, this.held[0] && [this.held[0]]);
    else if (control === Control.Call) this.call(this.relativeTarget());
    else if (control === Control.IndirectCall) {
      // i386's C library enters the kernel through a pointer in the thread's control block.
      if (this.bytes[this.decoder.start] === GS) this.add(OpKind.SystemCall);
      this.call(this.operand());
    } else this.add(control === Control.SystemCall ? OpKind.SystemCall : OpKind.Trap);
  }

  private call(to: Destination): void {
    const args = this.wordSize === 8 ? this.argumentRegisters() : this.pushed.reverse();
    this.add(OpKind.Call, to, args.some(Boolean) ? args : undefined);
    for (const register of SCRATCH_REGISTERS[this.wordSize]) this.held[register] = undefined;
    this.pushed = [];
  }

  private jump(to: Destination): void {
    const offset = (to.target ?? -1) - this.code.address;
    const args = this.wordSize === 8 && (offset < 0 || offset >= this.bytes.length) ? this.argumentRegisters() : [];
    this.add(OpKind.Jump, to, args.some(Boolean) ? args : undefined);
  }

  private argumentRegisters(): (Destination | undefined)[] {
    return ARGUMENT_REGISTERS.map((register) => this.held[register]);
  }

  private indirectJump(): void {
    const { modrm, opcodeAt, start } = this.decoder;
    const throughComputedRegister = modrm >> 6 === 3 && this.rmRegister() === this.tableRegister;
    const throughAbsoluteTable = (modrm & 0xc7) === 4 && (this.bytes[opcodeAt + 2] & 7) === 5;
    if (throughAbsoluteTable) this.add(OpKind.TableJump, throughSlot(int32At(this.bytes, opcodeAt + 3) >>> 0));
    else if (this.bytes[start] === NO_TRACK || throughComputedRegister) this.add(OpKind.TableJump);
    else this.jump(this.operand());
  }

  private dataInstruction(): void {
    const { opcode, modrm, rex, written, alsoWritten } = this.decoder;
    const extension = (modrm >> 3) & 7;
    if (opcode === Opcode.Leave) this.add(OpKind.PopFrame);
    else if ((opcode & 0xf8) === Opcode.PushRegister) {
      const register = (opcode & 7) | ((rex & 1) << 3);
      this.push(this.held[register]);
      this.framePointerOnTop = register === BP;
    } else if (opcode === Opcode.PushDword) this.pushConstant(this.immediate());
    else if (opcode === Opcode.PushByte) this.push(undefined);
    else if (opcode === Opcode.Group5 && extension === 6) this.pushConstant(this.operand());
    else if (!this.popsTemporaryFrame()) {
      const stored = this.constantStored();
      if (stored) this.add(OpKind.StoreAddress, stored);
      if (written !== NO_REGISTER) this.writeRegister(written);
      if (alsoWritten !== NO_REGISTER) this.writeRegister(alsoWritten);
    }
  }

  /** Go leaves the frame record that it makes around duffzero with `mov 0(%rbp),%rbp`, which restores its own. */
  private popsTemporaryFrame(): boolean {
    const { opcode, modrm, rex, opcodeAt } = this.decoder;
    const isLoad = opcode === Opcode.MoveFromRm && modrm === 0x6d && !(rex & 5);
    return isLoad && this.bytes[opcodeAt + 2] === 0;
  }

  private push(value: Destination | undefined): void {
    this.framePointerOnTop = false;
    if (this.wordSize === 4) this.pushed.push(value);
  }

  private pushConstant(value: Destination | undefined): void {
    if (value && value !== INDIRECT) this.add(OpKind.TakeAddress, value);
    this.push(value);
  }

  private constantStored(): Destination | undefined {
    const { opcode, modrm, rex, end } = this.decoder;
    if (modrm >> 6 !== 3)
      return opcode === Opcode.MoveToRm ? this.held[((modrm >> 3) & 7) | ((rex & 4) << 1)] : undefined;
    const isVector = opcode === Opcode.Escape || opcode === Opcode.LongVex;
    const isMove =
      isVector && (this.bytes[end - 2] === Opcode.MoveToVector || this.bytes[end - 3] === Opcode.InsertInVector);
    return isMove ? this.held[this.rmRegister()] : undefined;
  }

  private writeRegister(register: number): void {
    const { opcode } = this.decoder;
    if (register === BP) this.add(this.effectOnFramePointer());
    if (register === SP || register === BP) this.framePointerOnTop = false;
    if (this.addsTableEntry()) this.tableRegister = register;
    else if (register === this.tableRegister || register === SP || (opcode & 0xf8) === Opcode.PopRegister)
      this.tableRegister = NO_REGISTER;
    const value = this.constantWritten();
    this.held[register] = value;
    if (value && opcode !== Opcode.MoveToRm) this.add(OpKind.TakeAddress, value);
  }

  /** A jump table's entry, in a register or at a scaled index, is added to a base shortly before the jump. */
  private addsTableEntry(): boolean {
    const { opcode, modrm, opcodeAt } = this.decoder;
    if (opcode !== Opcode.AddToRm && opcode !== Opcode.AddFromRm) return false;
    return modrm >> 6 === 3 || ((modrm & 7) === 4 && this.bytes[opcodeAt + 2] >> 6 === 2);
  }

  private effectOnFramePointer(): OpKind {
    const { opcode, modrm, rex } = this.decoder;
    const isMove = (opcode === Opcode.MoveToRm && modrm === 0xe5) || (opcode === Opcode.MoveFromRm && modrm === 0xec);
    if (isMove && !(rex & 5) && this.framePointerOnTop) return OpKind.SetFrame;
    if (opcode === Opcode.Lea && this.baseIsStackPointer() && this.followsSave()) return OpKind.SetFrame;
    if (opcode === Opcode.PopBp) return OpKind.PopFrame;
    return opcode === Opcode.MoveFromRm && this.baseIsStackPointer() ? OpKind.LoadFrame : OpKind.ClobberFrame;
  }

  /** Go before 1.21 makes a frame with `mov %rbp,N(%rsp); lea N(%rsp),%rbp`, which differ in the opcode alone. */
  private followsSave(): boolean {
    const { end, start, opcodeAt } = this.decoder;
    const length = end - start;
    for (let at = start; at < end; at++) {
      if (this.bytes[at - length] !== (at === opcodeAt ? Opcode.MoveToRm : this.bytes[at])) return false;
    }
    return true;
  }

  private constantWritten(): Destination | undefined {
    const { opcode, modrm, end, opcodeAt, rex } = this.decoder;
    const length = end - opcodeAt;
    if ((opcode & 0xf8) === Opcode.MoveImmediate) return length === 5 ? this.immediate() : undefined;
    if (opcode === Opcode.MoveImmediateToRm) return length === 6 ? this.immediate() : undefined;
    if (opcode === Opcode.MoveToRm) return this.held[((modrm >> 3) & 7) | ((rex & 4) << 1)];
    if (opcode !== Opcode.MoveFromRm && opcode !== Opcode.Lea) return undefined;
    if (modrm >> 6 === 3) return this.held[this.rmRegister()];
    const { slot } = this.operand();
    if (slot === undefined) return undefined;
    return opcode === Opcode.Lea ? toAddress(slot, false) : throughSlot(slot, false);
  }

  /** No function has a small address. */
  private immediate(): Destination | undefined {
    const { end } = this.decoder;
    const value = end >= 4 ? int32At(this.bytes, end - 4) >>> 0 : 0;
    return value >= 0x10000 && this.code.address >= LOWEST_FIXED_ADDRESS ? toAddress(value, false) : undefined;
  }

  /** The value of the register or memory word that the ModRM byte names. */
  private operand(): Destination {
    const { modrm, opcodeAt } = this.decoder;
    if (modrm >> 6 === 3) return this.held[this.rmRegister()] ?? INDIRECT;
    return memoryOperand(this.code, opcodeAt + 1, this.wordSize);
  }

  private rmRegister(): number {
    const { modrm, rex } = this.decoder;
    return (modrm & 7) | ((rex & 1) << 3);
  }

  private baseIsStackPointer(): boolean {
    const { modrm, opcodeAt, rex } = this.decoder;
    return modrm >> 6 !== 3 && (modrm & 7) === 4 && this.bytes[opcodeAt + 2] === 0x24 && !(rex & 3);
  }

  private relativeTarget(): Destination {
    const { end, opcodeAt } = this.decoder;
    const size = end - opcodeAt;
    if (size > 6) return INDIRECT;
    const distance = size < 5 ? (this.bytes[end - 1] << 24) >> 24 : int32At(this.bytes, end - 4);
    return toAddress(wrap(this.code.address + end + distance, this.wordSize));
  }

  private add(kind: OpKind, to?: Destination, args?: Op["args"]): void {
    const { start, end } = this.decoder;
    this.ops.push(op(kind, this.code.address + start, this.code.address + end, to, args));
  }
}
