/** Where the kernel's calls lead. */

import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { type Op, OpKind } from "../../arch/arch.ts";
import { endsBlock } from "../frame-state.ts";
import type { KernelCode, KernelFunction } from "./kernel-code.ts";
import { isThunk, ownerOfColdPart } from "./kinds.ts";

/** Functions that control may arrive in. `open`: others are possible too, through a pointer or code not at hand. */
export interface KernelReach {
  readonly functions: ReadonlySet<KernelFunction>;
  readonly open: boolean;
}

const ANYWHERE: KernelReach = { functions: new Set(), open: true };
const SHORTEST_CALL = 2;
const LONGEST_CALL = 8;
const FUNCTION_ALIGNMENT = 16;
/** The dispatcher of system calls jumps to several hundred. */
const MAX_REACH = 4000;

export class KernelCalls {
  private readonly reachOf = new Map<KernelFunction, KernelReach>();

  constructor(private readonly code: KernelCode) {}

  /** Whether the bytes before a return address call the very start of a function. It takes no decoding. */
  callsDirectly(caller: KernelFunction, returnAddress: Address, callee: KernelFunction): boolean {
    const before = this.code.range(caller, Math.max(caller.start, returnAddress - LONGEST_CALL), returnAddress);
    return this.code.arch.callsEnding(before).some(({ target }) => target === callee.start);
  }

  /** The calls that can leave a return address. Boot may shorten one through a pointer, and pad what is left. */
  endingAt(caller: KernelFunction, address: Address): Op[] {
    const mayEndThere = ({ start, end, target }: Op): boolean =>
      end === address ||
      (target === undefined && !this.code.arch.hasFixedWidth && address >= start + SHORTEST_CALL && address < end);
    return this.code.opsOf(caller).filter((op) => op.kind === OpKind.Call && mayEndThere(op));
  }

  /** What can be running when one of these calls has not yet returned, and has made no call of its own. */
  callees(calls: readonly Op[]): KernelReach {
    const parts = calls.map(({ target, certain }): KernelReach => {
      const entered = target === undefined ? undefined : this.code.functionAt(target);
      const reach = entered ? this.reach(entered) : ANYWHERE;
      return certain ? reach : { ...reach, open: true };
    });
    if (parts.length === 1) return parts[0];
    return { functions: new Set(parts.flatMap((part) => [...part.functions])), open: parts.some((part) => part.open) };
  }

  /** A static key enters a cold part by a jump that is not in the file, so such parts go by their names. */
  includes({ functions }: KernelReach, wanted: KernelFunction): boolean {
    if (functions.has(wanted)) return true;
    const owner = ownerOfColdPart(wanted);
    return owner !== undefined && [...functions].some(({ names }) => names.includes(owner));
  }

  private reach(entered: KernelFunction): KernelReach {
    return remember(this.reachOf, entered, () => {
      const functions = new Set([entered]);
      let open = false;
      for (const routine of functions) {
        if (functions.size > MAX_REACH) return { functions, open: true };
        open ||= isThunk(routine);
        for (const { target, certain } of this.exits(routine)) {
          const next = target === undefined ? undefined : this.code.functionAt(target);
          if (next) functions.add(next);
          open ||= !next || !certain;
        }
      }
      return { functions, open };
    });
  }

  private exits(routine: KernelFunction): Pick<Op, "target" | "certain">[] {
    const { start, end } = routine;
    const ops = this.code.opsOf(routine).filter(({ kind }) => kind <= OpKind.Trap);
    const jumps = ops.filter(
      ({ kind, target }) =>
        (kind === OpKind.Jump || kind === OpKind.Branch || kind === OpKind.TableJump) &&
        (target === undefined || target < start || target >= end),
    );
    // Assembly runs on into the next label. A last call is one that never returns.
    const last = ops.at(-1);
    const runsOn = !last || (!endsBlock(last) && last.kind === OpKind.Branch && end - last.end < FUNCTION_ALIGNMENT);
    return runsOn ? [...jumps, { target: end, certain: true }] : jumps;
  }
}
