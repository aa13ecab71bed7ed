import { viewOf } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import type { ElfFile } from "./elf.ts";
import type { ElfSymbol, SymbolTable } from "./symbols.ts";

/** The dynamic symbols defined under a name, found as the dynamic linker finds them: through `.gnu.hash`. */
export function exportsNamed(elf: ElfFile, symbols: SymbolTable, name: string): ElfSymbol[] {
  const section = elf.section(".gnu.hash");
  if (!section) return symbols.named(name);
  const found: ElfSymbol[] = [];
  unlessDamaged(() => {
    const table = viewOf(elf.sectionBytes(section));
    const word = (at: number): number => table.getUint32(at, true);
    const [bucketCount, firstHashed] = [word(0), word(4)];
    const bucketsAt = 16 + word(8) * elf.wordSize;
    const hash = Buffer.from(name).reduce((sum, byte) => (sum * 33 + byte) >>> 0, 5381);
    // A chain holds each symbol's hash, with the lowest bit set on the last.
    for (let index = word(bucketsAt + 4 * (hash % bucketCount)), entry = 0; index > 0 && !(entry & 1); index++) {
      entry = word(bucketsAt + 4 * (bucketCount + index - firstHashed));
      const symbol = entry >>> 1 === hash >>> 1 ? symbols.symbol(index) : undefined;
      if (symbol?.name === name) found.push(symbol);
    }
  });
  return found;
}
