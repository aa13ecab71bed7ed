/** The function table that every Go binary carries for its own tracebacks, and that stripping leaves in place. */
import type { Address } from "../util/address.ts";
import { unlessDamaged } from "../util/errors.ts";
import { lastAtMost } from "../util/search.ts";
import { Cursor, stringAt } from "./cursor.ts";
import type { ElfFile } from "./elf.ts";
import type { ElfSymbol } from "./symbols.ts";

/** Go 1.18 and 1.20; later versions keep the second. */
const MAGICS = [0xfffffff0, 0xfffffff1];

export class GoFunctions {
  private readonly starts: Float64Array;
  private readonly recordsAt: Uint32Array;
  private readonly namesAt: number;
  private readonly tableAt: number;

  private constructor(
    private readonly cursor: Cursor,
    textAddress: Address,
  ) {
    cursor.at = 7;
    const wordSize = cursor.u8();
    const [count, , textStart, namesAt, , , , tableAt] = Array.from({ length: 8 }, () => cursor.word(wordSize));
    this.namesAt = namesAt;
    this.tableAt = tableAt;
    cursor.at = tableAt;
    const table = new Cursor(cursor.take(8 * count + 4));
    // One more start than functions: the last is where the code ends.
    this.starts = new Float64Array(count + 1);
    this.recordsAt = new Uint32Array(count);
    for (let index = 0; index <= count; index++) {
      this.starts[index] = (textStart || textAddress) + table.u32();
      if (index < count) this.recordsAt[index] = table.u32();
    }
  }

  static of(elf: ElfFile): GoFunctions | undefined {
    const section = elf.section(".gopclntab") ?? elf.section(".data.rel.ro.gopclntab");
    return (
      section &&
      unlessDamaged(() => {
        const cursor = new Cursor(elf.sectionBytes(section));
        return MAGICS.includes(cursor.u32()) ? new GoFunctions(cursor, elf.section(".text")?.address ?? 0) : undefined;
      })
    );
  }

  covering(address: Address): ElfSymbol[] {
    const { starts, cursor } = this;
    const index = lastAtMost(starts, address);
    if (index < 0 || index >= this.recordsAt.length) return [];
    cursor.at = this.tableAt + this.recordsAt[index] + 4;
    const name = unlessDamaged(() => stringAt(cursor.bytes, this.namesAt + cursor.u32()));
    const size = starts[index + 1] - starts[index];
    return name && size > 0 ? [{ name, address: starts[index], size, binding: "local", ifunc: false }] : [];
  }

  nextAfter(address: Address): Address | undefined {
    return this.starts[lastAtMost(this.starts, address) + 1];
  }
}
