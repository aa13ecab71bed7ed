import { type Address, hex } from "../../../util/address.ts";
import { viewOf } from "../../../util/cursor.ts";
import {
  type Arch,
  type CallInstruction,
  type CodeRange,
  type Destination,
  INDIRECT,
  MAX_OPS,
  type NoteReference,
  type Op,
  OpKind,
  op,
  throughSlot,
  toAddress,
} from "../arch.ts";
import { disassemble } from "./assembly.ts";
import * as a64 from "./instructions.ts";
import { stackEffects } from "./stack-effects.ts";

const FIRST_CALLEE_SAVED = 19;
const MOV_X8_RT_SIGRETURN = 0xd2801168 | 0;
/** `mov x29, #0` and `mov x29, xzr`. */
const CLEARS_X29 = [0xd280001d, 0xaa1f03fd];

function* words({ bytes, address }: CodeRange): Generator<[word: number, at: Address]> {
  const view = viewOf(bytes);
  for (let at = 0; at + 4 <= bytes.length; at += 4) yield [view.getInt32(at, true), address + at];
}

function callsEnding({ bytes, address }: CodeRange): CallInstruction[] {
  const start = address + bytes.length - 4;
  if (bytes.length < 4 || start % 4 !== 0) return [];
  const word = viewOf(bytes).getInt32(bytes.length - 4, true);
  if (a64.isBl(word)) return [{ start, ...toAddress(a64.jumpTarget(word, start)) }];
  return a64.isBlr(word) ? [{ start, ...INDIRECT }] : [];
}

function scan(code: CodeRange): Op[] {
  const ops: Op[] = [];
  /** Constant addresses last put in each register. */
  const held: (Destination | undefined)[] = [];
  let previous = 0;
  for (const [word, at] of words(code)) {
    if (ops.length >= MAX_OPS) break;
    const add = (kind: OpKind, to?: Destination, args?: Op["args"]): number => ops.push(op(kind, at, at + 4, to, args));
    const branchTarget = a64.branchTarget(word, at);
    if (a64.isBl(word) || a64.isBlr(word)) {
      add(OpKind.Call, a64.isBl(word) ? toAddress(a64.jumpTarget(word, at)) : held[a64.source(word)], held.slice(0, 8));
      held.fill(undefined, 0, FIRST_CALLEE_SAVED);
    } else if (a64.isB(word)) add(OpKind.Jump, toAddress(a64.jumpTarget(word, at)));
    else if (branchTarget !== undefined) add(OpKind.Branch, toAddress(branchTarget));
    else if (a64.isBr(word)) {
      const isTable = a64.isAddRegister(previous) && a64.destination(previous) === a64.source(word);
      if (isTable) add(OpKind.TableJump);
      else add(OpKind.Jump, held[a64.source(word)]);
    } else if (a64.isRet(word)) add(OpKind.Return, INDIRECT, held.slice(0, 1));
    else if (a64.isSvc(word)) add(OpKind.SystemCall);
    else if (a64.isTrap(word)) add(OpKind.Trap);
    else {
      for (const register of a64.stored(word)) if (held[register]) add(OpKind.StoreAddress, held[register]);
      const value = constantWritten(word, at, held);
      for (const register of a64.written(word)) {
        held[register] = value;
        if (register === a64.FP) add(frameEffect(word));
      }
      if (value && !a64.isAdrp(word)) add(OpKind.TakeAddress, value);
    }
    previous = word;
  }
  return ops;
}

function frameEffect(word: number): OpKind {
  if (a64.source(word) !== a64.SP) return OpKind.ClobberFrame;
  if (a64.isAddImmediate(word)) return OpKind.SetFrame;
  return a64.isLoad(word) ? OpKind.LoadFrame : OpKind.ClobberFrame;
}

function constantWritten(word: number, at: Address, held: (Destination | undefined)[]): Destination | undefined {
  if (a64.isAdrp(word) || a64.isAdr(word)) return toAddress(a64.relativeAddress(word, at), false);
  if (a64.isMove(word)) return held[(word >> 16) & 31];
  const base = held[a64.source(word)]?.target;
  if (base === undefined) return undefined;
  if (a64.isAddImmediate(word)) return toAddress(base + a64.immediate12(word), false);
  return a64.isLoadWord(word) ? throughSlot(base + 8 * a64.immediate12(word), false) : undefined;
}

function listReferences({ bytes, address }: CodeRange, _: Address, note: NoteReference): void {
  const view = viewOf(bytes);
  /** What ADRP last put in each register. */
  const pages: (Address | undefined)[] = [];
  for (let offset = 0; offset + 4 <= bytes.length; offset += 4) {
    const [word, at] = [view.getInt32(offset, true), address + offset];
    const page = pages[a64.source(word)];
    if (a64.isBl(word) || a64.isB(word)) note(at, a64.jumpTarget(word, at), false);
    else if (a64.isAdrp(word)) pages[a64.destination(word)] = a64.relativeAddress(word, at);
    else if (a64.isAdr(word)) note(at, a64.relativeAddress(word, at), true);
    else if (page !== undefined && a64.isAddImmediate(word)) note(at, page + a64.immediate12(word), true);
    else if (page !== undefined && a64.isLoadWord(word)) note(at, page + 8 * a64.immediate12(word), true);
  }
}

function format(code: CodeRange): string {
  const [[word, at]] = words(code);
  if (a64.isBl(word)) return `bl ${hex(a64.jumpTarget(word, at))}`;
  if (a64.isB(word)) return `b ${hex(a64.jumpTarget(word, at))}`;
  if (!a64.isBlr(word)) return `.inst ${hex(word >>> 0)}`;
  const [authenticates, usesKeyB, hasModifier] = [word & 0x800, word & 0x400, word & 0x1000000];
  const suffix = authenticates ? `a${usesKeyB ? "b" : "a"}${hasModifier ? "" : "z"}` : "";
  const target = a64.source(word) === 31 ? "zr" : a64.source(word);
  return `blr${suffix} x${target}${hasModifier ? `, ${NAMES[a64.destination(word)]}` : ""}`;
}

const REGISTERS = Array.from({ length: 32 }, (_, number) => number);
const NAMES = REGISTERS.map((number) => (number === a64.SP ? "sp" : `x${number}`));

export const AARCH64: Arch = {
  name: "aarch64",
  wordSize: 8,
  registerNames: NAMES,
  perfRegisters: REGISTERS,
  perfPc: 32,
  sp: a64.SP,
  fp: a64.FP,
  linkRegister: a64.LINK,
  pushedByCall: 0,
  hasFrameRecordOnTop: false,
  hasFixedWidth: true,
  kernelCodeRange: Infinity,
  signsPointers: true,
  stubSizes: [16, 24],
  gateSaves: undefined,
  exceptionRegisters: { first: 0, second: 1, unrelated: 4 },
  probes: { names: NAMES, result: 0, returnAddress: "%x30", bytesToSkip: () => 0 },
  callsEnding,
  scan,
  stackEffects: (code) => stackEffects(words(code)),
  listReferences,
  shortJumpsTo: (code, target) =>
    [...words(code)].flatMap(([word, at]) => (a64.branchTarget(word, at) === target ? [at] : [])),
  clearsFramePointer: (bytes) => bytes.length >= 4 && CLEARS_X29.includes(viewOf(bytes).getUint32(0, true)),
  format,
  disassemble,
  stubSlot: (code) => scan(code).find(({ kind }) => kind === OpKind.Jump)?.slot,
  isSignalReturn: (bytes) =>
    bytes.length >= 8 &&
    viewOf(bytes).getInt32(0, true) === MOV_X8_RT_SIGRETURN &&
    a64.isSvc(viewOf(bytes).getInt32(4, true)),
  // A siginfo, the head of a ucontext and the fault address come before the registers.
  signalContext: (sp) => ({ base: sp + 128 + 176 + 8, registerSlots: REGISTERS, pcSlot: 32 }),
  // The kernel puts a frame record for the interrupted code above the context.
  confirmsSignalContext: ({ base }, fp, readWord) => readWord(fp) === readWord(base + 8 * a64.FP),
};
