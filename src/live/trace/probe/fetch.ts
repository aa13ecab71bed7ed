/** The kernel's notation for what a probe fetches. */
import type { ProbeFacts } from "../../../binary/arch/arch.ts";
import type { ReadableParameter, ValueLocation } from "./model.ts";

export function fetchOf(place: ValueLocation, { names }: ProbeFacts): string {
  if (place.kind === "constant") return `\\${place.value}`;
  const register = `%${names[place.register]}`;
  return place.kind === "register" ? register : `${place.offset < 0 ? "" : "+"}${place.offset}(${register})`;
}

/** The parameter's own bits: `%di:s32`. */
export function integerFetch({ place, type }: ReadableParameter, registers: ProbeFacts): string {
  const letter = type.kind === "signed" ? "s" : type.kind === "unsigned" ? "u" : "x";
  return `${fetchOf(place, registers)}:${letter}${8 * type.size}`;
}

/** The text that a parameter points to, if the kernel can fetch it. */
export function stringFetch(
  { place, type }: ReadableParameter,
  registers: ProbeFacts,
  wordSize: number,
): string | undefined {
  // A 64-bit kernel would read a 32-bit program's pointer from memory as 8 bytes.
  const canFollow = place.kind === "register" || (place.kind === "memory" && wordSize === 8);
  return type.kind === "string" && canFollow ? `+0(${fetchOf(place, registers)}):string` : undefined;
}
