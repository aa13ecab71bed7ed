import { FormatError } from "../../util/errors.ts";
import { lazy } from "../../util/memo.ts";
import { lastAtMost } from "../../util/search.ts";

/** So few that looking at each is quicker than building the tree. */
const FEW = 8;
/** The same for a search that stops at the first match. */
const SEARCHED_IN_TURN = 512;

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

  /** The last of `at`. */
  lastAt(point: number): T | undefined {
    const { starts, ends } = this;
    if (starts.length > SEARCHED_IN_TURN) return this.at(point).at(-1);
    let index = starts.length - 1;
    while (index >= 0 && !(starts[index] <= point && point < ends[index])) index--;
    return index < 0 ? undefined : this.values[index];
  }

  overlapping(start: number, end: number): T[] {
    if (this.values.length <= FEW) return this.values.filter((_, at) => this.starts[at] < end && this.ends[at] > start);
    const { order, starts, reach, leaves } = this.tree();
    const last = lastAtMost(starts, end - 1);
    const found: number[] = [];
    // Goes leftwards from the last range that starts in time, into each subtree that reaches far enough.
    for (let node = last < 0 ? 0 : leaves + last; node > 0; ) {
      if (reach[node] > start && node < leaves) node = 2 * node + 1;
      else {
        if (reach[node] > start) found.push(order[node - leaves]);
        while (node % 2 === 0) node /= 2;
        node--;
      }
    }
    if (found.length > 1) found.sort((a, b) => a - b);
    return found.map((index) => this.values[index]);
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
