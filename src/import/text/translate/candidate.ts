import type { ModuleCode } from "../../../binary/code/module-code.ts";
import { type ElfFile, type Segment, SegmentType } from "../../../binary/formats/elf.ts";
import type { ElfSymbol, SymbolTable } from "../../../binary/formats/symbols.ts";
import { fromHalves } from "../../../util/address.ts";
import { lazy, remember } from "../../../util/memo.ts";
import type { PrintedFrame } from "../printed.ts";
import { FunctionIndex } from "./function-index.ts";
import { nameTest } from "./name-match.ts";

/** `exact`: the printed offset leads back to the start of a function. `named`: only the name agrees. */
export type Agreement = "exact" | "named" | "silent" | "contradicts";

export const PAGE = 0x1000;
/** No function is this long: some versions of perf subtract the wrong things. */
const ABSURD_OFFSET = 1 << 26;
const MAX_BIASES_PER_LINE = 64;

export const printedAddress = (line: PrintedFrame): number => fromHalves(line.low, line.high);

export function hasAbsurdOffset({ symbolOffset }: PrintedFrame): boolean {
  return symbolOffset !== undefined && (symbolOffset < 0 || symbolOffset >= ABSURD_OFFSET);
}

/** A binary that may be the one that the text came from. A bias is a printed address minus its file offset. */
export class Candidate {
  readonly elf: ElfFile;
  readonly segments: Segment[];
  private readonly tables: SymbolTable[];
  private readonly tests = new Map<string, (symbol: string) => boolean>();
  private readonly functions: FunctionIndex;

  constructor(readonly code: ModuleCode) {
    const { elf } = code;
    this.elf = elf;
    this.segments = elf.segments.filter((segment) => segment.executable && segment.type === SegmentType.Load);
    this.tables = code.symbols.all();
    this.functions = FunctionIndex.of(code);
  }

  /** How far apart two addresses of one mapping can be. */
  get span(): number {
    const [first, last] = [this.segments.at(0), this.segments.at(-1)];
    return first && last ? last.address + last.fileSize - first.address : 0;
  }

  /** The link-time address, if the bias puts the line in this file. */
  addressOf(line: PrintedFrame, bias: number): number | undefined {
    return this.elf.addressOfOffset(printedAddress(line) - bias);
  }

  /** Whether a line points past the end of the code, into the rest of its last page, where nothing can point. */
  isPadding(line: PrintedFrame, bias: number): boolean {
    const at = printedAddress(line) - bias;
    const ends = this.segments.map(({ offset, fileSize }) => offset + fileSize);
    return (
      this.addressOf(line, bias) === undefined && ends.some((end) => at > end && at < Math.ceil(end / PAGE) * PAGE)
    );
  }

  agreement(line: PrintedFrame, bias: number): Agreement {
    const address = this.addressOf(line, bias);
    // perf also names the module for junk that points into its data, or into the padding of its last page.
    if (line.symbol === undefined) return "silent";
    if (line.derived) {
      const endsBefore = ({ size }: ElfSymbol): boolean => size > 0 && size < (line.symbolOffset ?? 0);
      return this.functions.named(line.symbol).every(endsBefore) ? "contradicts" : "silent";
    }
    if (address === undefined || !this.code.isCode(address))
      return this.functions.like(line.symbol).length ? "contradicts" : "silent";
    const symbols = this.tables.flatMap((table) => table.covering(address));
    const start = hasAbsurdOffset(line) || line.symbolOffset === undefined ? undefined : address - line.symbolOffset;
    // An inlined line has the inlined function's name, but its offset is from the start of the real one.
    const matching = line.inlined ? symbols : symbols.filter(({ name }) => this.test(line.symbol as string)(name));
    if (matching.some((symbol) => symbol.address === start)) return "exact";
    const byBounds = start !== undefined && this.code.routineAt(address)?.start === start ? "named" : "silent";
    if (line.inlined || line.symbol.endsWith("@plt")) return byBounds;
    if (matching.length > 0) return start === undefined ? "named" : "contradicts";
    // libbpf-tools name an address after the nearest symbol, however far beyond its end.
    if (line.moduleOffset !== undefined && this.functions.like(line.symbol).some((symbol) => symbol.address === start))
      return "silent";
    if (this.isLabel(line.symbol, address, start)) return "silent";
    if (symbols.some(({ size }) => size > 0)) return "contradicts";
    // perf stretches a symbol that has no size up to the next one.
    const elsewhere = this.functions.like(line.symbol).filter(({ size, binding }) => size > 0 && binding !== "local");
    if (elsewhere.length > 0 && symbols.length === 0 && !/^_(?:init|start)$/.test(line.symbol)) return "contradicts";
    return byBounds;
  }

  /** Whether the function at a line's place has the line's name, inlined or not. */
  hasNameOf(line: PrintedFrame, bias: number): boolean {
    const address = this.addressOf(line, bias);
    if (address === undefined || line.symbol === undefined) return false;
    // glibc's debug information has `__libc_start_main_impl` for `__libc_start_main`.
    const alike = (name: string): boolean => this.test(line.symbol as string)(name) || !!line.symbol?.includes(name);
    return this.tables.some((table) => table.covering(address).some(({ name }) => alike(name.replace(/@.*/s, ""))));
  }

  /** The biases that would put a line inside a function of its name. A file is always mapped at a whole page. */
  biasesFor(line: PrintedFrame): number[] {
    const biases: number[] = [];
    for (const symbol of this.functions.like(line.symbol ?? "")) {
      const highest = printedAddress(line) - (this.elf.offsetOfAddress(symbol.address) ?? Number.NaN);
      let bias = Math.floor(highest / PAGE) * PAGE;
      for (; bias > 0 && highest - bias < symbol.size && biases.length < MAX_BIASES_PER_LINE; bias -= PAGE) {
        if (this.agreement(line, bias) !== "contradicts") biases.push(bias);
      }
    }
    return biases;
  }

  /** perf takes a label inside a function for a function: i386 code has one for each case of a switch. */
  private isLabel(name: string, address: number, start: number | undefined): boolean {
    return (
      this.labels()
        .get(name)
        ?.some((label) => (start === undefined ? label <= address : label === start)) ?? false
    );
  }

  private readonly labels = lazy(() => {
    const labels = new Map<string, number[]>();
    const [table] = this.tables;
    for (let index = 1; index < (table?.count ?? 0); index++) {
      const { name, address, size } = table.symbol(index);
      if (size === 0) remember(labels, name, () => []).push(address);
    }
    return labels;
  });

  private test(printed: string): (symbol: string) => boolean {
    return remember(this.tests, printed, nameTest);
  }
}
