import { Column } from "../util/column.ts";
import { TupleTable } from "../util/tuple-table.ts";

export type NodeId = number;
export const ROOT: NodeId = 0;

/** Weighted paths of numbered labels, outermost first. A node's id is always above its parent's. */
export class CallTree {
  /** The weight of the paths that end at each node. */
  readonly self = new Column(Float64Array);
  private readonly nodes = new TupleTable();

  constructor() {
    this.nodes.intern(-1, -1, 0);
  }

  get size(): number {
    return this.nodes.size;
  }

  child(parent: NodeId, label: number): NodeId {
    return this.nodes.intern(parent, label, 0);
  }

  descend(from: NodeId, labels: readonly number[]): NodeId {
    let node = from;
    for (let index = 0; index < labels.length; index++) node = this.nodes.intern(node, labels[index], 0);
    return node;
  }

  parent(node: NodeId): NodeId {
    return this.nodes.first(node);
  }

  label(node: NodeId): number {
    return this.nodes.second(node);
  }

  /** Outermost first. */
  path(node: NodeId): number[] {
    const labels: number[] = [];
    for (let at = node; at !== ROOT; at = this.parent(at)) labels.push(this.label(at));
    return labels.reverse();
  }

  /** The weight of the paths that pass through each node. */
  totals(self = this.self): Float64Array {
    const totals = new Float64Array(this.size);
    for (let node = this.size - 1; node >= ROOT; node--) {
      totals[node] += self.get(node);
      if (node !== ROOT) totals[this.parent(node)] += totals[node];
    }
    return totals;
  }

  /** Every node but the root, each before its children, with siblings in the order of their labels' names. */
  preorder(names: readonly string[]): Int32Array {
    const firstChild = new Int32Array(this.size);
    const nextSibling = new Int32Array(this.size);
    for (const node of this.lastNameFirst(names)) {
      nextSibling[node] = firstChild[this.parent(node)];
      firstChild[this.parent(node)] = node;
    }
    const order = new Int32Array(this.size - 1);
    for (let index = 0, node = ROOT; index < order.length; index++) {
      if (firstChild[node] !== ROOT) node = firstChild[node];
      else {
        while (nextSibling[node] === ROOT) node = this.parent(node);
        node = nextSibling[node];
      }
      order[index] = node;
    }
    return order;
  }

  /** A counting sort, since names are few and long while nodes are many. */
  private lastNameFirst(names: readonly string[]): Int32Array {
    const slots = new Int32Array(names.length);
    for (let node = 1; node < this.size; node++) slots[this.label(node)]++;
    let start = 0;
    for (const label of [...names.keys()].sort((a, b) => (names[a] < names[b] ? 1 : -1))) {
      [slots[label], start] = [start, start + slots[label]];
    }
    const sorted = new Int32Array(this.size - 1);
    for (let node = 1; node < this.size; node++) sorted[slots[this.label(node)]++] = node;
    return sorted;
  }
}
