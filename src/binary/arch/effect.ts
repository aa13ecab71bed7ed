/** An x86-64 instruction as a step that moves values about: enough to follow a result through a function. */
import type { Address } from "../../util/address.ts";

/** Operands. Registers go by their numbers in instructions, from 0 to 15. */
export const [NOWHERE, MEMORY, IMMEDIATE] = [-1, 16, 17];
export const [AX, DX, SP, BP] = [0, 2, 4, 5];
export const ARGUMENT_REGISTERS = [7, 6, 2, 1, 8, 9];
export const SCRATCH_REGISTERS = [0, 1, 2, 6, 7, 8, 9, 10, 11];
/** The kernel's names for them. */
export const REGISTER_NAMES = "ax cx dx bx sp bp si di r8 r9 r10 r11 r12 r13 r14 r15".split(" ");

/** The first eight are in the order of their opcodes. */
export const ARITHMETIC = ["add", "or", "adc", "sbb", "and", "sub", "xor", "cmp"] as const;

/** `other` writes an unknown value to `to` and `from`, and changes the flags. `lose` does so and keeps the flags. */
export type Action =
  | (typeof ARITHMETIC)[number]
  | ("test" | "neg" | "not" | "shl" | "shr" | "sar")
  | ("move" | "moveSigned" | "moveIf" | "setIf" | "address" | "other" | "lose")
  | ("call" | "jump" | "branch" | "return" | "trap");

export class Effect {
  action: Action = "other";
  to = NOWHERE;
  /** For a call or a jump: where its destination is, or NOWHERE when it has a `target`. */
  from = NOWHERE;
  /** In bytes: of what is written or compared, and of what a move reads. */
  width = 4;
  fromWidth = 4;
  immediate = 0;
  /** The memory operand. The base is NOWHERE for a fixed address. */
  base = NOWHERE;
  offset = 0;
  isIndexed = false;
  /** As in the opcode's low four bits. */
  condition = 0;
  target: Address | undefined = undefined;
  /** A move of zero that is written as an `xor`. */
  setsFlags = false;

  constructor(
    readonly start: Address,
    readonly end: Address,
  ) {}
}

/**
 * A kernel probe emulates a call, and some kernels take every call to be five bytes long. They then accept a probe on
 * one with a prefix, or through a register, and crash when it returns into the middle of an instruction.
 */
export function isSafeToProbe({ action, start, end }: Effect): boolean {
  return action !== "call" || end - start === 5;
}
