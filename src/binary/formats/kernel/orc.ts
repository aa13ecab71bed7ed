import type { Address } from "../../../util/address.ts";
import { int32At } from "../../../util/cursor.ts";
import { lastAtMost } from "../../../util/search.ts";

/** What an ORC entry says lies outside a frame. */
export type OrcKind = "undefined" | "end" | "call" | "registers";

const ENTRY_BYTES = 6;
const [REGISTERS_AT, TYPE_AT] = [4, 5];
const KINDS: OrcKind[] = ["undefined", "end", "call", "registers", "registers"];
const ENTRIES_TO_JUDGE_BY = 256;

/** The table by which x86-64 kernels unwind their own stacks. Each entry holds until the next one's address. */
export class OrcTable {
  private readonly starts: Int32Array;
  /** For a table that is sorted only when it is loaded: the entry for each of `starts`. */
  private readonly order?: Int32Array;
  private readonly isBefore64: boolean;

  constructor(
    private readonly addresses: { bytes: Uint8Array; address: Address },
    private readonly entries: Uint8Array,
  ) {
    const count = Math.floor(Math.min(addresses.bytes.length / 4, entries.length / ENTRY_BYTES));
    const starts = new Int32Array(count);
    let isSorted = true;
    for (let index = 0; index < count; index++) {
      starts[index] = 4 * index + int32At(addresses.bytes, 4 * index);
      if (index > 0 && starts[index] < starts[index - 1]) isSorted = false;
    }
    // An entry that only ends a file's code gives way to one for the next file's first instruction.
    const byAddress = (a: number, b: number): number =>
      starts[a] - starts[b] || Number(this.hasStackRule(a)) - Number(this.hasStackRule(b));
    this.order = isSorted ? undefined : starts.map((_, index) => index).sort(byAddress);
    this.starts = this.order?.map((index) => starts[index]) ?? starts;
    this.isBefore64 = this.mostRulesHaveTypeZero();
  }

  kindAt(address: Address): OrcKind {
    const found = lastAtMost(this.starts, address - this.addresses.address);
    if (found < 0) return "undefined";
    const index = this.order?.[found] ?? found;
    const type = this.entries[index * ENTRY_BYTES + TYPE_AT];
    if (!this.isBefore64) return KINDS[type & 7] ?? "undefined";
    if (!this.hasStackRule(index)) return type >> 2 ? "end" : "undefined";
    return type & 3 ? "registers" : "call";
  }

  private hasStackRule(index: number): boolean {
    return (this.entries[index * ENTRY_BYTES + REGISTERS_AT] & 15) !== 0;
  }

  /** Linux 6.4 renumbered the types, and distributions backport that. Nearly every rule is for a call, once type 0. */
  private mostRulesHaveTypeZero(): boolean {
    const stride = Math.ceil(this.starts.length / ENTRIES_TO_JUDGE_BY);
    let balance = 0;
    for (let index = 0; index < this.starts.length; index += stride) {
      if (this.hasStackRule(index)) balance += this.entries[index * ENTRY_BYTES + TYPE_AT] & 3 ? -1 : 1;
    }
    return balance > 0;
  }
}
