import type { Address } from "../../util/address.ts";
import { lazy } from "../../util/memo.ts";
import type { ElfFile } from "./elf.ts";
import { GoFunctions } from "./go-functions.ts";
import { type ElfSymbol, SymbolTable } from "./symbols.ts";

/** Which of a binary's symbol tables, and of its debug file's, are believed first. */
export class BinarySymbols {
  readonly own = lazy(() => this.elf && SymbolTable.of(this.elf, "static"));
  readonly dynamic = lazy(() => this.elf && SymbolTable.of(this.elf, "dynamic"));
  private readonly go = lazy(() => this.elf && GoFunctions.of(this.elf));
  /** Names for a stripped binary's code that only its process gave. */
  fromProcess: ((address: Address) => ElfSymbol | undefined) | undefined;
  private readonly ofDebugFile = lazy(() => {
    const file = this.debugFile();
    return file && SymbolTable.of(file, "static");
  });

  constructor(
    private readonly elf: ElfFile | undefined,
    private readonly debugFile: () => ElfFile | undefined,
  ) {}

  /** Every name there is: the fullest table, then the exports. */
  readonly all = lazy(() => [this.fullest(), this.dynamic()].filter((table) => table !== undefined));

  /** The same without the exports where the fullest table has them too, since it knows which versions are old. */
  readonly forNaming = lazy((): SymbolTable[] => {
    const fullest = this.fullest();
    // MiniDebugInfo leaves out what `.dynsym` has.
    return fullest && (this.isUnstripped() || this.debugFile()?.section(".debug_info")) ? [fullest] : this.all();
  });

  /** From the binary alone, so that no debug file is looked for. */
  ownCovering(address: Address): ElfSymbol[] {
    const given = this.fromProcess?.(address);
    return given ? [given] : ((this.own() ?? this.go() ?? this.dynamic())?.covering(address) ?? []);
  }

  /** A debug file is looked for only if the binary is stripped and has nothing at the address. */
  functionAt(address: Address): { start: Address; end: Address; isSized: boolean } | undefined {
    const given = this.fromProcess?.(address);
    if (given) return { start: given.address, end: given.address + given.size, isSized: true };
    for (const table of [this.own, this.go, this.dynamic, ...(this.own() ? [] : [this.ofDebugFile])]) {
      const [symbol] = table()?.covering(address) ?? [];
      if (!symbol) continue;
      const end = symbol.size ? symbol.address + symbol.size : (table()?.nextAfter(address) ?? Infinity);
      return { start: symbol.address, end, isSized: symbol.size > 0 };
    }
    return undefined;
  }

  private fullest(): SymbolTable | undefined {
    return this.isUnstripped() ? this.own() : (this.ofDebugFile() ?? this.own());
  }

  /** A binary that lost only its local symbols, or most of them, says so with a debuglink. */
  private isUnstripped(): boolean {
    return this.own() !== undefined && !this.elf?.section(".gnu_debuglink");
  }
}
