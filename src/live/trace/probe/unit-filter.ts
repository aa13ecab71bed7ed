/** Finds the few of a kernel's thousands of compilation units that can hold a function, without parsing any. */

import type { Unit } from "../../../binary/formats/dwarf/unit.ts";
import type { Address } from "../../../util/address.ts";
import { bufferOf } from "../../../util/cursor.ts";
import type { Target } from "./target.ts";

/** Each costs a pass over all the debug information. */
const MAX_OFFSETS = 8;
/** GCC writes a shorter name into the unit itself. */
const SHORTEST_SHARED_NAME = 4;

/** The linker may store a name as the end of a longer one, but then it does not store it alone too. */
function offsetsOf(strings: Buffer, name: string): number[] {
  const alone = strings.indexOf(`\0${name}\0`);
  const offsets: number[] = [];
  for (let at = strings.indexOf(`${name}\0`); at >= 0; at = strings.indexOf(`${name}\0`, at + 1)) offsets.push(at);
  return alone >= 0 && offsets.length > MAX_OFFSETS ? [alone + 1] : offsets;
}

/**
 * In what GCC makes of a kernel, each unit describes all the functions that it has code of, and names them by offsets
 * into `.debug_str`. Undefined for other debug information, where a unit can refer to another's or use an index.
 */
export function unitsThatMayHold(
  { dwarf, elf, isKernel }: Target,
  name: string,
  entries: Address[],
): Unit[] | undefined {
  const comment = elf.section(".comment");
  const isGcc = comment && /^(GCC[^\0]*\0+)+$/.test(bufferOf(elf.sectionBytes(comment)).toString("latin1"));
  if (!isKernel || !isGcc || name.length < SHORTEST_SHARED_NAME || dwarf.supplement()) return undefined;
  const { str, info } = dwarf.sections;
  const offsets = offsetsOf(bufferOf(str.bytes(0, str.size)), name);
  if (offsets.length > MAX_OFFSETS) return undefined;
  const patterns = offsets.map((offset) => Buffer.from(Uint32Array.of(offset).buffer));
  const withEntry = new Set(entries.flatMap((entry) => dwarf.unitsAt(entry)));
  return dwarf.units().filter((unit) => {
    const bytes = bufferOf(info.bytes(unit.offset, unit.size));
    return withEntry.has(unit) || patterns.some((pattern) => bytes.includes(pattern));
  });
}
