import { SiteKind, type Sites } from "../../binary/code/sites.ts";
import { NO_STACK, type StackId, type StackTable, Step } from "../../import/capture/stacks.ts";
import { Link } from "../../profile/verdicts.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { lacksSomething } from "./jit-links.ts";
import type { Links } from "./links.ts";

const Part = {
  Undecided: 0,
  /** Its caller is confirmed, and there is no more to say of it. */
  Plain: 1,
  /** What happens between it and the next frame depends on those two alone. */
  Eventful: 2,
  /** A root, or a frame where the stack may break: all the frames beyond it matter. */
  Base: 3,
} as const;

export type OutlineId = number;
const NO_OUTLINE: OutlineId = -1;

/**
 * What is left of each user stack without its plain frames: a base, and the eventful steps inside it. Stacks with one
 * outline have the same problems and gain the same frames from repair, and there are ten times fewer outlines.
 */
export class Outlines {
  private readonly byStack: Int32Array;
  /** The outline further out and a pair of frames, or else `NO_OUTLINE` and a base's stack. */
  private readonly outlines = new TupleTable();

  constructor(
    private readonly stacks: StackTable,
    private readonly sites: Sites,
    private readonly links: Links,
  ) {
    const pairs = links.pairsOfStacks();
    const byStack = new Int32Array(stacks.size);
    const parts = new Uint8Array(links.pairCount);
    for (let stack = 0; stack < byStack.length; stack++) {
      const pair = pairs[stack];
      parts[pair] ||= this.partOf(stack);
      if (parts[pair] === Part.Base) byStack[stack] = this.outlines.intern(NO_OUTLINE, stack, 0);
      else if (parts[pair] === Part.Plain) byStack[stack] = byStack[stacks.parent(stack)];
      else byStack[stack] = this.outlines.intern(byStack[stacks.parent(stack)], pair, 0);
    }
    this.byStack = byStack;
  }

  /** False for a stack that repair made later. */
  has(stack: StackId): boolean {
    return stack !== NO_STACK && stack < this.byStack.length;
  }

  of(stack: StackId): OutlineId {
    return this.byStack[stack];
  }

  /** Whether the stack's leaf is a plain frame. */
  isPlain(stack: StackId): boolean {
    const parent = this.stacks.parent(stack);
    return parent !== NO_STACK && this.byStack[parent] === this.byStack[stack];
  }

  isBase(stack: StackId): boolean {
    const outline = this.byStack[stack];
    return this.outlines.first(outline) === NO_OUTLINE && this.outlines.second(outline) === stack;
  }

  /** The outermost of the plain frames that follow one another from this one on, or itself if it is not plain. */
  endOfPlainRun(stack: StackId): StackId {
    let last = stack;
    for (let at = stack; this.isPlain(at); at = this.stacks.parent(at)) last = at;
    return last;
  }

  private partOf(stack: StackId): number {
    const { stacks } = this;
    const site = this.sites.of(stacks.frame(stack));
    const link = this.links.above(stack);
    const hasCode = site.kind === SiteKind.Code || site.jit?.body !== undefined;
    const isOrdinary =
      hasCode && !site.isJunk && !site.wasWritable && stacks.step(stack) !== Step.Join && !site.mayBeRoot;
    if (!isOrdinary || link === Link.None || link > Link.Doubtful) return Part.Base;
    return link === Link.Confirmed && !(site.jit && lacksSomething(site.jit)) ? Part.Plain : Part.Eventful;
  }
}
