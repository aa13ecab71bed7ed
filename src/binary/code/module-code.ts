import type { Address } from "../../util/address.ts";
import { remember } from "../../util/memo.ts";
import { lastAtMost } from "../../util/search.ts";
import { type Arch, type CallInstruction, type CodeRange, OpKind } from "../arch/arch.ts";
import { BinarySymbols } from "../formats/binary-symbols.ts";
import type { ElfFile } from "../formats/elf.ts";
import { exportsNamed } from "../formats/exports.ts";
import { GlobalOffsetTable } from "../formats/got.ts";
import type { RuleEntry } from "../formats/rules/row.ts";
import { UnwindTables } from "../formats/rules/tables.ts";
import type { ElfSymbol } from "../formats/symbols.ts";
import { type Code, Routine } from "./routine.ts";
import { Stubs } from "./stubs.ts";
import { functionEnds, LONGEST_STRETCH } from "./unsized.ts";

const LONGEST_CALL = 8;
const FUNCTION_ALIGNMENT = 16;
const CODE_BLOCK = 1 << 14;
const MAX_CODE_BLOCKS = 1 << 10;

/** The machine code of one binary, and what its tables say of it. Addresses are link-time addresses. */
export class ModuleCode implements Code {
  readonly tables: UnwindTables;
  readonly symbols: BinarySymbols;
  readonly got: GlobalOffsetTable;
  readonly stubs: Stubs;
  /** Go keeps frame pointers, but its unwind tables never mention the register. */
  readonly isGo: boolean;
  private readonly blocks = new Map<Address, Uint8Array>();
  private readonly unsized = new Map<Address, Address[]>();
  /** Apart, since a symbol can reach further than the unwind entry that starts with it. */
  private readonly tabled = new Map<Address, Routine>();
  private readonly named = new Map<Address, Routine>();

  constructor(
    readonly elf: ElfFile,
    readonly arch: Arch,
    debugFile: () => ElfFile | undefined = () => undefined,
  ) {
    this.tables = new UnwindTables(elf, debugFile);
    this.symbols = new BinarySymbols(elf, debugFile);
    this.got = new GlobalOffsetTable(elf);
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
    const entry = this.tables.functionAt(address);
    if (entry) return this.tabled.get(entry.start) ?? this.addTabled(entry);
    const symbol = this.symbols.functionAt(address);
    if (!symbol) return undefined;
    const { start, isSized } = symbol;
    const end = isSized ? symbol.end : this.endsAfter(start)[0];
    return address < end
      ? remember(this.named, start, () => new Routine(this, start, end, undefined, false))
      : undefined;
  }

  private addTabled(entry: RuleEntry): Routine {
    return remember(this.tabled, entry.start, () => new Routine(this, entry.start, entry.end, entry, false));
  }

  /** Where the function seems to start that holds an address under a symbol with no size. */
  startInUnsized(symbol: Address, address: Address): Address | undefined {
    const ends = this.endsAfter(symbol);
    const index = lastAtMost(ends, address);
    if (index < 0) return symbol;
    const aligned = Math.ceil(ends[index] / FUNCTION_ALIGNMENT) * FUNCTION_ALIGNMENT;
    return index === ends.length - 1 ? undefined : aligned <= address ? aligned : ends[index];
  }

  private endsAfter(symbol: Address): Address[] {
    return remember(this.unsized, symbol, () => {
      const bound = this.symbols.functionAt(symbol)?.end ?? Infinity;
      return functionEnds(this.arch, this.range(symbol, Math.min(bound - symbol, LONGEST_STRETCH)));
    });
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
    return this.symbols.ownCovering(address).map(({ name }) => name.replace(/@.*/, ""));
  }

  /** Functions of this name, local ones too. */
  functionsNamed(name: string): ElfSymbol[] {
    return [...this.exported(name), ...(this.symbols.own()?.named(name) ?? [])];
  }

  /** What the dynamic linker finds here under a name, in every version. */
  exported(name: string): ElfSymbol[] {
    const symbols = this.symbols.dynamic();
    // A program that takes an imported function's address lists its own PLT stub under that name.
    return symbols
      ? exportsNamed(this.elf, symbols, name).filter(({ address }) => this.isCode(address) && !this.stubs.at(address))
      : [];
  }
}
