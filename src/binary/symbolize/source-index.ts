import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import type { Dwarf } from "../formats/dwarf/dwarf.ts";
import { type DwarfFunction, InlineIndex, type SourcePlace } from "../formats/dwarf/inlines.ts";
import type { ElfFile } from "../formats/elf.ts";
import { GrowingPart } from "../index/binary-index.ts";
import type { Locator } from "../locate/locator.ts";
import type { Module } from "../module.ts";
import { isMangled, isSettled } from "./names.ts";

/** What one module's debug information says of its addresses. It is parsed only for those that no earlier run asked about. */
export class SourceIndex {
  private readonly parsed: InlineIndex;
  private readonly inlined = lazy(() => this.open<readonly DwarfFunction[]>("inlined"));
  private readonly places = lazy(() => this.open<SourcePlace>("places"));
  private readonly shownFunctions = new Map<DwarfFunction, DwarfFunction>();

  constructor(
    private readonly locator: Locator,
    private readonly module: Module,
    readonly dwarf: Dwarf,
    private readonly shown: (symbol: string) => string,
  ) {
    // A name that depends on what else is installed is kept mangled.
    this.parsed = new InlineIndex(dwarf, (symbol) => {
      const name = shown(symbol);
      return isSettled(symbol, name) ? name : symbol;
    });
  }

  /** Outermost first. */
  inlinedAt(address: Address): readonly DwarfFunction[] {
    const part = this.inlined();
    const found = part.get(address) ?? this.keep(part, address, this.parsed.inlinedAt(address));
    return found.some(isStillMangled) ? found.map((each) => this.withShownName(each)) : found;
  }

  placeAt(address: Address): SourcePlace {
    const part = this.places();
    return part.get(address) ?? this.keep(part, address, this.parsed.placeAt(address));
  }

  /** For a name in a `SourcePlace`. */
  shownName(name: string | undefined): string | undefined {
    return name && isMangled(name) ? this.shown(name) : name;
  }

  private withShownName(found: DwarfFunction): DwarfFunction {
    return remember(this.shownFunctions, found, () => ({ ...found, name: this.shownName(found.name) }));
  }

  private open<T>(name: string): GrowingPart<T> {
    const part = new GrowingPart<T>(this.locator.debugFile(this.module).elf as ElfFile, name);
    this.locator.onClose(() => part.save());
    return part;
  }

  /** Once a dwz or split file has been asked for, answers may no longer follow from this file alone. */
  private keep<T>(part: GrowingPart<T>, address: Address, value: T): T {
    if (this.locator.linkedFiles(this.module).length === 0) part.add(address, value);
    return value;
  }
}

const isStillMangled = ({ name }: DwarfFunction): boolean => name !== undefined && isMangled(name);
