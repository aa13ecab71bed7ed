import { NO_STACK, type StackId } from "../import/capture/stacks.ts";
import type { TraceId } from "../import/capture/traces.ts";
import { remember } from "../util/memo.ts";
import type { CallTree, NodeId } from "./call-tree.ts";
import type { SampleGroups } from "./sample-groups.ts";
import type { ShownStacks } from "./shown-stacks.ts";

/** Finds the nodes of stacks in a tree of labels. Most stacks share all but a frame or two with an earlier one. */
export class StackPlacer {
  /** For each stack: the node that it was last placed under plus one, and its own node there. */
  private readonly placed: Int32Array;
  private readonly unplaced: StackId[] = [];

  /** `labelsOf` labels a stack's leaf frame, outermost first. `emptyLabel` stands for a trace that gets none. */
  constructor(
    private readonly tree: CallTree,
    private readonly stacks: ShownStacks,
    private readonly labelsOf: (stack: StackId) => readonly number[],
    private readonly emptyLabel: () => number,
  ) {
    this.placed = new Int32Array(2 * stacks.size);
  }

  place(trace: TraceId, base: NodeId): NodeId {
    const inner = this.stacks.inner(trace);
    let leaf = this.placeStack(this.stacks.user(trace), base);
    for (let index = inner.length - 1; index >= 0; index--) leaf = this.placeStack(inner[index].stack, leaf);
    return leaf === base ? this.tree.child(base, this.emptyLabel()) : leaf;
  }

  /** Every group that has samples. Those under one node go together, since a stack remembers only its last place. */
  placeAll(groups: SampleGroups, baseOf: (group: number) => NodeId, take: (group: number, leaf: NodeId) => void): void {
    const byBase = new Map<NodeId, number[]>();
    for (let group = 0; group < groups.size; group++) {
      if (!groups.task(group)) continue;
      const base = baseOf(group);
      (byBase.get(base) ?? remember(byBase, base, () => [])).push(group);
    }
    for (const [base, members] of byBase)
      for (const group of members) take(group, this.place(groups.trace(group), base));
  }

  private placeStack(leaf: StackId, base: NodeId): NodeId {
    const { placed, unplaced, stacks } = this;
    let known = leaf;
    for (; known !== NO_STACK && placed[2 * known] !== base + 1; known = stacks.parent(known)) unplaced.push(known);
    let node = known === NO_STACK ? base : placed[2 * known + 1];
    for (let stack = unplaced.pop(); stack !== undefined; stack = unplaced.pop()) {
      node = this.tree.descend(node, this.labelsOf(stack));
      placed[2 * stack] = base + 1;
      placed[2 * stack + 1] = node;
    }
    return node;
  }
}
