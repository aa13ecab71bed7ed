/** Finds a split unit's sections in a `.dwo` file, or in a `.dwp` package of many. */
import { Cursor } from "../../../util/cursor.ts";
import type { ElfFile } from "../elf.ts";
import { DebugSection, type DebugSections, debugSections, type SectionName } from "./sections.ts";

const COLUMNS_V2: Record<number, SectionName> = { 1: "info", 3: "abbrev", 4: "line", 5: "loc", 6: "str_offsets" };
const COLUMNS_V5: Record<number, SectionName> = { ...COLUMNS_V2, 5: "loclists", 8: "rnglists" };
const INDEX_HEADER_BYTES = 16;

export function isPackage(elf: ElfFile): boolean {
  return elf.section(".debug_cu_index") !== undefined;
}

/** The sets of sections in which the unit with this id could be. */
export function splitSections(elf: ElfFile, id: bigint): DebugSections[] {
  const sections = debugSections(elf, ".dwo");
  const index = elf.section(".debug_cu_index");
  if (index) return packaged(sections, new Cursor(elf.sectionBytes(index)), id);
  // GCC gives each type unit a section of its own, under the same name.
  return elf.sections
    .filter((section) => /^\.z?debug_info\.dwo$/.test(section.name))
    .map((section) => ({ ...sections, info: DebugSection.of(elf, section) }));
}

function packaged(sections: DebugSections, index: Cursor, id: bigint): DebugSections[] {
  const names = index.u32() === 2 ? COLUMNS_V2 : COLUMNS_V5;
  const [columns, units, slots] = [index.u32(), index.u32(), index.u32()];
  const word = (at: number): number => index.view.getUint32(INDEX_HEADER_BYTES + 8 * slots + 4 * at, true);
  const step = Number((id >> 32n) & BigInt(slots - 1)) | 1;
  let slot = Number(id & BigInt(slots - 1));
  for (let tries = 0; tries < slots && word(slot) !== 0; tries++, slot = (slot + step) % slots) {
    if (index.view.getBigUint64(INDEX_HEADER_BYTES + 8 * slot, true) !== id) continue;
    // A row of section numbers, a row of offsets for each unit, then a row of sizes for each. Rows count from 1.
    const cell = (row: number, column: number): number => word(slots + row * columns + column);
    const parts = { ...sections };
    for (let column = 0; column < columns; column++) {
      const name = names[cell(0, column)];
      if (name) parts[name] = sections[name].part(cell(word(slot), column), cell(units + word(slot), column));
    }
    return [parts];
  }
  return [];
}
