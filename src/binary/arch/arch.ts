import type { Address } from "../../util/address.ts";
import type { Effect } from "./effect.ts";
import type { StackEffect } from "./stack-effects.ts";

/** In one function. Compiled code has that many only in several megabytes. */
export const MAX_OPS = 400_000;

/** What an instruction does to control flow or to the frame pointer. A scan reports no others. */
export const OpKind = {
  Call: 0,
  Jump: 1,
  Branch: 2,
  /** A `switch`, which stays in the function. With a slot, it goes by a table of addresses, which may be of functions. */
  TableJump: 3,
  Return: 4,
  Trap: 5,
  SystemCall: 6,
  /** Points the frame pointer at this function's frame record. */
  SetFrame: 7,
  /** Pops the frame pointer. */
  PopFrame: 8,
  /** Loads it from the stack, which restores it only if it was a frame pointer until then. */
  LoadFrame: 9,
  ClobberFrame: 10,
  /** Computes a constant address, which may be a function's. */
  TakeAddress: 11,
  /** Puts such an address in memory, or in a vector register on its way there. */
  StoreAddress: 12,
} as const;
export type OpKind = (typeof OpKind)[keyof typeof OpKind];

/** Where a call or jump goes. With neither an address nor a slot, it is indirect. */
export interface Destination {
  /** A link-time address. */
  readonly target: Address | undefined;
  /** The address of the memory word that holds the target. */
  readonly slot: Address | undefined;
  /** False when it is what an earlier instruction put in a register, and another path may have put something else. */
  readonly certain: boolean;
}

export interface Op extends Destination {
  readonly kind: OpKind;
  readonly start: Address;
  readonly end: Address;
  /** For a call or a tail call: constant addresses seen going into its arguments, by position. For a return: its result. */
  readonly args: readonly (Destination | undefined)[] | undefined;
}

export interface CallInstruction extends Destination {
  readonly start: Address;
}

/** Machine code at a link-time address. */
export interface CodeRange {
  readonly bytes: Uint8Array;
  readonly address: Address;
  /** The global offset table, from which i386 code measures addresses. */
  readonly gotBase: Address;
}

export interface Instruction {
  address: Address;
  size: number;
  text: string;
}

/** Where a signal handler's saved registers are: `base` plus a word index for each DWARF register. */
export interface SignalContext {
  base: Address;
  registerSlots: readonly number[];
  pcSlot: number;
}

/** What the kernel's probes need to be told, and what they refuse. */
export interface ProbeFacts {
  /** The kernel's names for registers, by DWARF number. */
  readonly names: readonly string[];
  /** The register that holds a function's result. */
  readonly result: number;
  /** Fetches the return address, at a function's first instruction and at its return. */
  readonly returnAddress: string;
  /** 0 if the first instruction takes a probe. Otherwise its length, or NaN if it may not go on to the next. */
  bytesToSkip(code: CodeRange): number;
}

/** `target` may be a slot. `isTaken` is false for a call or a jump. */
export type NoteReference = (place: Address, target: Address, isTaken: boolean) => void;

export interface Arch {
  readonly name: "x86-64" | "i386" | "aarch64";
  readonly wordSize: 4 | 8;
  /** By DWARF number. */
  readonly registerNames: readonly string[];
  /** perf's number for each DWARF register. */
  readonly perfRegisters: readonly number[];
  readonly perfPc: number;
  readonly sp: number;
  readonly fp: number;
  /** The link register, where calls put the return address in one. */
  readonly linkRegister: number | undefined;
  /** The bytes that a call takes from the stack. */
  readonly pushedByCall: number;
  /** The frame record ends the frame, and so gives the caller's stack pointer. Otherwise it can lie anywhere in it. */
  readonly hasFrameRecordOnTop: boolean;
  /** All instructions have one length, and are aligned to it. */
  readonly hasFixedWidth: boolean;
  /** How far from the kernel's own code it may put modules and BPF programs. */
  readonly kernelCodeRange: number;
  /** A return address may carry authentication bits. */
  readonly signsPointers: boolean;
  /** The sizes to try for a PLT stub, in order, before 16 bytes is assumed. */
  readonly stubSizes: readonly number[];
  /** Where system calls go through a function of the vdso: the registers that it pushes, in order. */
  readonly gateSaves: readonly number[] | undefined;
  /** Two registers in which a handler gets its exception, and another that calls need not preserve either. */
  readonly exceptionRegisters: { readonly first: number; readonly second: number; readonly unrelated: number };
  readonly probes: ProbeFacts;

  /** Every way to read the last bytes of `code` as a call. More than one is possible where lengths vary. */
  callsEnding(code: CodeRange): CallInstruction[];
  /** Whether an address is in the middle of an instruction, decoding from the start. Only where lengths vary. */
  isMidInstruction?(code: CodeRange, address: Address): boolean;
  /** Every instruction, with what it does to values. Only x86-64 has this. */
  steps?(code: CodeRange): Effect[];
  /** Stops after `MAX_OPS`. */
  scan(code: CodeRange): Op[];
  stackEffects(code: CodeRange): StackEffect[];
  /** Reports all that looks like a reference, without decoding. `top` is where the binary's code ends. */
  listReferences(code: CodeRange, top: Address, note: NoteReference): void;
  /** What looks like a jump to the target, in the short forms that `listReferences` leaves out. */
  shortJumpsTo(code: CodeRange, target: Address): Address[];
  /** Whether the bytes start with an instruction that sets the frame pointer to zero. */
  clearsFramePointer(bytes: Uint8Array): boolean;
  /** The slot that the PLT stub at the start of `code` jumps through. */
  stubSlot(code: CodeRange): Address | undefined;
  /** Whether the bytes start with the `sigreturn` sequence that signal handlers return to. */
  isSignalReturn(bytes: Uint8Array): boolean;
  /** `sp` is the stack pointer once the handler has returned. */
  signalContext(sp: Address, readWord: (address: Address) => number): SignalContext;
  /** Whether a signal context is surely there, for when the code that the handler returns to is not at hand. */
  confirmsSignalContext(context: SignalContext, fp: Address, readWord: (address: Address) => number): boolean;
  /** The first instruction of `code`, in assembly. */
  format(code: CodeRange): string;
  disassemble(code: CodeRange): Promise<Instruction[]>;
}

export const INDIRECT: Destination = { target: undefined, slot: undefined, certain: true };

export function toAddress(target: Address, certain = true): Destination {
  return { target, slot: undefined, certain };
}

export function throughSlot(slot: Address, certain = true): Destination {
  return { target: undefined, slot, certain };
}

export function op(kind: OpKind, start: Address, end: Address, to = INDIRECT, args?: Op["args"]): Op {
  return { kind, start, end, target: to.target, slot: to.slot, certain: to.certain, args };
}
