/**
 * libgcc's `_Unwind_RaiseException` and its kin enter a handler by way of their own epilogue. They first overwrite
 * the registers and the return address that they saved with the handler's, so their frame no longer leads to their caller:
 *
 *     call uw_init_context
 *     call _Unwind_RaiseException_Phase2     finds the handler; the frame is intact
 *     jne  failed
 *     call uw_install_context_1              overwrites the frame
 *     call _Unwind_DebugHook
 *     pop ..., jmp *%rcx
 */
import type { Address } from "../../util/address.ts";
import { type Arch, type Op, OpKind } from "../arch/arch.ts";
import { type Row, ruleFor } from "../formats/rules/row.ts";
import { endsBlock } from "./frame-state.ts";

export interface Stretch {
  readonly start: Address;
  readonly end: Address;
}

/** Of such a function: the code that runs while its frame is overwritten. */
export function overwritingCode(ops: readonly Op[], bounds: Stretch): Stretch[] {
  const isCall = (index: number): boolean => ops[index]?.kind === OpKind.Call;
  return ops.flatMap((_, last) => {
    const after = isCall(last) ? reachableFrom(ops, bounds, last + 1) : [];
    if (after.some(isCall) || !after.some((index) => returns(ops[index]))) return [];
    let first = ops.findLastIndex((_, index) => index < last && isCall(index));
    while (isCall(first - 1)) first--;
    const leadingTo = (index: number): Stretch => ({
      start: ops[index - 1]?.end ?? bounds.start,
      end: ops[index].end,
    });
    return [{ start: ops[Math.max(first, 0)].start, end: ops[last].end }, ...after.map(leadingTo)];
  });
}

/** No other function saves these registers and not the rest of those that a call may change. libgcc may have no names. */
export function handsOverExceptions(rows: readonly Row[], { exceptionRegisters }: Arch): boolean {
  const { first, second, unrelated } = exceptionRegisters;
  return (
    rows.some((row) => ruleFor(row, first) && ruleFor(row, second)) && !rows.some((row) => ruleFor(row, unrelated))
  );
}

function returns({ kind, target, certain }: Op): boolean {
  return kind === OpKind.Return || (kind === OpKind.Jump && (target === undefined || !certain));
}

/** Indexes of ops. */
function reachableFrom(ops: readonly Op[], bounds: Stretch, first: number): number[] {
  const reached = new Set([first]);
  for (const index of reached) {
    const op = ops[index];
    if (!op || op.kind === OpKind.Call) continue;
    const { kind, target = 0, certain } = op;
    if ((kind === OpKind.Jump || kind === OpKind.Branch) && certain && target >= bounds.start && target < bounds.end)
      reached.add(ops.findIndex(({ end }) => end > target));
    if (!endsBlock(op)) reached.add(index + 1);
  }
  return [...reached].filter((index) => ops[index]);
}
