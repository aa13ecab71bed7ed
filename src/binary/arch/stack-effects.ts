/** What instructions do to the stack, from which unwind rules are worked out for code that has none. */
import type { Address } from "../../util/address.ts";

/** `sp` and `fp` are the stack and frame pointers, and `n` is the effect's amount. */
export const Effect = {
  /** sp -= n */
  Grow: 0,
  /** sp = fp + n */
  StackFromFrame: 1,
  LoseStack: 2,
  /** [sp + n] = fp */
  SaveFrame: 3,
  /** fp = sp + n */
  SetFrame: 4,
  /** fp = [sp + n] */
  LoadFrame: 5,
  LoseFrame: 6,
  /** [sp + n] = the link register */
  SaveReturn: 7,
  /** The link register = [sp + n] */
  LoadReturn: 8,
} as const;
export type Effect = (typeof Effect)[keyof typeof Effect];

/** An instruction may have several, in order. */
export interface StackEffect {
  readonly effect: Effect;
  readonly amount: number;
  /** Where the instruction ends. */
  readonly end: Address;
}
