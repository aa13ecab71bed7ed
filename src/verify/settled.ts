import { SiteKind, type Sites } from "../code/sites.ts";
import { NO_STACK, type StackId, type StackTable, Step } from "../profile/stacks.ts";
import { Link } from "./judgement.ts";
import type { Links } from "./links.ts";

const [UNSETTLED, CONFIRMED, ROOTED] = [0, 1, 2];

/** Stacks whose every link is confirmed out to a root. Most stacks are a few frames on top of one of these. */
export class SettledStacks {
  private readonly states: Uint8Array;

  constructor(stacks: StackTable, sites: Sites, links: Links) {
    this.states = new Uint8Array(stacks.size);
    for (let stack = 0; stack < this.states.length; stack++) {
      const parent = stacks.parent(stack);
      const above = parent === NO_STACK ? CONFIRMED : this.states[parent];
      if (above === UNSETTLED || stacks.step(stack) === Step.Join) continue;
      const site = sites.of(stacks.frame(stack));
      if (site.kind !== SiteKind.Code || site.isJunk || links.above(stack) > Link.Confirmed) continue;
      this.states[stack] = above === ROOTED || site.isRoot ? ROOTED : CONFIRMED;
    }
  }

  has(stack: StackId): boolean {
    return stack !== NO_STACK && stack < this.states.length && this.states[stack] === ROOTED;
  }
}
