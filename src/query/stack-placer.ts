import { NONE, type StackTable } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import type { CallTree, NodeId } from "./call-tree.ts";

/** Merges stacks into a tree of labels. Most stacks share all but a frame or two with an earlier one. */
export class StackPlacer {
  private readonly parents: Int32Array;
  private readonly judgedFrames: Int32Array;
  private readonly labels: (readonly number[] | undefined)[] = [];
  /** For each stack: the node that it was last placed under plus one, and its own node there. */
  private readonly placed: Int32Array;
  private readonly unplaced: number[] = [];

  /** `labelsOf` labels a judged frame, outermost first. `emptyLabel` stands for a stack that gets none. */
  constructor(
    private readonly tree: CallTree,
    stacks: StackTable,
    private readonly labelsOf: (judgedFrame: number) => readonly number[],
    private readonly emptyLabel: () => number,
  ) {
    this.parents = stacks.parent;
    this.judgedFrames = stacks.judgedFrame;
    this.placed = new Int32Array(2 * stacks.length);
  }

  place(leaf: number, base: NodeId): NodeId {
    const { placed, unplaced, parents, labels, tree } = this;
    let known = leaf;
    for (; known !== NONE && placed[2 * known] !== base + 1; known = parents[known]) unplaced.push(known);
    let node = known === NONE ? base : placed[2 * known + 1];
    for (let stack = unplaced.pop(); stack !== undefined; stack = unplaced.pop()) {
      const judged = this.judgedFrames[stack];
      while (labels.length <= judged) labels.push(undefined);
      labels[judged] ??= this.labelsOf(judged);
      node = tree.descend(node, labels[judged]);
      placed[2 * stack] = base + 1;
      placed[2 * stack + 1] = node;
    }
    return node === base ? tree.child(base, this.emptyLabel()) : node;
  }

  /** The traces under one node go together, since a stack remembers only its last place. */
  placeAll(
    traces: Iterable<number>,
    stackOf: Int32Array,
    baseOf: (trace: number) => NodeId,
    take: (trace: number, leaf: NodeId) => void,
  ): void {
    const byBase = new Map<NodeId, number[]>();
    for (const trace of traces) {
      const base = baseOf(trace);
      (byBase.get(base) ?? remember(byBase, base, () => [])).push(trace);
    }
    for (const [base, members] of byBase) for (const trace of members) take(trace, this.place(stackOf[trace], base));
  }
}
