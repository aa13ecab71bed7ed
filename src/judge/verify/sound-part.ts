/** Where a stack's root is, and how many of its frames are believed. */
import type { CallGraph, CallGraphs } from "../../binary/code/call-graph.ts";
import { isLibc, type Site, SiteKind, type Sites } from "../../binary/code/sites.ts";
import { ThreadFunctions } from "../../binary/code/thread-functions.ts";
import { Ending } from "../../import/capture/segments.ts";
import { ThreadKind } from "../../import/capture/traces.ts";
import { Link } from "../../profile/verdicts.ts";
import { remember } from "../../util/memo.ts";
import { type Loop, repeatingTail } from "./cycles.ts";
import type { Draft } from "./judgement.ts";

/** After an impossible call, this many confirmed ones in a row are no accident. */
const CONVINCING_LINKS = 2;

export class SoundParts {
  private readonly threadFunctions = new Map<CallGraph, ThreadFunctions>();

  constructor(
    private readonly sites: Sites,
    private readonly graphs: CallGraphs,
  ) {}

  /** Sets the stack's `root` and `soundLength`, and gives the loop that the walk fell into, if it did. */
  find(stack: Draft, thread: ThreadKind, isAtLimit: boolean): Loop | undefined {
    let at = stack.firstUser;
    for (; ; at++) {
      if (stack.root < 0 && this.isRootAt(stack, at, thread)) stack.root = at;
      if (at === stack.length - 1) break;
      if (!(stack.root < 0 ? this.goesOn(stack, at, isAtLimit) : this.goesOnBeyondRoot(stack, at))) break;
    }
    stack.soundLength = at + 1;
    const loop = isAtLimit ? this.falseLoop(stack) : undefined;
    if (loop) stack.soundLength = Math.min(stack.soundLength, loop.start + loop.period);
    if (stack.root < 0 && this.endsAtRoot(stack, thread)) stack.root = stack.soundLength - 1;
    return loop;
  }

  /** A program can call `main` and its thread functions like any others, so each needs evidence that it did not. */
  private isRootAt(stack: Draft, at: number, thread: ThreadKind): boolean {
    const site = this.siteAt(stack, at);
    const link = stack.links[at];
    if (site.isRoot) return true;
    const isGap = link === Link.Skipped || link === Link.Doubtful;
    if (!site.isMain) return isGap && this.siteAt(stack, at + 1).isRoot && this.startsThread(site, thread);
    if (link === Link.Confirmed && this.siteAt(stack, at + 1).isRoot) return true;
    return thread !== ThreadKind.Spawned && site.isOnlyStarted;
  }

  /** These roots take a search to find, so they are asked about only where a stack stops. */
  private endsAtRoot(stack: Draft, thread: ThreadKind): boolean {
    const last = this.siteAt(stack, stack.soundLength - 1);
    const isNewThread = last.isAfterClone && stack.spans[stack.spans.length - 1].ending === Ending.Outermost;
    return isNewThread || last.endsChain || this.startsThread(last, thread);
  }

  private startsThread({ routine, image }: Site, thread: ThreadKind): boolean {
    if (!routine || thread === ThreadKind.Main) return false;
    const graph = this.graphs.of(image.program);
    const functions = remember(this.threadFunctions, graph, () => new ThreadFunctions(graph));
    return functions.isOnlyStarted(routine) || (thread === ThreadKind.Spawned && functions.isCalledByNoThread(routine));
  }

  private goesOn(stack: Draft, at: number, isAtLimit: boolean): boolean {
    const link = stack.links[at];
    return link <= Link.Doubtful || (link === Link.Impossible && this.holdsFrom(stack, at + 1, isAtLimit));
  }

  /** Only start-up code lies beyond a root. A fiber inherits a frame pointer whose frames hang together, but are dead. */
  private goesOnBeyondRoot(stack: Draft, at: number): boolean {
    const [site, next] = [this.siteAt(stack, at), this.siteAt(stack, at + 1)];
    const link = stack.links[at];
    if (site.hasNoCaller || link > Link.Doubtful) return false;
    if (link === Link.Confirmed || next.isRoot) return true;
    // A root that only its name shows may be none.
    const isOnlyNamed = this.siteAt(stack, stack.root).kind !== SiteKind.Code;
    return link <= Link.Unseen && (isOnlyNamed || (next.kind !== SiteKind.Code && isLibc(next.image.module.path)));
  }

  /** Whether the frames from an index on hang together well enough to be the real outer stack. */
  private holdsFrom(stack: Draft, first: number, isAtLimit: boolean): boolean {
    for (let at = first; at < stack.length; at++) {
      if (this.siteAt(stack, at).mayBeRoot || at - first >= CONVINCING_LINKS) return true;
      if (stack.links[at] > Link.Skipped) return false;
    }
    return isAtLimit;
  }

  /** Real recursion repeats addresses too, but each of its links holds. */
  private falseLoop(stack: Draft): Loop | undefined {
    const loop = repeatingTail(stack);
    if (!loop) return undefined;
    const { start, period } = loop;
    const turn = Array.from({ length: period }, (_, index) => start + index);
    if (turn.every((at) => this.siteAt(stack, at).isJunk)) return undefined;
    const holds = turn.every((at) => stack.links[at] <= Link.Unseen && !this.siteAt(stack, at).isRoot);
    return holds && stack.soundLength > start ? undefined : loop;
  }

  private siteAt(stack: Draft, at: number): Site {
    return this.sites.of(stack.frames[at]);
  }
}
