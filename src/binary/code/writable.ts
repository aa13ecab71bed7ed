import type { Image } from "../frames.ts";
import type { Routine } from "./routine.ts";

/** Whether a process could have patched the routine, so that the file may not show what ran. */
export function wasWritable({ writable }: Image, routine: Routine | undefined): boolean {
  const offset = writable && routine?.code.elf.offsetOfAddress(routine.start);
  if (!writable || !routine || offset === undefined) return false;
  return writable.some(({ start, end }) => start < offset + routine.end - routine.start && offset < end);
}
