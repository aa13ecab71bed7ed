import type { PageFunction } from "../../data.ts";

export const NO_KEY = -1;

/** Stacks that share their callers. Node 0 is the root, which is function 0, and parents come before their children. */
export class Tree {
  readonly parents: Int32Array;
  readonly firstChildren: Int32Array;
  readonly nextSiblings: Int32Array;
  /** By node: an index into `functions`. */
  readonly functionOf: Int32Array;

  constructor(
    readonly functions: PageFunction[],
    readonly size: number,
  ) {
    this.parents = new Int32Array(size);
    this.firstChildren = new Int32Array(size);
    this.nextSiblings = new Int32Array(size);
    this.functionOf = new Int32Array(size);
  }

  attach(node: number, parent: number, fn: number): void {
    this.parents[node] = parent;
    this.nextSiblings[node] = this.firstChildren[parent];
    this.firstChildren[parent] = node;
    this.functionOf[node] = fn;
  }

  /** The functions from a node outwards. */
  pathFrom(leaf: number): number[] {
    const path: number[] = [];
    for (let node = leaf; node > 0; node = this.parents[node]) path.push(this.functionOf[node]);
    return path;
  }

  /** Turns the weight that ends at each node into that which passes through it. */
  totalsOf(self: Float64Array): Float64Array {
    const totals = self.slice();
    for (let node = this.size - 1; node > 0; node--) totals[this.parents[node]] += totals[node];
    return totals;
  }

  /** Of the stacks that have one of some functions. */
  weightWith(self: Float64Array, isWanted: readonly boolean[]): number {
    return this.inclusive(this.totalsOf(self), 1, (node) => (isWanted[this.functionOf[node]] ? 0 : NO_KEY))[0];
  }

  /** For each key: the weight of the stacks that have a node with it. A stack with several counts once. */
  inclusive(totals: Float64Array, keys: number, keyOf: (node: number) => number): Float64Array {
    const { parents, firstChildren, nextSiblings } = this;
    const sums = new Float64Array(keys);
    /** By key: the outermost node that has it on the way to the current one. */
    const holders = new Int32Array(keys);
    const held: number[] = [];
    for (let node = firstChildren[0]; node > 0; ) {
      const key = totals[node] > 0 ? keyOf(node) : NO_KEY;
      if (key !== NO_KEY && holders[key] === 0) {
        sums[key] += totals[node];
        holders[key] = node;
        held.push(key);
      }
      let next = totals[node] > 0 ? firstChildren[node] : 0;
      for (; next === 0 && node > 0; node = parents[node]) {
        if (held.length > 0 && holders[held[held.length - 1]] === node) holders[held.pop() as number] = 0;
        next = nextSiblings[node];
      }
      node = next;
    }
    return sums;
  }
}
