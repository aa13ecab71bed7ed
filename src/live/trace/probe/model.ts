/** What the debug information says about a function, in the terms that probes need. Addresses are link-time. */
import type { Address } from "../../../util/address.ts";
import { isError } from "../kernel/errno.ts";

export interface ValueType {
  /** As in the source: `const char *`. */
  name: string;
  /** `other` is what a probe cannot fetch as one integer: floating point, or a structure. */
  kind: "signed" | "unsigned" | "pointer" | "string" | "other";
  size: number;
  enumerators?: Map<string, bigint>;
  /** As in the kernel's results, the highest values stand for negative error numbers. */
  holdsErrors?: boolean;
}

/** Registers go by their DWARF numbers. */
export type ValueLocation =
  | { kind: "register"; register: number }
  | { kind: "memory"; register: number; offset: number }
  | { kind: "constant"; value: bigint };

export interface Parameter {
  name: string;
  type: ValueType;
  /** Absent where a probe cannot read it. */
  place?: ValueLocation;
}

export type ReadableParameter = Required<Parameter>;

export function isReadable(parameter: Parameter): parameter is ReadableParameter {
  return parameter.place !== undefined;
}

export interface SourceLine {
  file: string;
  line: number;
}

export interface ProbePoint {
  address: Address;
  parameters: Parameter[];
}

export interface Statement extends ProbePoint, SourceLine {
  /** The inlined function that the line belongs to, if it is not the instance's own. */
  inlinedFunction?: string;
}

export type Range = [start: Address, end: Address];

export function inRanges(ranges: Range[], address: Address): boolean {
  return ranges.some(([start, end]) => address >= start && address < end);
}

/** One piece of machine code for a function: a body of its own, or a copy inlined into a caller. */
export interface Instance {
  name: string;
  declared?: SourceLine;
  /** For an inlined copy: the call, and the function whose machine code holds the copy. */
  inlined?: { caller: string; call?: SourceLine; host: string };
  /** A body's symbol, which marks the compiler's clones: `parse.isra.0`. */
  symbol?: string;
  ranges: Range[];
  entry: ProbePoint;
  /** Where unoptimised code has stored its parameters, if that is after the entry. */
  afterPrologue?: ProbePoint;
  /** In address order, and at one address in the order that they run. */
  statements: Statement[];
  /** Absent for `void`. */
  returnType?: ValueType;
  /** The compiler may have changed how it is called, and dropped a result that no caller uses. */
  customCall: boolean;
  language: "c" | "go" | "other";
}

/** GCC splits the rest of a function from its first few tests, and calls or jumps to it. */
export function isPart({ symbol }: Instance): boolean {
  return /\.part\b/.test(symbol ?? "");
}

/** The integer that a type's bits stand for. */
export function valueOfBits(bits: bigint, { kind, size, holdsErrors }: ValueType): bigint {
  const signed = BigInt.asIntN(8 * size, bits);
  return kind === "signed" || (holdsErrors && isError(signed)) ? signed : BigInt.asUintN(8 * size, bits);
}
