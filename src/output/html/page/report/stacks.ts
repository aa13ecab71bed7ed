import type { Cause } from "../../../../profile/causes.ts";
import { type FrameView, type PageData, type RowKind, Tone } from "../../data.ts";
import { Tree } from "../flame/tree.ts";

export type View = "recorded" | "repaired";

/** The packed tree, with a node of its own for each inlined function. */
export class Stacks extends Tree {
  /** By node. */
  readonly frameViews: Int32Array;
  /** Which of its frame view's functions a node is: 0 for the physical one, whose node is that many before it. */
  readonly levels: Uint16Array;
  /** How many physical frames lead to it. */
  readonly depths: Int32Array;
  /** By row. */
  readonly leaves: Record<View, Int32Array>;

  constructor(readonly data: PageData) {
    const { nodes, frameViews, rows } = data;
    const size = nodes.frameViews.reduce((sum, frameView) => sum + (frameViews[frameView]?.functions.length ?? 1), 0);
    super(data.functions, size);
    this.frameViews = new Int32Array(size);
    this.levels = new Uint16Array(size);
    this.depths = new Int32Array(size);
    this.leaves = { recorded: new Int32Array(rows.recorded.length), repaired: new Int32Array(rows.recorded.length) };
    const innermost = this.expand();
    for (let row = 0, packed = 0; row < rows.recorded.length; row++) {
      packed += rows.recorded[row];
      this.leaves.recorded[row] = innermost[packed];
      this.leaves.repaired[row] = innermost[packed + rows.repaired[row]];
    }
  }

  frameViewOf(node: number): FrameView {
    return this.data.frameViews[this.frameViews[node]];
  }

  /** Tells the samples that have a cause: as recorded, unless only repair brings it. Undefined if it is of no stack. */
  having(cause: Cause): ((outcome: RowKind) => boolean) | undefined {
    const tests = (["recorded", "repaired"] as const).map(
      (view) => (outcome: RowKind) => outcome[view].causes.includes(cause),
    );
    return tests.find((test) => this.data.outcomes.some(test));
  }

  /** A number for each node that depends only on its frame view, worked out once for each of those. */
  byFrameView(value: (frameView: FrameView) => number): (node: number) => number {
    const values = Int32Array.from(this.data.frameViews, value);
    return (node) => values[this.frameViews[node]];
  }

  /** Gives each packed node's innermost node. */
  private expand(): Int32Array {
    const { nodes, frameViews } = this.data;
    const innermost = new Int32Array(nodes.frameViews.length);
    for (let packed = 1, node = 1; packed < innermost.length; packed++) {
      const { functions, tone } = frameViews[nodes.frameViews[packed]];
      const above = innermost[packed - nodes.backToParent[packed]];
      for (let level = 0; level < functions.length; level++, node++) {
        this.attach(node, level === 0 ? above : node - 1, functions[level]);
        this.frameViews[node] = nodes.frameViews[packed];
        this.levels[node] = level;
        this.depths[node] = this.depths[above] + (tone === Tone.Heading ? 0 : 1);
      }
      innermost[packed] = node - 1;
    }
    return innermost;
  }
}
