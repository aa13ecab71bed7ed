import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { lazy } from "../../../util/memo.ts";
import { type Arch, type CallInstruction, type CodeRange, OpKind } from "../../arch/arch.ts";
import { FrameSection } from "../../formats/cfi/entries.ts";
import { rowsOf } from "../../formats/cfi/rows.ts";
import { type Row, type RuleEntry, rowIn } from "../../formats/rules/row.ts";
import type { CodeName } from "../../runtimes/runtime.ts";
import { DerivedRules } from "./derived-rules.ts";

/** The instructions of one function that a runtime made. Addresses are run-time addresses. */
export class JitBody {
  private readonly ops = lazy(() => this.arch.scan(this.code));
  private readonly calls = lazy(() => this.ops().filter(({ kind }) => kind === OpKind.Call));
  private readonly derived = lazy(() => new DerivedRules(this.arch, this.code, this.frame));
  private readonly given = lazy(() => unlessDamaged(() => this.readRules()));

  constructor(
    readonly arch: Arch,
    readonly code: CodeRange,
    private readonly frame: CodeName["frame"],
    private readonly ehFrame?: Uint8Array,
  ) {}

  contains(address: Address): boolean {
    return address >= this.code.address && address < this.code.address + this.code.bytes.length;
  }

  /** The runtime's own rule, or else the one that the instructions imply. */
  rowAt(address: Address): Row | undefined {
    const given = this.given();
    return given ? rowIn(given, address) : this.derived().rowAt(address);
  }

  /** Decoding from the start can be thrown out of step by data among the instructions, so the last bytes count too. */
  callEndingAt(address: Address): CallInstruction | undefined {
    const before = { ...this.code, bytes: this.code.bytes.subarray(0, address - this.code.address) };
    return this.calls().find(({ end }) => end === address) ?? this.arch.callsEnding(before).at(-1);
  }

  startsCallAt(address: Address): boolean {
    return this.calls().some(({ start }) => start === address);
  }

  /** Whether an address is the return address of a call that makes this function's frame for it. */
  isMakingFrameAt(address: Address): boolean {
    return this.frame === "by-call" && address === this.calls()[0]?.end;
  }

  /** Whether another function can take its place, by a jump. */
  readonly jumpsOut = lazy(() =>
    this.ops().some(
      ({ kind, target, certain }) =>
        (kind === OpKind.Jump || kind === OpKind.Branch) && !(certain && target !== undefined && this.contains(target)),
    ),
  );

  /** Runtimes disagree on where the table is taken to lie, but its one entry can only start at the function. */
  private readRules(): RuleEntry | undefined {
    if (!this.ehFrame) return undefined;
    const section = new FrameSection(this.ehFrame, 0, this.arch.wordSize, "eh");
    const [position] = section.fdePositions();
    if (position === undefined) return undefined;
    const fde = section.fde(position);
    const [start, end] = [this.code.address, this.code.address + fde.end - fde.start];
    const rows = rowsOf({ ...fde, start, end });
    return { start, end, isFunction: true, rows: () => rows };
  }
}
