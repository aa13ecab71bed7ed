import { basename } from "node:path";
import { hex } from "../../util/address.ts";
import { cloneSuffixOf } from "../../util/clones.ts";
import type { Warn } from "../../util/errors.ts";
import { isFileProblem } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import type { Binaries } from "../code/binaries.ts";
import { type Definition, type DwarfFunction, framesOf } from "../formats/dwarf/inlines.ts";
import type { ElfSymbol } from "../formats/symbols.ts";
import type { Occupant } from "../locate/jit.ts";
import type { Locator } from "../locate/locator.ts";
import { withoutDeleted } from "../locate/recorded-host.ts";
import type { Module } from "../module.ts";
import { KernelNames } from "./kernel-names.ts";
import { isQuickToOpen, type Language, languageFromMarks, languageOfUnit } from "./language.ts";
import { ModuleSymbols } from "./module-symbols.ts";
import { displayName } from "./names.ts";
import { SourceIndex } from "./source-index.ts";

export type { Definition };

export interface SourceFrame {
  name: string | undefined;
  /** Tells it from other functions of its name. */
  definedAt?: Definition;
  file?: string;
  line?: number;
  /** For a runtime's function: the file that stands in for its module, and its npm, Python or Java package. */
  script?: string;
  package?: string;
  inlined: boolean;
}

export interface FoundSymbol {
  name: string;
  /** Bytes from the function's start. */
  distance: number;
  /** False when `name` is only the module and the function's start address. */
  named: boolean;
  /** What its symbol table says, if it is from one. */
  stored?: Pick<ElfSymbol, "name" | "unit"> & { start: number; otherNames: readonly string[] };
}

/** Names code. An offset is as `Module` defines it, and for a caller it is already the return address minus one. */
export class Symbolizer {
  private readonly kernel: KernelNames;
  private readonly modules = new Map<Module, ModuleSymbols>();
  private readonly sourceIndexes = new Map<Module, SourceIndex | undefined>();
  private readonly shownNames = new Map<string, string>();
  private readonly locator: Locator;

  constructor(
    private readonly binaries: Binaries,
    private readonly warn: Warn,
  ) {
    this.locator = binaries.locator;
    this.kernel = new KernelNames(this.locator);
  }

  /** From symbol tables alone. `epoch` is the image's. */
  symbol(module: Module, offset: number, epoch = 0): FoundSymbol | undefined {
    if (module.kind === "kernel") {
      const found = this.kernel.find(module, offset, epoch);
      if (!found) return undefined;
      const { name, distance } = found;
      // The kernel's list names no files, so only their addresses tell two functions of one name apart.
      const unit = cloneSuffixOf(name) ? undefined : { id: offset - distance, file: "" };
      const stored = unit && { name, unit, start: offset - distance, otherNames: [] };
      return { name: this.shown(name), distance, named: true, stored };
    }
    if (module.kind === "jit") {
      const code = this.jitFunction(module, offset, epoch)?.code;
      return code && { name: this.shown(code.name), distance: offset - code.start, named: true };
    }
    const address = this.linkAddress(module, offset);
    return address === undefined ? undefined : this.fileSymbol(module, address);
  }

  /** Innermost first. The last is the physical function, and is always there. */
  frames(module: Module, offset: number, epoch = 0): SourceFrame[] {
    const symbol = this.symbol(module, offset, epoch);
    if (module.kind === "jit") {
      const { file, code } = this.jitFunction(module, offset, epoch) ?? {};
      return [{ name: symbol?.name, ...(code && file?.lineOf?.(code, offset)), inlined: false }];
    }
    const read = (index: SourceIndex, address: number): SourceFrame[] =>
      framesOf(index.placeAt(address)).map(({ name, definedAt, file, line }) => ({
        name: index.shownName(name),
        definedAt,
        file,
        line,
        inlined: true,
      }));
    const frames = this.fromDwarf(module, offset, read) ?? [];
    const physical = frames.pop();
    frames.push({ ...physical, name: symbol?.name, inlined: false });
    return frames;
  }

  /** The functions inlined at an offset, outermost first. Each function is one object, wherever it is inlined. */
  inlinedFunctions(module: Module, offset: number): readonly DwarfFunction[] {
    return this.fromDwarf(module, offset, (index, address) => index.inlinedAt(address)) ?? [];
  }

  /** The MD5 that the compiler stated for one of the source files of the code at an offset. */
  sourceChecksum(module: Module, offset: number, file: string): string | undefined {
    return this.fromDwarf(module, offset, ({ dwarf }, address) => dwarf.unitsAt(address)[0]?.lines()?.md5Of(file));
  }

  language(module: Module, offset: number): Language {
    const address = this.linkAddress(module, offset);
    const symbol = address === undefined ? undefined : this.symbolsOf(module).covering(address);
    const stated = isQuickToOpen(this.locator.debugFile(module).elf)
      ? this.fromDwarf(module, offset, ({ dwarf }, address) => languageOfUnit(dwarf.unitsAt(address)[0]))
      : undefined;
    return stated ?? languageFromMarks(this.locator.binary(module).elf, symbol?.name);
  }

  /** Gives the epoch that names this code. */
  addKernelSymbol(start: number, name: string): number {
    return this.kernel.add(start, name);
  }

  private fileSymbol(module: Module, address: number): FoundSymbol | undefined {
    const symbol = this.symbolsOf(module).covering(address);
    const bySymbol = symbol && {
      name: this.shown(symbol.name),
      distance: address - symbol.address,
      named: true,
      stored: { name: symbol.name, unit: symbol.unit, start: symbol.address, otherNames: symbol.otherNames },
    };
    if (symbol?.size || !this.locator.binary(module).elf) return bySymbol;
    const { code } = this.binaries.of(module);
    const target = code?.stubs.name(address);
    // PLT entries are 16 bytes or fewer, and aligned.
    if (target) return { name: `${this.shown(target)}@plt`, distance: address % 16, named: true };
    if (!code) return bySymbol;
    // A symbol with no size must not swallow the stripped functions that follow it.
    const start = code.routineAt(address)?.start ?? (symbol && code.startInUnsized(symbol.address, address));
    if (start === undefined) return undefined;
    if (symbol && start <= symbol.address) return bySymbol;
    return { name: `${basename(withoutDeleted(module.path))}+${hex(start)}`, distance: address - start, named: false };
  }

  /** Damage costs the module its debug information from then on, and nothing else. */
  private fromDwarf<T>(
    module: Module,
    offset: number,
    read: (index: SourceIndex, address: number) => T,
  ): T | undefined {
    const address = this.linkAddress(module, offset);
    if (address === undefined) return undefined;
    const index = remember(this.sourceIndexes, module, () => {
      const dwarf = this.locator.dwarf(module);
      return dwarf && new SourceIndex(this.locator, module, dwarf, (symbol) => this.shown(symbol));
    });
    try {
      return index && read(index, address);
    } catch (error) {
      if (!isFileProblem(error)) throw error;
      this.sourceIndexes.set(module, undefined);
      const cause = error instanceof RangeError ? "a table is cut short" : error.message;
      const path = this.locator.debugFile(module).path;
      this.warn(printable(`${path}: damaged debug information (${cause}); inlined frames and lines are left out`));
      return undefined;
    }
  }

  private jitFunction(module: Module, address: number, epoch: number): Occupant | undefined {
    const found = this.locator.jit.occupantOf(module, address, epoch);
    return found?.rivals.length ? undefined : found;
  }

  private linkAddress(module: Module, offset: number): number | undefined {
    if (module.kind === "kernel") return this.kernel.linkAddress(module, offset);
    return module.kind === "file" || module.kind === "vdso" ? this.symbolsOf(module).linkAddress(offset) : undefined;
  }

  private symbolsOf(module: Module): ModuleSymbols {
    return remember(this.modules, module, () => new ModuleSymbols(this.locator, module));
  }

  private shown(symbol: string): string {
    return remember(this.shownNames, symbol, displayName);
  }
}
