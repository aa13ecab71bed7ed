import type { Routine } from "../code/routine.ts";
import type { Sites } from "../code/sites.ts";
import type { Profile } from "../profile/profile.ts";
import { NO_STACK } from "../profile/stacks.ts";
import type { Address } from "../util/address.ts";
import { remember } from "../util/memo.ts";
import { TupleTable } from "../util/tuple-table.ts";
import { Link } from "../verify/judgement.ts";
import type { Links } from "../verify/links.ts";

const NONE: ReadonlySet<Routine> = new Set();

/** The routines that confirmed frames have shown running under each call. */
export class ObservedCalls {
  private readonly callees = new Map<Routine, Map<Address, Set<Routine>>>();

  constructor({ stacks, frames }: Profile, sites: Sites, links: Links) {
    const seen = new TupleTable();
    for (let stack = 0; stack < stacks.size; stack++) {
      const parent = stacks.parent(stack);
      if (parent === NO_STACK) continue;
      const [lower, upper, known] = [stacks.frame(stack), stacks.frame(parent), seen.size];
      if (seen.intern(lower, upper, 0) < known || frames.module(lower).kind !== "file") continue;
      const [callee, caller] = [sites.of(lower).routine, sites.of(upper)];
      if (!callee || !caller.routine || links.above(stack) !== Link.Confirmed) continue;
      const byAddress = remember(this.callees, caller.routine, () => new Map());
      remember(byAddress, caller.address, () => new Set()).add(callee);
    }
  }

  under(caller: Routine, returnAddress: Address): ReadonlySet<Routine> {
    return this.callees.get(caller)?.get(returnAddress) ?? NONE;
  }
}
