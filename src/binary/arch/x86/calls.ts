/** x86 calls and jumps by their byte patterns, for the many places where no decoder is needed. */

import type { Address } from "../../../util/address.ts";
import { int32At } from "../../../util/cursor.ts";
import {
  type CallInstruction,
  type CodeRange,
  type Destination,
  INDIRECT,
  type NoteReference,
  throughSlot,
} from "../arch.ts";

const [CALL_RELATIVE, JUMP_RELATIVE, GROUP_5] = [0xe8, 0xe9, 0xff];
const [MOVE, LEA, SHORT_JUMP] = [0x8b, 0x8d, 0xeb];
/** The high half of an opcode. */
const [SHORT_BRANCH, LONG_BRANCH] = [7, 8];
const [CALL_EXTENSION, JUMP_EXTENSION] = [2, 4];
const PAGE_BYTES = 4096;
const MODRM_DISPLACEMENT_ONLY = 0x05;
const MODRM_EBX_PLUS_DISPLACEMENT = 0x83;

export function wrap(address: Address, wordSize: number): Address {
  return wordSize === 4 ? address >>> 0 : address;
}

/** The bytes that a ModRM byte and what follows it take up. */
export function operandLength(modrm: number, sib: number): number {
  const [mode, rm] = [modrm >> 6, modrm & 7];
  if (mode === 3) return 1;
  const hasSib = rm === 4;
  const noBase = mode === 0 && (hasSib ? sib & 7 : rm) === 5;
  return 1 + Number(hasSib) + (mode === 1 ? 1 : mode === 2 || noBase ? 4 : 0);
}

/** The slot named by a memory operand whose ModRM byte is at `at`, and whose displacement ends the instruction. */
export function memoryOperand(code: CodeRange, at: number, wordSize: number): Destination {
  const form = code.bytes[at] & 0xc7;
  if (at + 5 > code.bytes.length) return INDIRECT;
  const displacement = int32At(code.bytes, at + 1);
  if (form === MODRM_DISPLACEMENT_ONLY) {
    if (wordSize === 8) return throughSlot(code.address + at + 5 + displacement);
    // So small a number is an offset in the thread's own block, as in `call *%gs:0x10`.
    return Math.abs(displacement) < PAGE_BYTES ? INDIRECT : throughSlot(displacement >>> 0);
  }
  // Any register may hold the GOT's address, and nothing here proves that this one does.
  const mayUseGot = wordSize === 4 && form >> 6 === 2 && (form & 7) !== 4;
  return mayUseGot ? throughSlot((code.gotBase + displacement) >>> 0, false) : INDIRECT;
}

export function callsEnding(code: CodeRange, wordSize: number): CallInstruction[] {
  const { bytes, address } = code;
  const end = bytes.length;
  const calls: CallInstruction[] = [];
  if (end >= 5 && bytes[end - 5] === CALL_RELATIVE) {
    const target = wrap(address + end + int32At(bytes, end - 4), wordSize);
    calls.push({ start: address + end - 5, target, slot: undefined, certain: true });
  }
  for (let at = end - 2; at >= Math.max(0, end - 7); at--) {
    const isCall = bytes[at] === GROUP_5 && ((bytes[at + 1] >> 3) & 7) === CALL_EXTENSION;
    if (isCall && at + 1 + operandLength(bytes[at + 1], bytes[at + 2]) === end) {
      const { target, slot, certain } = memoryOperand(code, at + 1, wordSize);
      calls.push({ start: address + at, target, slot, certain });
    }
  }
  return calls;
}

/** Only code linked at a fixed address has function addresses as immediates. */
export const LOWEST_FIXED_ADDRESS = 0x200000;

const Lead = { Relative: 1, Escape: 2, Operand: 3 } as const;
const LEADS = new Uint8Array(256);
LEADS[CALL_RELATIVE] = LEADS[JUMP_RELATIVE] = Lead.Relative;
LEADS[0x0f] = Lead.Escape;
LEADS[GROUP_5] = LEADS[MOVE] = LEADS[LEA] = Lead.Operand;

export function listReferences(code: CodeRange, top: Address, note: NoteReference, wordSize: number): void {
  const { bytes, address } = code;
  for (let at = 0, end = bytes.length - 4; at < end; at++) {
    const lead = LEADS[bytes[at]];
    if (lead === 0) continue;
    const next = bytes[at + 1];
    if (lead === Lead.Relative) note(address + at, address + at + 5 + int32At(bytes, at + 1), false);
    else if (lead === Lead.Escape) {
      if (next >> 4 === LONG_BRANCH) note(address + at, address + at + 6 + int32At(bytes, at + 2), false);
    } else if ((next & 0xc7) === MODRM_DISPLACEMENT_ONLY || (wordSize === 4 && next >> 6 === 2)) {
      const { slot } = memoryOperand(code, at + 1, wordSize);
      if (slot !== undefined) note(address + at, slot, bytes[at] !== GROUP_5 || ((next >> 3) & 7) > JUMP_EXTENSION);
    }
  }
  for (let at = 0, value = 0; address >= LOWEST_FIXED_ADDRESS && at < bytes.length; at++) {
    value = (value >>> 8) | (bytes[at] << 24);
    if (value >= LOWEST_FIXED_ADDRESS && value < top) note(address + at, value, true);
  }
}

export function shortJumpsTo({ bytes, address }: CodeRange, target: Address): Address[] {
  const found: Address[] = [];
  for (let at = 0; at + 1 < bytes.length; at++) {
    const isJump = bytes[at] === SHORT_JUMP || bytes[at] >> 4 === SHORT_BRANCH;
    if (isJump && address + at + 2 + ((bytes[at + 1] << 24) >> 24) === target) found.push(address + at);
  }
  return found;
}

export function stubSlot(code: CodeRange, wordSize: number): Address | undefined {
  const { bytes } = code;
  const hasEndBranch = bytes[0] === 0xf3 && bytes[1] === 0x0f && bytes[2] === 0x1e;
  let at = hasEndBranch ? 4 : 0;
  const loadsIndexIntoR11 = bytes[at] === 0x41 && bytes[at + 1] === 0xbb; // mold's stubs do.
  if (loadsIndexIntoR11) at += 6;
  const hasBoundsPrefix = bytes[at] === 0xf2;
  if (hasBoundsPrefix) at++;
  if (bytes[at] !== GROUP_5 || ((bytes[at + 1] >> 3) & 7) !== JUMP_EXTENSION) return undefined;
  const { slot, certain } = memoryOperand(code, at + 1, wordSize);
  return certain || (bytes[at + 1] & 0xc7) === MODRM_EBX_PLUS_DISPLACEMENT ? slot : undefined;
}
