/** The kernel's notation for what a probe fetches. */
import type { Arch } from "../../arch/arch.ts";
import type { Place, ReadableParameter } from "./model.ts";

export interface Registers {
  /** The kernel's names, by DWARF number. */
  names: string[];
  stackPointer: number;
  result: number;
  /** The bytes that a call pushes. */
  pushed: number;
  /** Fetches the return address, at a function's first instruction and at its return. */
  returnAddress: string;
}

const numbered = (prefix: string, from: number, to: number): string[] =>
  Array.from({ length: to - from + 1 }, (_, index) => `${prefix}${from + index}`);

export const REGISTERS: Record<Arch["name"], Registers> = {
  "x86-64": {
    names: [..."ax dx cx bx si di bp sp".split(" "), ...numbered("r", 8, 15)],
    stackPointer: 7,
    result: 0,
    pushed: 8,
    returnAddress: "+0(%sp)",
  },
  i386: {
    names: "ax cx dx bx sp bp si di".split(" "),
    stackPointer: 4,
    result: 0,
    pushed: 4,
    returnAddress: "+0(%sp)",
  },
  aarch64: { names: [...numbered("x", 0, 30), "sp"], stackPointer: 31, result: 0, pushed: 0, returnAddress: "%x30" },
};

export function fetchOf(place: Place, { names }: Registers): string {
  if (place.kind === "constant") return `\\${place.value}`;
  const register = `%${names[place.register]}`;
  return place.kind === "register" ? register : `${place.offset < 0 ? "" : "+"}${place.offset}(${register})`;
}

/** The parameter's own bits: `%di:s32`. */
export function integerFetch({ place, type }: ReadableParameter, registers: Registers): string {
  const letter = type.kind === "signed" ? "s" : type.kind === "unsigned" ? "u" : "x";
  return `${fetchOf(place, registers)}:${letter}${8 * type.size}`;
}

/** The text that a parameter points to, if the kernel can fetch it. */
export function stringFetch(
  { place, type }: ReadableParameter,
  registers: Registers,
  wordSize: number,
): string | undefined {
  // A 64-bit kernel would read a 32-bit program's pointer from memory as 8 bytes.
  const canFollow = place.kind === "register" || (place.kind === "memory" && wordSize === 8);
  return type.kind === "string" && canFollow ? `+0(${fetchOf(place, registers)}):string` : undefined;
}
