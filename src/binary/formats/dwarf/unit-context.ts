import type { Address } from "../../../util/address.ts";
import type { Encoding, RawValue } from "./forms.ts";
import type { DebugSections } from "./sections.ts";

export interface FileContext {
  readonly sections: DebugSections;
  /** False for the addresses, such as 0 and -1, that a linker gives to the code that it drops. */
  isCode(address: Address): boolean;
}

/** What the tables outside `.debug_info` need of the unit that refers to them. */
export interface UnitContext extends Encoding {
  readonly dwarf: FileContext;
  readonly skeleton?: UnitContext;
  root(): { number(name: number): number | undefined; string(name: number): string | undefined };
  baseAddress(): Address;
  indexedAddress(index: number): Address;
  string(form: number, value: RawValue): string | undefined;
}
