import type { Routine } from "../code/routine.ts";
import type { Sites } from "../code/sites.ts";
import type { Profile } from "../profile/profile.ts";
import { NO_STACK, type StackId } from "../profile/stacks.ts";
import type { Address } from "../util/address.ts";
import { Column } from "../util/column.ts";
import { remember } from "../util/memo.ts";
import { Link } from "../verify/judgement.ts";
import type { Links } from "../verify/links.ts";

/** What samples have shown directly below one call. */
export class SeenBelow {
  /** Routines that the call is confirmed to have led to. */
  readonly callees = new Set<Routine>();
  /** Samples by the routine in the next frame down, whether or not there is a gap between them. */
  readonly samples = new Map<Routine, number>();
}

const NOTHING = new SeenBelow();

/** What the recording's other samples show of the code that really ran. */
export class ObservedCalls {
  private readonly byCall = new Map<Routine, Map<Address, SeenBelow>>();
  /** Samples by routine, wherever it is on the stack. */
  readonly samples = new Map<Routine, number>();
  /** Routines seen running under any call through a pointer. */
  readonly calledByPointer = new Set<Routine>();

  constructor(profile: Profile, sites: Sites, links: Links) {
    const { stacks } = profile;
    for (const [stack, samples] of distinctPairs(profile, links)) {
      const { routine, isJunk } = sites.of(stacks.frame(stack));
      if (!routine || isJunk) continue;
      add(this.samples, routine, samples);
      const caller = stacks.parent(stack) === NO_STACK ? undefined : sites.of(stacks.frame(stacks.parent(stack)));
      if (!caller?.routine || !caller.call) continue;
      const byAddress = remember(this.byCall, caller.routine, () => new Map<Address, SeenBelow>());
      const seen = remember(byAddress, caller.address, () => new SeenBelow());
      add(seen.samples, routine, samples);
      if (links.above(stack) !== Link.Confirmed) continue;
      seen.callees.add(routine);
      if (caller.call.target === undefined && caller.call.slot === undefined) this.calledByPointer.add(routine);
    }
  }

  below(caller: Routine, returnAddress: Address): SeenBelow {
    return this.byCall.get(caller)?.get(returnAddress) ?? NOTHING;
  }
}

function add(counts: Map<Routine, number>, routine: Routine, samples: number): void {
  counts.set(routine, (counts.get(routine) ?? 0) + samples);
}

/** One user stack for each distinct pair of a frame and the frame above it, with the samples that have that pair. */
function distinctPairs({ stacks, traces }: Profile, links: Links): [StackId, number][] {
  const byStack = new Float64Array(stacks.size);
  for (let trace = 0; trace < traces.size; trace++) {
    if (traces.user(trace) !== NO_STACK) byStack[traces.user(trace)] += traces.samples[trace];
  }
  const [byPair, examples] = [new Column(Float64Array), new Column(Int32Array)];
  const pairs: number[] = [];
  // A stack is always made after its parent.
  for (let stack = stacks.size - 1; stack >= 0; stack--) {
    if (byStack[stack] === 0) continue;
    const parent = stacks.parent(stack);
    if (parent !== NO_STACK) byStack[parent] += byStack[stack];
    const pair = links.pairOf(stack);
    if (byPair.get(pair) === 0) pairs.push(pair);
    examples.set(pair, stack);
    byPair.add(pair, byStack[stack]);
  }
  return pairs.map((pair) => [examples.get(pair), byPair.get(pair)]);
}
