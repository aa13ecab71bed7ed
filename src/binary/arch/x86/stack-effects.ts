import { int32At } from "../../../util/cursor.ts";
import { type CodeRange, MAX_OPS } from "../arch.ts";
import { Effect, type StackEffect } from "../stack-effects.ts";
import { Decoder } from "./decoder.ts";
import { Control } from "./opcodes.ts";

type Change = [effect: Effect, amount?: number];

const [SP, BP] = [4, 5];
const [ADD, SUBTRACT, PUSH] = [0, 5, 6];
const [MOVE_TO_RM, MOVE_FROM_RM, LEA, ENTER, LEAVE] = [0x89, 0x8b, 0x8d, 0xc8, 0xc9];
/** Those that push an immediate or the flags, and those that pop to memory or the flags. */
const [OTHER_PUSHES, OTHER_POPS] = [
  [0x68, 0x6a, 0x9c],
  [0x8f, 0x9d],
];

export function stackEffects({ bytes, address }: CodeRange, wordSize: 4 | 8): StackEffect[] {
  const decoder = new Decoder(bytes, wordSize);
  const effects: StackEffect[] = [];
  while (effects.length < MAX_OPS && decoder.next()) {
    if (decoder.control !== Control.Next) continue;
    for (const [effect, amount = 0] of changesOf(decoder, bytes, wordSize)) {
      effects.push({ effect, amount, end: address + decoder.end });
    }
  }
  return effects;
}

function changesOf(decoder: Decoder, bytes: Uint8Array, word: number): Change[] {
  const { opcode, modrm, rex, written, alsoWritten } = decoder;
  const pop: Change = [Effect.Grow, -word];
  if ((opcode & 0xf8) === 0x50) {
    return opcode === 0x50 + BP && !(rex & 1) ? [[Effect.Grow, word], [Effect.SaveFrame]] : [[Effect.Grow, word]];
  }
  if ((opcode & 0xf8) === 0x58)
    return written === BP ? [[Effect.LoadFrame], pop] : [written === SP ? [Effect.LoseStack] : pop];
  if (OTHER_PUSHES.includes(opcode) || (opcode === 0xff && ((modrm >> 3) & 7) === PUSH)) return [[Effect.Grow, word]];
  if (OTHER_POPS.includes(opcode)) return [pop];
  if (opcode === LEAVE) return [[Effect.StackFromFrame], [Effect.LoadFrame], pop];
  if (opcode === ENTER) return [[Effect.LoseStack], [Effect.LoseFrame]];
  const isFullWidth = word === 4 || (rex & 8) !== 0;
  if (written === SP || alsoWritten === SP) return [(isFullWidth && stackChange(decoder, bytes)) || [Effect.LoseStack]];
  if (written === BP || alsoWritten === BP) return [(isFullWidth && frameChange(decoder, bytes)) || [Effect.LoseFrame]];
  const slot = opcode === MOVE_TO_RM && registerField(decoder) === BP ? memoryOperand(decoder, bytes) : undefined;
  return isFullWidth && slot?.base === SP ? [[Effect.SaveFrame, slot.offset]] : [];
}

function stackChange(decoder: Decoder, bytes: Uint8Array): Change | undefined {
  const { opcode, modrm, end } = decoder;
  if (opcode === 0x81 || opcode === 0x83) {
    const amount = opcode === 0x83 ? (bytes[end - 1] << 24) >> 24 : int32At(bytes, end - 4);
    const operation = (modrm >> 3) & 7;
    return operation === SUBTRACT ? [Effect.Grow, amount] : operation === ADD ? [Effect.Grow, -amount] : undefined;
  }
  const source = addressWritten(decoder, bytes);
  if (source?.base === SP) return [Effect.Grow, -source.offset];
  return source?.base === BP ? [Effect.StackFromFrame, source.offset] : undefined;
}

function frameChange(decoder: Decoder, bytes: Uint8Array): Change | undefined {
  const source = addressWritten(decoder, bytes);
  if (source) return source.base === SP ? [Effect.SetFrame, source.offset] : undefined;
  const slot = decoder.opcode === MOVE_FROM_RM ? memoryOperand(decoder, bytes) : undefined;
  return slot?.base === SP ? [Effect.LoadFrame, slot.offset] : undefined;
}

interface Based {
  base: number;
  offset: number;
}

/** What a `lea`, or a move between registers, puts in its destination. */
function addressWritten(decoder: Decoder, bytes: Uint8Array): Based | undefined {
  const { opcode, modrm, rex } = decoder;
  if (opcode === LEA) return memoryOperand(decoder, bytes);
  if (modrm >> 6 !== 3) return undefined;
  if (opcode === MOVE_TO_RM) return { base: registerField(decoder), offset: 0 };
  return opcode === MOVE_FROM_RM ? { base: (modrm & 7) | ((rex & 1) << 3), offset: 0 } : undefined;
}

function registerField({ modrm, rex }: Decoder): number {
  return ((modrm >> 3) & 7) | ((rex & 4) << 1);
}

/** Undefined unless it is one register plus a constant. */
function memoryOperand({ modrm, rex, opcodeAt }: Decoder, bytes: Uint8Array): Based | undefined {
  const mode = modrm >> 6;
  const hasSib = (modrm & 7) === SP;
  const sib = bytes[opcodeAt + 2];
  const base = (hasSib ? sib : modrm) & 7;
  const isIndexed = hasSib && (((sib >> 3) & 7) !== SP || (rex & 2) !== 0);
  if (mode === 3 || isIndexed || (mode === 0 && base === BP)) return undefined;
  const at = opcodeAt + (hasSib ? 3 : 2);
  const offset = mode === 0 ? 0 : mode === 1 ? (bytes[at] << 24) >> 24 : int32At(bytes, at);
  return { base: base | ((rex & 1) << 3), offset };
}
