import { CallTree, type NodeId } from "../../analysis/call-tree.ts";
import { causeRootOf, NO_STACK_NAME } from "../../analysis/outcomes.ts";
import type { Results } from "../../analysis/results.ts";
import type { TraceId } from "../../profile/traces.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Judgement } from "../../verify/judgement.ts";
import type { Outcome } from "./data.ts";
import type { FrameViews } from "./frame-views.ts";

/** Pairs of a recorded stack and its repaired form, as nodes of one tree of frame views. */
export class PackedStacks {
  readonly tree = new CallTree();
  readonly outcomes: Outcome[] = [];
  /** By pair. */
  readonly recorded: NodeId[] = [];
  readonly repaired: NodeId[] = [];
  readonly outcomeOfPair: number[] = [];
  private readonly pairs = new TupleTable();
  private readonly outcomeIds = new Map<string, number>();

  constructor(
    private readonly results: Results,
    private readonly frameViews: FrameViews,
  ) {}

  under(parent: NodeId, heading: string): NodeId {
    return this.tree.child(parent, this.frameViews.heading(heading));
  }

  pairOf(trace: TraceId, joined: TraceId, base: NodeId): number {
    const pair = this.pairs.intern(trace, joined, base);
    if (pair < this.recorded.length) return pair;
    const [recorded, repaired] = [this.results.recorded.judgementOf(trace), this.results.repaired.judgementOf(joined)];
    const cause = causeRootOf(repaired);
    this.outcomeOfPair.push(this.outcomeOf(this.results.profile.traces.event(trace), recorded, repaired));
    this.recorded.push(this.leafOf(recorded, base));
    this.repaired.push(this.leafOf(repaired, cause ? this.under(base, cause) : base));
    return pair;
  }

  private outcomeOf(event: number, ...stacks: [Judgement, Judgement]): number {
    const [recorded, repaired] = stacks.map(({ verdict, causes }) => ({ verdict, causes }));
    const key = `${event} ${recorded.verdict} ${recorded.causes} ${repaired.verdict} ${repaired.causes}`;
    return remember(this.outcomeIds, key, () => this.outcomes.push({ event, recorded, repaired }) - 1);
  }

  private leafOf(stack: Judgement, base: NodeId): NodeId {
    let node = base;
    for (let at = stack.length - 1; at >= 0; at--) {
      const frameView = this.frameViews.idOf(stack, at);
      if (this.frameViews.list[frameView].functions.length > 0) node = this.tree.child(node, frameView);
    }
    return node === base ? this.under(base, NO_STACK_NAME) : node;
  }
}
