import type { TraceId } from "../../import/capture/traces.ts";
import { CallTree, type NodeId } from "../../judge/call-tree.ts";
import { causeRootOf, NO_STACK_NAME } from "../../judge/outcomes.ts";
import type { Results, View } from "../../judge/results.ts";
import type { Judgement } from "../../judge/verify/judgement.ts";
import { mayLackOf, wasMended } from "../../query/doubt.ts";
import { remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Outcome, Standing } from "./data.ts";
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
  private readonly outcomeIds = new TupleTable();
  private readonly standings: Standing[] = [];
  private readonly standingIds = new Map<string, number>();
  /** For the traces that were left alone, and for those that were mended. */
  private readonly standingsOfJudged = [new Map<object, number>(), new Map<object, number>()];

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
    this.outcomeOfPair.push(this.outcomeOf(trace, joined));
    this.recorded.push(this.leafOf(recorded, base));
    this.repaired.push(this.leafOf(repaired, cause ? this.under(base, cause) : base));
    return pair;
  }

  private outcomeOf(trace: TraceId, joined: TraceId): number {
    const { results } = this;
    const event = results.capture.traces.event(trace);
    const [recorded, repaired] = [this.standingOf(results.recorded, trace), this.standingOf(results.repaired, joined)];
    const id = this.outcomeIds.intern(event, recorded, repaired);
    this.outcomes[id] ??= { event, recorded: this.standings[recorded], repaired: this.standings[repaired] };
    return id;
  }

  private standingOf(view: View, trace: TraceId): number {
    const [judged, isMended] = [view.outcomeOf(trace), wasMended(this.results, trace)];
    return remember(this.standingsOfJudged[+isMended], judged, () => {
      const standing = {
        verdict: judged.verdict,
        causes: judged.causes,
        mayLack: mayLackOf(this.results, judged, isMended),
      };
      return remember(this.standingIds, JSON.stringify(standing), () => this.standings.push(standing) - 1);
    });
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
