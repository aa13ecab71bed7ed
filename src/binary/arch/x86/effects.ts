import { int32At } from "../../../util/cursor.ts";
import type { CodeRange } from "../arch.ts";
import { type Action, ARITHMETIC, AX, DX, Effect, IMMEDIATE, MEMORY, NOWHERE } from "../effect.ts";
import { Decoder } from "./decoder.ts";
import { Control } from "./opcodes.ts";

const SHIFTS: Record<number, Action> = { 4: "shl", 5: "shr", 7: "sar" };

export function stepsOf({ bytes, address }: CodeRange): Effect[] {
  const decoder = new Decoder(bytes, 8);
  const reader = new StepReader(decoder, bytes);
  const steps: Effect[] = [];
  while (decoder.next()) steps.push(reader.read(new Effect(address + decoder.start, address + decoder.end)));
  return steps;
}

class StepReader {
  constructor(
    private readonly decoder: Decoder,
    private readonly bytes: Uint8Array,
  ) {}

  read(step: Effect): Effect {
    const { control, opcode, opcodeAt, start, rex, written, alsoWritten } = this.decoder;
    if (control !== Control.Next) return this.control(step, control);
    step.width = rex & 8 ? 8 : start < opcodeAt && this.bytes[start] === 0x66 ? 2 : 4;
    step.to = written;
    step.from = alsoWritten;
    if (opcode === 0x0f) this.escaped(step, this.bytes[opcodeAt + 1]);
    else this.plain(step, opcode);
    return step;
  }

  private control(step: Effect, control: number): Effect {
    const { opcode, opcodeAt, end } = this.decoder;
    const isIndirect = control === Control.IndirectCall || control === Control.IndirectJump;
    if (control === Control.Call || control === Control.IndirectCall) step.action = "call";
    else if (control === Control.Jump || control === Control.IndirectJump) step.action = "jump";
    else if (control === Control.Branch) step.action = "branch";
    else return this.as(step, control === Control.Return ? "return" : "trap", NOWHERE, NOWHERE);
    if (isIndirect) step.from = this.operand(step, 1);
    else step.target = step.end + this.trailing(end - opcodeAt < 5 ? 1 : 4);
    step.condition = (opcode === 0x0f ? this.bytes[opcodeAt + 1] : opcode) & 15;
    return step;
  }

  private plain(step: Effect, opcode: number): void {
    const { modrm, written, end, opcodeAt } = this.decoder;
    const member = (modrm >> 3) & 7;
    const full = step.width;
    const sized = (): void => {
      if ((opcode & 1) === 0) step.width = 1;
    };
    if (opcode < 0x40 && (opcode & 7) < 6) {
      sized();
      if (opcode & 4) this.withImmediate(step, ARITHMETIC[opcode >> 3], AX, step.width);
      else this.betweenOperands(step, ARITHMETIC[opcode >> 3], opcode);
      if (step.to === step.from && (step.action === "xor" || step.action === "sub")) this.zero(step);
    } else if (opcode >= 0x80 && opcode <= 0x83) {
      sized();
      this.withImmediate(step, ARITHMETIC[member], this.operand(step, 1), opcode === 0x81 ? full : 1);
    } else if ((opcode >= 0x88 && opcode <= 0x8b) || opcode === 0x84 || opcode === 0x85) {
      sized();
      this.betweenOperands(step, opcode < 0x88 ? "test" : "move", opcode);
    } else if (opcode === 0xa8 || opcode === 0xa9) {
      sized();
      this.withImmediate(step, "test", AX, step.width);
    } else if (opcode === 0xc6 || opcode === 0xc7) {
      sized();
      this.withImmediate(step, "move", this.operand(step, 1), step.width);
    } else if ((opcode & 0xf8) === 0xb8 && end - opcodeAt === 5) this.withImmediate(step, "move", written, 4);
    else if (opcode === 0x63) this.as(step, "moveSigned", this.register(), this.operand(step, 1), 4);
    else if (opcode === 0x98) this.as(step, "moveSigned", AX, AX, full / 2);
    else if (opcode === 0x8d) this.as(step, "address", this.register(), this.operand(step, 1));
    else if (opcode === 0x87 && modrm >> 6 !== 3) this.as(step, "move", this.register(), this.operand(step, 1));
    else if (opcode === 0xc1 && member in SHIFTS) this.withImmediate(step, SHIFTS[member], this.operand(step, 1), 1);
    else if (opcode === 0xf6 || opcode === 0xf7) {
      sized();
      if (member === 0) this.withImmediate(step, "test", this.operand(step, 1), step.width);
      else if (member < 4) this.as(step, member === 2 ? "not" : "neg", this.operand(step, 1), NOWHERE);
      else this.as(step, "other", AX, DX);
    } else if (opcode === 0x90 || (opcode & 0xf0) === 0x50 || (opcode & 0xf0) === 0xb0) step.action = "lose";
  }

  private escaped(step: Effect, opcode: number): void {
    step.condition = opcode & 15;
    if (opcode >> 4 === 4) this.as(step, "moveIf", this.register(), this.operand(step, 2));
    else if (opcode >> 4 === 9) {
      step.width = 1;
      this.as(step, "setIf", this.operand(step, 2), NOWHERE);
    } else if ((opcode & 0xf6) === 0xb6) {
      const action = opcode & 8 ? "moveSigned" : "move";
      this.as(step, action, this.register(), this.operand(step, 2), 1 + (opcode & 1));
    } else if ((opcode & 0xfe) === 0xb0) step.from = AX;
    else if (opcode === 0x1e || opcode === 0x1f) step.action = "lose";
  }

  /** Without REX, byte registers 4 to 7 are the second bytes of others, which no step follows. */
  private as(step: Effect, action: Action, to: number, from: number, fromWidth = step.width): Effect {
    const isHighByte = (operand: number, width: number): boolean =>
      width === 1 && this.decoder.rex === 0 && operand >= 4 && operand < 8;
    if (isHighByte(to, step.width) || isHighByte(from, fromWidth)) return step;
    step.action = action;
    step.to = to;
    step.from = from;
    step.fromWidth = fromWidth;
    return step;
  }

  private zero(step: Effect): void {
    step.action = "move";
    step.from = IMMEDIATE;
    step.setsFlags = true;
  }

  private betweenOperands(step: Effect, action: Action, opcode: number): void {
    const [operand, register] = [this.operand(step, 1), this.register()];
    if (opcode & 2) this.as(step, action, register, operand);
    else this.as(step, action, operand, register);
  }

  private withImmediate(step: Effect, action: Action, to: number, width: number): void {
    step.immediate = this.trailing(Math.min(width, 4));
    this.as(step, action, to, IMMEDIATE);
  }

  /** The signed number that ends the instruction. */
  private trailing(length: number): number {
    const unused = 32 - 8 * length;
    return (int32At(this.bytes, this.decoder.end - length) << unused) >> unused;
  }

  private register(): number {
    return ((this.decoder.modrm >> 3) & 7) | ((this.decoder.rex & 4) << 1);
  }

  /** What the ModRM byte names. It follows an opcode of this length. */
  private operand(step: Effect, opcodeLength: number): number {
    const { modrm, rex, opcodeAt } = this.decoder;
    const mode = modrm >> 6;
    if (mode === 3) return (modrm & 7) | ((rex & 1) << 3);
    let at = opcodeAt + opcodeLength + 1;
    let base = modrm & 7;
    if (base === 4) {
      const scaled = this.bytes[at++];
      base = scaled & 7;
      step.isIndexed = ((scaled >> 3) & 7) !== 4 || (rex & 2) !== 0;
    }
    const isFixed = mode === 0 && base === 5;
    step.base = isFixed ? NOWHERE : base | ((rex & 1) << 3);
    step.offset = mode === 1 ? (this.bytes[at] << 24) >> 24 : mode === 2 || isFixed ? int32At(this.bytes, at) : 0;
    return MEMORY;
  }
}
