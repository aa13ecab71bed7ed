import { type Op, OpKind } from "../arch/arch.ts";
import type { Fde } from "../binary/cfi/entries.ts";
import type { Row } from "../binary/cfi/rows.ts";
import type { Address } from "../util/address.ts";
import { FrameFlow, FrameState, hasFrameRecord, stateByRow } from "./frame-state.ts";
import type { ModuleCode } from "./module-code.ts";

/** Bounds above this are damage: no compiler makes such a function. */
const MAX_ROUTINE_BYTES = 8 << 20;

/** A stretch of code with one entry in the unwind tables or one symbol: a function, its cold part, or a PLT stub. */
export class Routine {
  private static made = 0;
  readonly id = Routine.made++;
  private scanned: Op[] | undefined = undefined;
  private flow: FrameFlow | undefined = undefined;
  private cold: boolean | undefined = undefined;

  constructor(
    readonly code: ModuleCode,
    readonly start: Address,
    readonly end: Address,
    readonly fde: Fde | undefined,
    readonly isStub: boolean,
  ) {}

  /** Decoded on first use. */
  get ops(): readonly Op[] {
    this.scanned ??= this.code.arch.scan(
      this.code.range(this.start, Math.min(this.end - this.start, MAX_ROUTINE_BYTES)),
    );
    return this.scanned;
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
    return this.fde ? this.code.tables.rowIn(this.fde, address) : this.code.tables.rowAt(address);
  }

  stateAt(address: Address): FrameState {
    if (this.isStub) return FrameState.Untouched;
    const { arch, isGo } = this.code;
    const row = this.fde && !isGo ? this.rowAt(address) : undefined;
    const byRow = row && stateByRow(row, arch);
    if (byRow) return byRow;
    const state = this.flowAt(address);
    return state === FrameState.Framed && row && !hasFrameRecord(row, arch) ? FrameState.Reused : state;
  }

  /** Whether the compiler moved this out of a function, which enters it by a jump and with its frame in place. */
  get isColdPart(): boolean {
    const hasColdName = (): boolean => this.code.namesAt(this.start).some((name) => /\.cold(\.\d+)?$/.test(name));
    this.cold ??= !this.isStub && (this.startsMidFrame() || hasColdName());
    return this.cold;
  }

  private startsMidFrame(): boolean {
    const { arch, tables } = this.code;
    const row = this.fde && tables.rows(this.fde)[0];
    const atEntry = arch.linkRegister === undefined ? arch.wordSize : 0;
    return row !== undefined && (row.cfaRegister !== arch.sp || row.cfaOffset !== atEntry);
  }

  private flowAt(address: Address): FrameState {
    const contains = (target: Address): boolean => this.contains(target);
    this.flow ??= new FrameFlow(this.ops, contains, this.isColdPart ? FrameState.Mixed : FrameState.Untouched);
    return this.flow.at(address);
  }
}
