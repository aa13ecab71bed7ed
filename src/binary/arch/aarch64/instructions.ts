/** aarch64 instructions by bit mask. */
import type { Address } from "../../../util/address.ts";

export const [FP, LINK, SP] = [29, 30, 31];

export const matches = (word: number, mask: number, pattern: number): boolean => (word & mask) === (pattern | 0);
export const signedField = (word: number, low: number, bits: number): number =>
  (word << (32 - low - bits)) >> (32 - bits);

export const destination = (word: number): number => word & 31;
export const source = (word: number): number => (word >> 5) & 31;

export const isBl = (word: number): boolean => matches(word, 0xfc000000, 0x94000000);
export const isB = (word: number): boolean => matches(word, 0xfc000000, 0x14000000);
// These masks leave out the bits that tell the plain forms from those that authenticate: BLRAA, BLRABZ and so on.
export const isBlr = (word: number): boolean => matches(word, 0xfefff000, 0xd63f0000);
export const isBr = (word: number): boolean => matches(word, 0xfefff000, 0xd61f0000);
export const isRet = (word: number): boolean => matches(word, 0xfffff000, 0xd65f0000);
export const isSvc = (word: number): boolean => matches(word, 0xffe0001f, 0xd4000001);
export const isTrap = (word: number): boolean => matches(word, 0xffe0001f, 0xd4200000) || word >>> 16 === 0;
export const isAdrp = (word: number): boolean => matches(word, 0x9f000000, 0x90000000);
export const isAdr = (word: number): boolean => matches(word, 0x9f000000, 0x10000000);
export const isAddImmediate = (word: number): boolean => matches(word, 0xffc00000, 0x91000000);
export const isAddRegister = (word: number): boolean => matches(word, 0xff000000, 0x8b000000);
export const isLoadWord = (word: number): boolean => matches(word, 0xffc00000, 0xf9400000);
export const isMove = (word: number): boolean => matches(word, 0xffe0ffe0, 0xaa0003e0);

export const immediate12 = (word: number): number => (word >> 10) & 0xfff;
export const jumpTarget = (word: number, at: Address): Address => at + 4 * signedField(word, 0, 26);

export function branchTarget(word: number, at: Address): Address | undefined {
  const isConditionOrCompare = matches(word, 0xff000000, 0x54000000) || matches(word, 0x7e000000, 0x34000000);
  if (isConditionOrCompare) return at + 4 * signedField(word, 5, 19);
  return matches(word, 0x7e000000, 0x36000000) ? at + 4 * signedField(word, 5, 14) : undefined;
}

/** What ADR or ADRP computes. */
export function relativeAddress(word: number, at: Address): Address {
  const distance = 4 * signedField(word, 5, 19) + ((word >> 29) & 3);
  return isAdrp(word) ? (Math.floor(at / 4096) + distance) * 4096 : at + distance;
}

export function isLoad(word: number): boolean {
  if (!matches(word, 0x0e000000, 0x08000000)) return false;
  const isSingle = matches(word, 0x30000000, 0x30000000);
  const isLiteral = matches(word, 0x3b000000, 0x18000000);
  return isLiteral || (word & (isSingle ? 0x00c00000 : 0x00400000)) !== 0;
}

/** The general registers that an instruction puts in memory. */
export function stored(word: number): number[] {
  if (!matches(word, 0x0e000000, 0x08000000) || isLoad(word)) return [];
  return matches(word, 0x38000000, 0x28000000) ? [destination(word), (word >> 10) & 31] : [destination(word)];
}

/** The general registers that an instruction writes, other than a base register that it updates. */
export function written(word: number): number[] {
  if (isLoad(word)) {
    const isPair = matches(word, 0x38000000, 0x28000000);
    return isPair ? [destination(word), (word >> 10) & 31] : [destination(word)];
  }
  const isDataProcessing = matches(word, 0x1c000000, 0x10000000) || matches(word, 0x0e000000, 0x0a000000);
  return isDataProcessing || readsOtherRegisterFile(word) ? [destination(word)] : [];
}

/** MRS, UMOV and SMOV, and the forms of FMOV and FCVT that give an integer. */
function readsOtherRegisterFile(word: number): boolean {
  if (matches(word, 0xfff00000, 0xd5300000) || matches(word, 0xbfe0ec00, 0x0e002c00)) return true;
  return matches(word, 0x7f20fc00, 0x1e200000) && ![2, 3, 7].includes((word >> 16) & 7);
}
