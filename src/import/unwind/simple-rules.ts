/** Most rows need only the stack pointer and the frame pointer. Those are kept as plain numbers, by frame. */
import type { Arch } from "../../binary/arch/arch.ts";
import type { Sites } from "../../binary/code/sites.ts";
import { type Row, type Rule, RuleKind, ruleFor } from "../../binary/formats/rules/row.ts";
import type { FrameId } from "../../binary/frames.ts";
import { doubled } from "../../util/column.ts";

export const Base = { NotCompiled: 0, NotSimple: 1, StackPointer: 2, FramePointer: 3, Outermost: 4 } as const;
export const RULE_SIZE = 4;
const LARGEST_OFFSET = 1 << 24;

export class SimpleRules {
  /** For each frame: its `Base`, the CFA's offset, and the slots of the return address and (unless 0) the frame pointer. */
  table: Int32Array = new Int32Array(RULE_SIZE << 12);

  constructor(private readonly sites: Sites) {}

  /** Also makes sure that `table` has the frame's entry. */
  baseOf(frame: FrameId): number {
    const at = RULE_SIZE * frame;
    return (at < this.table.length && this.table[at]) || this.add(frame);
  }

  private add(frame: FrameId): number {
    const at = RULE_SIZE * frame;
    while (at >= this.table.length) this.table = doubled(this.table);
    const { row, code, jit, isJunk, isSignalReturn, isOutermost, isAfterClone } = this.sites.of(frame);
    const arch = code?.arch ?? jit?.body?.arch;
    const isUsual = row && arch && !isJunk && !isSignalReturn && !isAfterClone && !row.cfaExpression && !code?.isGo;
    this.table[at] = !isUsual ? Base.NotSimple : isOutermost ? Base.Outermost : this.compile(row, arch, at);
    return this.table[at];
  }

  private compile(row: Row, { sp, fp }: Arch, at: number): number {
    const returns = ruleFor(row, row.returnRegister);
    const saved = ruleFor(row, fp);
    const hasBase =
      (row.cfaRegister === sp || row.cfaRegister === fp) && row.cfaOffset > 0 && row.cfaOffset < LARGEST_OFFSET;
    if (!hasBase || !returns || !isSlot(returns) || (saved && !isSlot(saved))) return Base.NotSimple;
    this.table[at + 1] = row.cfaOffset;
    this.table[at + 2] = returns.value;
    this.table[at + 3] = saved?.value ?? 0;
    return row.cfaRegister === sp ? Base.StackPointer : Base.FramePointer;
  }
}

function isSlot({ kind, value }: Rule): boolean {
  return kind === RuleKind.Offset && value < 0 && value > -LARGEST_OFFSET;
}
