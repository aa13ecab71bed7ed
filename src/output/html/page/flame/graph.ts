import type { PageFunction } from "../../data.ts";
import type { Tree } from "./tree.ts";

/** One function at one place in the flame graph. Positions and widths are weights. */
export class Box {
  readonly depth: number;
  start = 0;
  weight = 0;
  /** The nodes that it merges, and for each the node whose weight it brings: itself, or when inverted its leaf. */
  readonly nodes: number[] = [];
  readonly sources: number[] = [];
  children: Box[] | undefined;

  constructor(
    readonly fn: number,
    readonly parent: Box | undefined,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** Itself and the boxes on the way to it, without the root, which would be first. */
  get lineage(): Box[] {
    const boxes: Box[] = [];
    for (let box: Box = this; box.parent; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }

  /** Its part of something that `Graph.spread` has laid out. */
  sumOf(spread: Float64Array): number {
    return this.sources.reduce((sum, source) => sum + spread[source], 0);
  }

  /** Whether zooming to one of the two shows the other. */
  overlaps(other: Box): boolean {
    return this.start < other.start + other.weight && other.start < this.start + this.weight;
  }
}

/** A flame graph. A box's children are worked out when they are first needed. */
export class Graph {
  readonly root = new Box(0, undefined);
  /** By node: the weight that it brings to a box. */
  readonly weights: Float64Array;
  private readonly boxOfFunction: (Box | undefined)[];

  /** By node: the outermost node of `around` on its stack, or 0. */
  private readonly holders: Int32Array | undefined;

  /** `self` is the weight that ends at each node. An inverted graph `around` some functions starts at those, and not at the leaves. */
  constructor(
    readonly tree: Tree,
    readonly self: Float64Array,
    readonly inverted: boolean,
    readonly around?: readonly boolean[],
  ) {
    if (around) {
      const holders = new Int32Array(tree.size);
      for (let node = 1; node < tree.size; node++)
        holders[node] = holders[tree.parents[node]] || (around[tree.functionOf[node]] ? node : 0);
      this.holders = holders;
    }
    this.boxOfFunction = tree.functions.map(() => undefined);
    this.weights = this.spread(self);
    this.root.weight = this.weights[0];
    this.root.nodes.push(0);
    this.root.sources.push(0);
  }

  /** Lays out any amount that ends at nodes as the weights are, for `Box.sumOf`. */
  spread(self: Float64Array): Float64Array {
    if (!this.inverted) return this.tree.totalsOf(self);
    const { holders } = this;
    const amounts = holders ? new Float64Array(self.length) : self.slice();
    if (holders) for (let node = 1; node < self.length; node++) if (holders[node]) amounts[holders[node]] += self[node];
    amounts[0] = amounts.reduce((sum, amount) => sum + amount, 0);
    return amounts;
  }

  functionOf(box: Box): PageFunction {
    return this.tree.functions[box.fn];
  }

  /** In the order of their names, so that a function stays in place from one view to the next. */
  childrenOf(box: Box): Box[] {
    if (box.children) return box.children;
    const { functions } = this.tree;
    const children: Box[] = [];
    box.children = children;
    this.gather(box, children);
    children.sort(({ fn: a }, { fn: b }) => {
      const [first, second] = [functions[a].name, functions[b].name];
      return first === second ? a - b : first < second ? -1 : 1;
    });
    let start = box.start;
    for (const child of children) {
      this.boxOfFunction[child.fn] = undefined;
      child.start = start;
      start += child.weight;
    }
    return children;
  }

  /** The box at the end of a path of functions from the root. */
  follow(path: number[]): Box | undefined {
    let box: Box | undefined = this.root;
    for (const fn of path) box = box && this.childrenOf(box).find((child) => child.fn === fn);
    return box;
  }

  /** Visits, callers first, the boxes that weigh at least `least`. `visit` says whether to go on to a box's children. */
  walk(from: Box, least: number, visit: (box: Box) => boolean): void {
    const waiting = [from];
    for (let box = waiting.pop(); box; box = waiting.pop()) {
      if (!visit(box)) continue;
      for (const child of this.childrenOf(box)) if (child.weight >= least) waiting.push(child);
    }
  }

  private gather(box: Box, children: Box[]): void {
    const { size, parents, firstChildren, nextSiblings } = this.tree;
    if (!this.inverted) {
      for (const node of box.nodes) {
        for (let child = firstChildren[node]; child; child = nextSiblings[child]) this.add(box, children, child, child);
      }
    } else if (box.parent) {
      for (let at = 0; at < box.nodes.length; at++) this.add(box, children, parents[box.nodes[at]], box.sources[at]);
    } else {
      for (let leaf = 1; leaf < size; leaf++) this.add(box, children, leaf, leaf);
    }
  }

  private add(parent: Box, children: Box[], node: number, source: number): void {
    if (this.weights[source] === 0 || node === 0) return;
    const fn = this.tree.functionOf[node];
    let box = this.boxOfFunction[fn];
    if (!box) {
      box = new Box(fn, parent);
      this.boxOfFunction[fn] = box;
      children.push(box);
    }
    box.weight += this.weights[source];
    box.nodes.push(node);
    box.sources.push(source);
  }
}
