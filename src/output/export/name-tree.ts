import { CallTree, type NodeId, ROOT } from "../../analysis/call-tree.ts";
import type { Outcome } from "../../analysis/outcomes.ts";
import type { Results, View } from "../../analysis/results.ts";
import { SampleGroups, threadName } from "../../analysis/sample-groups.ts";
import type { ShownStacks } from "../../analysis/shown-stacks.ts";
import { weigher } from "../../analysis/weights.ts";
import { NO_STACK, type StackId } from "../../profile/stacks.ts";
import type { TraceId } from "../../profile/traces.ts";
import { Column } from "../../util/column.ts";
import { remember } from "../../util/memo.ts";
import { type Label, Labels } from "./labels.ts";
import { causeRootOf, type ExportSettings, NO_STACK_NAME } from "./settings.ts";

/** Stacks merged by the names that a flame graph shows. Most share all but a frame or two with an earlier one. */
export class NameTree {
  readonly tree = new CallTree();
  /** With `settings.checksWeight`: like `tree.self`, but by period. */
  readonly periods = new Column(Float64Array);
  readonly labels: Labels;
  private readonly view: View;
  private readonly stacks: ShownStacks;
  /** For each stack: the node that it was last placed under plus one, and its own node there. */
  private readonly placed: Int32Array;
  private readonly unplaced: StackId[] = [];
  private readonly causeLabels = new Map<Outcome, Label | undefined>();

  constructor(
    results: Results,
    private readonly settings: ExportSettings,
    shown?: (name: string) => string,
  ) {
    this.view = results.view(settings.repair);
    this.stacks = this.view.stacks();
    this.labels = new Labels(results, this.stacks, settings, shown);
    this.placed = new Int32Array(2 * this.stacks.size);
  }

  /** Every sample of some events, under its thread's name. */
  static ofSamples(
    results: Results,
    settings: ExportSettings,
    events: readonly number[],
    shown?: (name: string) => string,
  ): NameTree {
    const names = new NameTree(results, settings, shown);
    const measures = [weigher(results.profile, settings.weight)];
    if (settings.checksWeight) measures.push(weigher(results.profile, "period"));
    const groups = new SampleGroups(results, { repair: settings.repair, keyOf: threadName, measures, events });
    const threads: NodeId[] = [];
    /** Stacks under one node are placed together, since each remembers only its last place. */
    const byBase = new Map<NodeId, number[]>();
    for (let group = 0; group < groups.size; group++) {
      const task = groups.task(group);
      if (!task) continue;
      threads[task.id] ??= names.tree.child(ROOT, names.labels.ofText(threadName(task)));
      const base = names.baseOf(groups.trace(group), threads[task.id]);
      (byBase.get(base) ?? remember(byBase, base, () => [])).push(group);
    }
    for (const [base, members] of byBase) {
      for (const group of members) {
        const leaf = names.place(groups.trace(group), base);
        names.tree.self.add(leaf, groups.sum(group, 0));
        if (settings.checksWeight) names.periods.add(leaf, groups.sum(group, 1));
      }
    }
    return names;
  }

  leafOf(trace: TraceId, under: NodeId): NodeId {
    return this.place(trace, this.baseOf(trace, under));
  }

  /** The node that a trace's frames start from. */
  private baseOf(trace: TraceId, under: NodeId): NodeId {
    if (!this.settings.causeRoot) return under;
    const label = remember(this.causeLabels, this.view.outcomeOf(trace), this.causeLabelOf);
    return label === undefined ? under : this.tree.child(under, label);
  }

  private readonly causeLabelOf = (outcome: Outcome): Label | undefined => {
    const cause = causeRootOf(outcome);
    return cause === undefined ? undefined : this.labels.ofText(cause);
  };

  private place(trace: TraceId, base: NodeId): NodeId {
    const inner = this.stacks.inner(trace);
    let leaf = this.placeStack(this.stacks.user(trace), base);
    for (let index = inner.length - 1; index >= 0; index--) leaf = this.placeStack(inner[index].stack, leaf);
    return leaf === base ? this.tree.child(base, this.labels.ofText(NO_STACK_NAME)) : leaf;
  }

  private placeStack(leaf: StackId, base: NodeId): NodeId {
    const { placed, unplaced, stacks } = this;
    let known = leaf;
    for (; known !== NO_STACK && placed[2 * known] !== base + 1; known = stacks.parent(known)) unplaced.push(known);
    let node = known === NO_STACK ? base : placed[2 * known + 1];
    for (let stack = unplaced.pop(); stack !== undefined; stack = unplaced.pop()) {
      node = this.tree.descend(node, this.labels.ofLeaf(stack));
      placed[2 * stack] = base + 1;
      placed[2 * stack + 1] = node;
    }
    return node;
  }
}
