/** What the frame pointer register holds at an address, which decides what a frame-pointer walk finds next. */

import type { Address } from "../../util/address.ts";
import { lastAtMost } from "../../util/search.ts";
import { type Arch, type Op, OpKind } from "../arch/arch.ts";
import { type Row, RuleKind, ruleFor } from "../formats/rules/row.ts";

export const FrameState = {
  /** This function's frame record: the walk finds the true caller. */
  Framed: 1,
  /** Whatever the caller left in it: the walk skips one caller or more. */
  Untouched: 2,
  /** Data. */
  Reused: 3,
  /** It depends on the path taken to get here. */
  Mixed: 4,
  /** There are no tables, and no symbol says where the function starts. */
  Unknown: 5,
} as const;
export type FrameState = (typeof FrameState)[keyof typeof FrameState];

const DW_OP_BREG0 = 0x70;

/** The state, where the row alone decides it. A saved frame pointer may or may not have been changed since. */
export function stateByRow(row: Row, arch: Arch): FrameState | undefined {
  const saved = ruleFor(row, arch.fp);
  // GCC leaves a realigned frame's rule in place after `leave`, when only the CFA's rule has changed.
  if (isRealigned(row, arch)) return row.cfaExpression ? FrameState.Framed : undefined;
  if (row.cfaRegister === arch.fp && !row.cfaExpression) {
    return hasFrameRecord(row, arch) && saved?.value === -row.cfaOffset ? FrameState.Framed : FrameState.Reused;
  }
  return saved ? undefined : FrameState.Untouched;
}

/** In a realigned frame, GCC says that the old frame pointer is where the register points. */
export function isRealigned(row: Row, arch: Arch): boolean {
  const saved = ruleFor(row, arch.fp);
  const expression = saved?.kind === RuleKind.Expression ? saved.expression : undefined;
  return expression?.length === 2 && expression[0] === DW_OP_BREG0 + arch.fp && expression[1] === 0;
}

/** Whether the old frame pointer is saved next to the return address, as the walk expects. */
export function hasFrameRecord(row: Row, arch: Arch): boolean {
  if (isRealigned(row, arch)) return true;
  const saved = ruleFor(row, arch.fp);
  const returns = ruleFor(row, row.returnRegister);
  return (
    saved?.kind === RuleKind.Offset &&
    returns?.kind === RuleKind.Offset &&
    returns.value === saved.value + arch.wordSize
  );
}

const UNREACHED = 0;
const STATE_BITS = 3;

/** Follows the frame pointer through a function's branches, from its instructions alone. */
export class FrameFlow {
  private readonly ends: Address[];
  /** The state just before each op, and last of all at the function's end. */
  private readonly states: Uint8Array;
  /** For each op, the op that it branches to inside the function, or -1. */
  private readonly targets: number[];
  private readonly isBranchedTo: Uint8Array;

  constructor(
    private readonly ops: readonly Op[],
    contains: (address: Address) => boolean,
    atEntry: FrameState,
  ) {
    this.ends = ops.map((op) => op.end);
    this.targets = ops.map(({ kind, target, certain }) => {
      const isBranch = (kind === OpKind.Jump || kind === OpKind.Branch) && certain;
      return isBranch && target !== undefined && contains(target) ? this.indexAt(target) : -1;
    });
    this.isBranchedTo = new Uint8Array(ops.length + 1);
    for (const target of this.targets) if (target >= 0) this.isBranchedTo[target] = 1;
    this.states = new Uint8Array(ops.length + 1);
    this.spread(0, atEntry, false);
    // What no branch reaches is a switch case, a landing pad or padding, and runs in the state of the function's body.
    const has = (kind: OpKind): boolean => ops.some((op) => op.kind === kind);
    const inBody = has(OpKind.SetFrame) ? FrameState.Framed : has(OpKind.ClobberFrame) ? FrameState.Mixed : atEntry;
    const atSwitch = this.states[ops.findIndex((op) => op.kind === OpKind.TableJump)] as FrameState;
    const assumed = inBody === FrameState.Framed ? atSwitch || inBody : inBody;
    for (let index = 0; index <= ops.length; index++) {
      if (this.states[index] === UNREACHED) this.spread(index, assumed, true);
    }
  }

  at(address: Address): FrameState {
    return this.states[this.indexAt(address)] as FrameState;
  }

  private indexAt(address: Address): number {
    return lastAtMost(this.ends, address) + 1;
  }

  private spread(first: number, initial: FrameState, onlyUnreached: boolean): void {
    const { ops, states } = this;
    // Each entry is an op's index with a state in its low bits.
    const work = [(first << STATE_BITS) | initial];
    // A call may never return, so where branches lead to what follows it, they go first and decide the framing.
    const afterCalls: number[] = [];
    while (work.length + afterCalls.length > 0) {
      const fromCall = work.length === 0;
      const entry = (fromCall ? afterCalls : work).pop() as number;
      const index = entry >> STATE_BITS;
      const incoming = (entry & ((1 << STATE_BITS) - 1)) as FrameState;
      const old = states[index];
      if (old === incoming || old === FrameState.Mixed) continue;
      if (old !== UNREACHED && (onlyUnreached || (fromCall && incoming === FrameState.Framed))) continue;
      const state = old === UNREACHED ? incoming : FrameState.Mixed;
      states[index] = state;
      if (index === ops.length) continue;
      const op = ops[index];
      const next = (index + 1) << STATE_BITS;
      if (this.targets[index] >= 0) work.push((this.targets[index] << STATE_BITS) | state);
      if (op.kind === OpKind.Call && this.isBranchedTo[index + 1]) afterCalls.push(next | state);
      else if (!endsBlock(op)) work.push(next | after(op, state));
    }
  }
}

export function endsBlock({ kind }: Op): boolean {
  return kind === OpKind.Jump || kind === OpKind.TableJump || kind === OpKind.Return || kind === OpKind.Trap;
}

function after({ kind }: Op, state: FrameState): FrameState {
  if (kind === OpKind.SetFrame) return FrameState.Framed;
  if (kind === OpKind.PopFrame) return FrameState.Untouched;
  if (kind === OpKind.LoadFrame) return state === FrameState.Framed ? FrameState.Untouched : FrameState.Mixed;
  return kind === OpKind.ClobberFrame ? FrameState.Reused : state;
}
