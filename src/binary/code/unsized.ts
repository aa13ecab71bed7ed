/** Code under a symbol with no size, as assembly has. The next symbol is only a bound: stripping removes those between. */

import type { Address } from "../../util/address.ts";
import { type Arch, type CodeRange, OpKind } from "../arch/arch.ts";

/** A longer jump forwards is taken for a tail call. */
const LONGEST_INNER_JUMP = 512;
export const LONGEST_STRETCH = 1 << 20;

/** Cuts code into functions, by ending each where nothing in it leads any further. Gives their ends. */
export function functionEnds(arch: Arch, code: CodeRange): Address[] {
  const limit = code.address + code.bytes.length;
  const ends: Address[] = [];
  let furthest = code.address;
  for (const { kind, target = 0, certain, end } of arch.scan(code)) {
    const isInner = kind === OpKind.Branch || (kind === OpKind.Jump && certain && target - end < LONGEST_INNER_JUMP);
    if (isInner && target < limit) furthest = Math.max(furthest, target);
    if (end > furthest && (kind === OpKind.Jump || kind === OpKind.Return || kind === OpKind.Trap)) ends.push(end);
  }
  return [...ends, limit];
}
