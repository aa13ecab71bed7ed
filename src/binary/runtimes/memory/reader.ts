/**
 * Reading a runtime's frames from its memory takes two steps, on two threads:
 *
 *     sample ── MemoryReader ── reading ── FramePlacer ── frames, among the native ones
 *               at once, while             later, as the stack
 *               the memory holds           copy is unwound
 *
 * A reading is plain data. It holds names, lines and addresses, and none of the program's values.
 */
import type { Address } from "../../../util/address.ts";
import type { Memory } from "./memory.ts";

/** The runtime's own binary, as a file or as a process has loaded it. */
export interface RuntimeBinary {
  memory: Memory;
  /** An exported symbol. */
  symbol(name: string): { address: Address; size: number } | undefined;
  /** Any symbol, which takes longer. */
  anySymbol: RuntimeBinary["symbol"];
}

/** Where a process has code. */
export interface CodeMap {
  isCode(address: Address): boolean;
  /** If the address is in executable memory that has no file, where that starts. */
  startOfGenerated(address: Address): Address | undefined;
}

/** A script that names a source map. The digest is that of its text. */
export interface MappedScript {
  file: string;
  url: string;
  digest: string;
}

/** Lines and columns count from 1. */
export interface SourceMaps {
  add(script: MappedScript): void;
  originalOf(file: string, line: number, column: number): { file: string; line: number; column: number } | undefined;
}

/** x86-64 registers by their DWARF numbers. */
export const Register = { Rax: 0, Rdi: 5, Fp: 6, Sp: 7, R9: 9, R12: 12, R13: 13 } as const;

/** A frame's registers, and the sample's stack copy. What they do not hold is NaN. */
export interface MachineState {
  /** Whether the thread has been off the CPU from the sample until now, so that its frames are as they were. */
  isStill?(): boolean;
  pc: Address;
  registers: Float64Array;
  stack: { start: Address; end: Address; readWord(address: Address): number };
}

export interface MemoryReader<Reading> {
  /** Undefined if the sample has none of the runtime's frames. */
  read(sample: MachineState, tid: number): Reading | undefined;
}

/** A line of a function of the program. */
export interface SourceLine {
  name: string;
  file?: string;
  line?: number;
  column?: number;
  /** Where the function starts in its file, which tells namesakes apart. */
  definedAt?: { line: number; column?: number };
  /** The npm, Python or Java package. */
  package?: string;
}

/** What one frame was doing. Placers give the same object for the same thing. */
export interface ReadFrame {
  /**
   * - `function`: one of the program's.
   * - `likely`: one of several that it may have been, each of which is given as often as it was the one.
   * - `stub`: the runtime's own generated code.
   * - `gap`: stands for functions of the program that could not be told.
   */
  kind: "function" | "likely" | "stub" | "gap";
  /** Innermost first: all but the last are inlined. */
  lines: SourceLine[];
}

export interface Caller {
  pc: Address;
  sp: Address;
  fp: Address;
}

/** A call of a native interpreter, on the stack from `registers[Register.Sp]` to `end`. */
export interface InterpreterCall extends MachineState {
  end: Address;
}

/** Whose sample a reading is for, when that was taken, and when the memory was read. */
export interface Occasion {
  tid: number;
  sampledNs: number;
  readNs: number;
}

/** Each runtime has the methods that suit the way in which it keeps its frames. */
export interface FramePlacer<Reading> {
  /** Called for each reading of a process, in the order in which they were made. */
  receive(reading: Reading): void;
  /** The frames that follow are those of this reading's sample. */
  begin(reading: Reading, occasion: Occasion): void;
  /** For code that the runtime made, which has no unwind tables. */
  generated?(state: MachineState, isLeaf: boolean): { frame: ReadFrame; caller?: Caller } | undefined;
  /** The sampled frame's caller, should it turn out to have no unwind rule. */
  readonly framelessCaller?: Caller;
  /** For one of `Runtime.guests`: the function in whose frame it runs. */
  hostOf?(state: MachineState, isLeaf: boolean): { frame: ReadFrame; caller: Caller } | undefined;
  /** The function that a native frame belongs to, by its caller's stack pointer. */
  ownerOf?(end: Address): ReadFrame | undefined;
  /** The functions that each call of `Runtime.interpreter` runs. Both lists have the innermost first. */
  interpreted?(calls: readonly InterpreterCall[]): ReadFrame[][];
}

export interface MemoryReading<Reading = unknown> {
  /** Exported by the binary that holds the runtime, and not by one that merely starts it. */
  symbol: string;
  /** Why this build cannot be read, if that is so. It needs only the binary's file. */
  objection(binary: RuntimeBinary): string | undefined;
  /** Throws what `isDamage` recognises while the runtime is still starting. */
  open(binary: RuntimeBinary, code: CodeMap): MemoryReader<Reading>;
  newPlacer(sourceMaps: SourceMaps): FramePlacer<Reading>;
  /** How long after a sample its frames can still be read. */
  patienceMs: number;
  /** Even that is too long for some of them, so it is worth waking up for each sample. */
  isUrgent?: boolean;
  /** Its placer learns from later readings too, so samples should wait this long to be unwound. */
  hindsightMs?: number;
  /** Matches the command line or environment of a process that names its frames itself, which would then be there twice. */
  namesItself?: RegExp;
  /** The kind of code that only the runtime's flags can name. */
  leavesOut?: string;
  /** What can be done about its gaps, if a longer recording is not the cure. */
  gapAdvice?: string;
  /** The file that a program with this binary will load the runtime from. */
  loadedBy?(path: string): string | undefined;
}
