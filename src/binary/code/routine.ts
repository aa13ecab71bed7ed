import type { Address } from "../../util/address.ts";
import { Cursor } from "../../util/cursor.ts";
import { type Arch, type CodeRange, type Op, OpKind } from "../arch/arch.ts";
import type { BinarySymbols } from "../formats/binary-symbols.ts";
import type { ElfFile } from "../formats/elf.ts";
import { isGoCode } from "../formats/go-functions.ts";
import type { GlobalOffsetTable } from "../formats/got.ts";
import { type Row, type RuleEntry, rowIn } from "../formats/rules/row.ts";
import type { UnwindTables } from "../formats/rules/tables.ts";
import type { ElfSymbol } from "../formats/symbols.ts";
import { handsOverExceptions, overwritingCode, type Stretch } from "./exception-unwinders.ts";
import { FrameFlow, FrameState, hasFrameRecord, stateByRow } from "./frame-state.ts";

/** What can be asked, from a routine, of the binary that holds it. */
export interface Code {
  readonly elf: ElfFile;
  readonly arch: Arch;
  readonly tables: UnwindTables;
  readonly symbols: BinarySymbols;
  readonly got: GlobalOffsetTable;
  readonly stubs: { at(address: Address): Routine | undefined; all(): Iterable<Routine> };
  readonly isGo: boolean;
  isCode(address: Address): boolean;
  range(address: Address, length: number): CodeRange;
  routineAt(address: Address): Routine | undefined;
  namesAt(address: Address): string[];
  functionsNamed(name: string): ElfSymbol[];
  exported(name: string): ElfSymbol[];
}

/** Gives the name of the function that it is a part of. */
export const COLD_NAME = /^(.*)\.cold(\.\d+)?$/;

/** Bounds above this are damage: no compiler makes such a function. */
const MAX_ROUTINE_BYTES = 8 << 20;

/** A stretch of code with one entry in the unwind tables or one symbol: a function, its cold part, or a PLT stub. */
export class Routine {
  private static made = 0;
  readonly id = Routine.made++;
  private scanned: Op[] | undefined = undefined;
  private flow: FrameFlow | undefined = undefined;
  private cold: boolean | undefined = undefined;
  private overwriting: readonly Stretch[] | undefined = undefined;

  constructor(
    readonly code: Code,
    readonly start: Address,
    readonly end: Address,
    readonly entry: RuleEntry | undefined,
    readonly isStub: boolean,
  ) {}

  /** A Go binary can hold C code too. */
  get isGo(): boolean {
    return this.code.isGo && isGoCode(this.code.elf, this.start);
  }

  /** Decoded on first use. */
  get ops(): readonly Op[] {
    this.scanned ??= this.code.arch.scan(
      this.code.range(this.start, Math.min(this.end - this.start, MAX_ROUTINE_BYTES)),
    );
    return this.scanned;
  }

  /** The GOT slot that a stub jumps through. Undefined for the parts that only serve lazy binding. */
  get slot(): Address | undefined {
    return this.code.arch.stubSlot(this.code.range(this.start, this.end - this.start));
  }

  contains(address: Address): boolean {
    return address >= this.start && address < this.end;
  }

  /** A call that stays inside the routine only fetches its own address, or is a retpoline. */
  isLocalCall({ kind, target }: Op): boolean {
    return kind === OpKind.Call && target !== undefined && target !== this.start && this.contains(target);
  }

  calls(): Op[] {
    return this.ops.filter((op) => op.kind === OpKind.Call && !this.isLocalCall(op));
  }

  rowAt(address: Address): Row | undefined {
    return this.entry ? rowIn(this.entry, address) : this.code.tables.rowAt(address);
  }

  stateAt(address: Address): FrameState {
    if (this.isStub) return FrameState.Untouched;
    const { arch } = this.code;
    const row = this.entry && !this.isGo ? this.rowAt(address) : undefined;
    const byRow = row && stateByRow(row, arch);
    if (byRow) return byRow;
    const state = this.flowAt(address);
    return state === FrameState.Framed && row && !hasFrameRecord(row, arch) ? FrameState.Reused : state;
  }

  /** Where an exception's unwinder puts the handler's registers in place of those that it saved. */
  get overwritingCode(): readonly Stretch[] {
    this.overwriting ??= handsOverExceptions(this.entry?.rows() ?? [], this.code.arch)
      ? overwritingCode(this.ops, this)
      : [];
    return this.overwriting;
  }

  overwritesFrameAt(address: Address): boolean {
    return this.overwritingCode.some(({ start, end }) => address >= start && address < end);
  }

  /** Whether the compiler moved this out of a function, which enters it by a jump and with its frame in place. */
  get isColdPart(): boolean {
    const hasColdName = (): boolean => this.code.namesAt(this.start).some((name) => COLD_NAME.test(name));
    this.cold ??= !this.isStub && (this.startsMidFrame() || hasColdName());
    return this.cold;
  }

  private startsMidFrame(): boolean {
    const { arch } = this.code;
    const row = this.entry?.rows()[0];
    return row !== undefined && (row.cfaRegister !== arch.sp || row.cfaOffset !== arch.pushedByCall);
  }

  private flowAt(address: Address): FrameState {
    const contains = (target: Address): boolean => this.contains(target);
    this.flow ??= new FrameFlow(this.ops, contains, this.isColdPart ? FrameState.Mixed : FrameState.Untouched);
    return this.flow.at(address);
  }
}

/** Whether an op jumps out of the code that `contains` describes, and so leaves no return address. */
export function isTailJump(code: Code, op: Op, contains: (address: Address) => boolean): boolean {
  if (op.kind === OpKind.TableJump) return op.slot !== undefined && isTableOfFunctions(code, op.slot, contains);
  if (op.kind !== OpKind.Jump && op.kind !== OpKind.Branch) return false;
  if (op.target !== undefined && op.certain) return !contains(op.target);
  // An indirect jump with the frame still in place is a `switch` or a computed goto.
  const { arch, tables } = code;
  const row = tables.rowAt(op.start);
  return !row || (row.cfaRegister === arch.sp && row.cfaOffset <= arch.wordSize);
}

/** The table of a `switch` starts with a place in the function or in its cold part. */
function isTableOfFunctions(code: Code, table: Address, contains: (address: Address) => boolean): boolean {
  const { wordSize } = code.arch;
  const { bytes } = code.range(table, wordSize);
  const first = bytes.length < wordSize ? 0 : new Cursor(bytes).word(wordSize);
  return !contains(first) && code.routineAt(first)?.isColdPart !== true;
}
