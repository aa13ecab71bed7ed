/** Most rows need only the stack pointer and the frame pointer. Those are kept as plain numbers, by frame. */
import { RuleKind, ruleFor } from "../binary/cfi/rows.ts";
import type { Site, Sites } from "../code/sites.ts";
import type { FrameId } from "../profile/frames.ts";

export const Base = { NotCompiled: 0, NotSimple: 1, StackPointer: 2, FramePointer: 3 } as const;
export const RULE_SIZE = 4;
const LARGEST_OFFSET = 1 << 24;

export class SimpleRules {
  /** For each frame: its `Base`, the CFA's offset, and the slots of the return address and (unless 0) the frame pointer. */
  table = new Int32Array(RULE_SIZE << 12);

  constructor(private readonly sites: Sites) {}

  /** Also makes sure that `table` has the frame's entry. */
  baseOf(frame: FrameId): number {
    const at = RULE_SIZE * frame;
    if (at >= this.table.length) {
      const grown = new Int32Array(2 * at);
      grown.set(this.table);
      this.table = grown;
    }
    if (this.table[at] === Base.NotCompiled) this.table.set(compile(this.sites.of(frame)), at);
    return this.table[at];
  }
}

function compile({ row, code, isJunk, isSignalReturn }: Site): number[] {
  if (
    !row ||
    !code ||
    isJunk ||
    isSignalReturn ||
    row.signalFrame ||
    row.cfaExpression ||
    code.tablesOmitFramePointer
  ) {
    return [Base.NotSimple];
  }
  const { sp, fp } = code.arch;
  const [returns, saved] = [ruleFor(row, row.returnRegister), ruleFor(row, fp)];
  const isSlot = (rule: typeof saved): boolean =>
    rule?.kind === RuleKind.Offset && rule.value < 0 && rule.value > -LARGEST_OFFSET;
  const hasBase =
    (row.cfaRegister === sp || row.cfaRegister === fp) && row.cfaOffset > 0 && row.cfaOffset < LARGEST_OFFSET;
  if (!hasBase || !returns || !isSlot(returns) || (saved && !isSlot(saved))) return [Base.NotSimple];
  return [
    row.cfaRegister === sp ? Base.StackPointer : Base.FramePointer,
    row.cfaOffset,
    returns.value,
    saved?.value ?? 0,
  ];
}
