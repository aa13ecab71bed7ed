import { FormatError } from "../util/errors.ts";
import { lazy } from "../util/memo.ts";
import { lastAtMost } from "../util/search.ts";

/** Half-open ranges that may overlap, each with a value. Add them all before the first query. */
export class Intervals<T> {
  private readonly starts: number[] = [];
  private readonly ends: number[] = [];
  private readonly values: T[] = [];

  constructor(private readonly limit = Infinity) {}

  add(start: number, end: number, value: T): void {
    if (!(end > start)) return;
    if (this.starts.push(start) > this.limit) throw new FormatError("too many address ranges");
    this.ends.push(end);
    this.values.push(value);
  }

  /** The values whose ranges hold a point, in the order in which they were added. */
  at(point: number): T[] {
    return this.overlapping(point, point + 1);
  }

  overlapping(start: number, end: number): T[] {
    const { order, starts, reach, leaves } = this.tree();
    const last = lastAtMost(starts, end - 1);
    const found: number[] = [];
    const visit = (node: number, first: number, count: number): void => {
      if (first > last || reach[node] <= start) return;
      if (count === 1) found.push(order[first]);
      else {
        visit(2 * node, first, count / 2);
        visit(2 * node + 1, first + count / 2, count / 2);
      }
    };
    visit(1, 0, leaves);
    return found.sort((a, b) => a - b).map((index) => this.values[index]);
  }

  /** A binary tree over the ranges sorted by start, in which each node knows the furthest end below it. */
  private readonly tree = lazy(() => {
    const order = this.starts.map((_, index) => index).sort((a, b) => this.starts[a] - this.starts[b]);
    const leaves = 2 ** Math.ceil(Math.log2(order.length || 1));
    const reach = new Float64Array(2 * leaves).fill(-Infinity);
    for (let at = 0; at < order.length; at++) reach[leaves + at] = this.ends[order[at]];
    for (let node = leaves - 1; node > 0; node--) reach[node] = Math.max(reach[2 * node], reach[2 * node + 1]);
    return { order, starts: order.map((index) => this.starts[index]), reach, leaves };
  });
}
