import { type Arch, type CallInstruction, type CodeRange, OpKind } from "../arch/arch.ts";
import type { Fde } from "../binary/cfi/entries.ts";
import { UnwindTables } from "../binary/cfi/tables.ts";
import type { ElfFile } from "../binary/elf.ts";
import { exportsNamed } from "../binary/exports.ts";
import { GoFunctions } from "../binary/go-functions.ts";
import { GlobalOffsetTable } from "../binary/got.ts";
import { type ElfSymbol, SymbolTable } from "../binary/symbols.ts";
import type { Address } from "../util/address.ts";
import { lazy, remember } from "../util/memo.ts";
import { Routine } from "./routine.ts";
import { Stubs } from "./stubs.ts";

const LONGEST_CALL = 8;
const CODE_BLOCK = 1 << 14;
const MAX_CODE_BLOCKS = 1 << 10;
const SEARCH_BLOCK = 1 << 20;

/** The machine code of one binary, and what its tables say of it. Addresses are link-time addresses. */
export class ModuleCode {
  readonly tables: UnwindTables;
  readonly got: GlobalOffsetTable;
  readonly stubs: Stubs;
  /** Go keeps frame pointers, but its unwind tables never mention the register. */
  readonly isGo: boolean;
  private readonly blocks = new Map<Address, Uint8Array>();
  private readonly routines = new Map<Address, Routine>();
  private readonly dynamicSymbols = lazy(() => SymbolTable.of(this.elf, "dynamic"));
  private readonly goFunctions = lazy(() => GoFunctions.of(this.elf));
  private readonly ownSymbols = lazy(() => SymbolTable.of(this.elf, "static"));

  constructor(
    readonly elf: ElfFile,
    readonly arch: Arch,
    private readonly debugFile: () => ElfFile | undefined = () => undefined,
  ) {
    this.tables = new UnwindTables(elf, debugFile);
    this.got = new GlobalOffsetTable(elf, this.dynamicSymbols);
    this.stubs = new Stubs(this);
    this.isGo = elf.isGo;
  }

  isCode(address: Address): boolean {
    return this.elf.segmentAt(address)?.executable === true;
  }

  range(address: Address, length: number): CodeRange {
    return { bytes: this.bytesAt(address, length), address, gotBase: this.got.base };
  }

  /** Most reads are a few bytes long and close to earlier ones, so each is served from a cached block if it can be. */
  private bytesAt(address: Address, length: number): Uint8Array {
    const segment = this.elf.segmentAt(address);
    const skip = segment ? (address - segment.address) % CODE_BLOCK : CODE_BLOCK;
    if (skip + length > CODE_BLOCK) return this.elf.bytesAtAddress(address, length);
    return (this.blocks.get(address - skip) ?? this.readBlock(address - skip)).subarray(skip, skip + length);
  }

  private readBlock(start: Address): Uint8Array {
    if (this.blocks.size > MAX_CODE_BLOCKS) this.blocks.clear();
    return remember(this.blocks, start, () => this.elf.bytesAtAddress(start, CODE_BLOCK));
  }

  routineAt(address: Address): Routine | undefined {
    const stub = this.stubs.at(address);
    if (stub) return stub;
    const fde = this.tables.fdeAt(address);
    if (!fde) return this.namedRoutineAt(address);
    return this.routines.get(fde.start) ?? this.addRoutine(fde.start, fde.end, fde);
  }

  private addRoutine(start: Address, end: Address, fde: Fde | undefined): Routine {
    const routine = new Routine(this, start, end, fde, false);
    this.routines.set(start, routine);
    return routine;
  }

  private namedRoutineAt(address: Address): Routine | undefined {
    for (const symbols of [this.ownSymbols, this.goFunctions, this.dynamicSymbols, this.debugSymbols]) {
      const [symbol] = symbols()?.covering(address) ?? [];
      if (!symbol) continue;
      const end = symbol.size ? symbol.address + symbol.size : (symbols()?.nextAfter(address) ?? address + 1);
      return this.routines.get(symbol.address) ?? this.addRoutine(symbol.address, end, undefined);
    }
    return undefined;
  }

  /** The call that ends exactly at an address, if there is one. */
  callEndingAt(address: Address): CallInstruction | undefined {
    const start = Math.max(address - LONGEST_CALL, this.elf.segmentAt(address - 1)?.address ?? address);
    const calls = this.arch
      .callsEnding(this.range(start, address - start))
      .filter(({ target }) => target === undefined || this.isCode(target));
    if (calls.length < 2) return calls[0];
    // The same bytes read two ways; only decoding from the function's start tells which is meant.
    return this.decodedCallEndingAt(address) ?? calls.at(-1);
  }

  /** The same by decoding the whole function, which also tells what a register was last loaded with. */
  decodedCallEndingAt(address: Address): CallInstruction | undefined {
    return this.routineAt(address - 1)?.ops.find(({ kind, end }) => kind === OpKind.Call && end === address);
  }

  /** Mangled names of the function at an address, from the binary itself. */
  namesAt(address: Address): string[] {
    const symbols = (this.ownSymbols() ?? this.goFunctions() ?? this.dynamicSymbols())?.covering(address) ?? [];
    return symbols.map(({ name }) => name.replace(/@.*/, ""));
  }

  /** Functions of this name, local ones too. */
  functionsNamed(name: string): ElfSymbol[] {
    return [...this.exported(name), ...(this.ownSymbols()?.named(name) ?? [])];
  }

  /** What the dynamic linker finds here under a name, in every version. */
  exported(name: string): ElfSymbol[] {
    const symbols = this.dynamicSymbols();
    // A program that takes an imported function's address lists its own PLT stub under that name.
    return symbols
      ? exportsNamed(this.elf, symbols, name).filter(({ address }) => this.isCode(address) && !this.stubs.at(address))
      : [];
  }

  /** The routines that may call or jump to one of these addresses or slots. Reads all the code, but decodes none. */
  referrers(targets: ReadonlySet<Address>): Routine[] {
    const found = new Set<Routine | undefined>();
    for (const { executable, address, fileSize } of targets.size ? this.elf.segments : []) {
      const end = address + Math.min(fileSize, this.elf.source.size);
      for (let at = address; executable && at < end; at += SEARCH_BLOCK) {
        const block = this.range(at, Math.min(SEARCH_BLOCK + LONGEST_CALL, end - at));
        for (const reference of this.arch.findReferences(block, targets)) found.add(this.routineAt(reference));
      }
    }
    return [...found].filter((routine) => routine !== undefined);
  }

  private readonly debugSymbols = lazy(() => {
    const file = this.ownSymbols() ? undefined : this.debugFile();
    return file && SymbolTable.of(file, "static");
  });
}
