import type { Box, Graph } from "./graph.ts";

export const MAX_MATCHES = 200;
const NARROWING = 8;
/** Of the graph. Among boxes too narrow to be seen, any will do. */
const NARROWEST_SEEN = 1 / 4000;

/** Where some nodes are in a graph. */
export class Matches {
  /** Of the stacks that have at least one. */
  readonly weight: number;
  /** By node: whether its stack has one. */
  readonly isUnder: Uint8Array;
  /** The widest boxes that hold one, widest first. Direct recursion counts once. */
  readonly boxes: Box[];

  /** With `part`, only that much of each node's own weight counts towards a box's width. */
  constructor(graph: Graph, isMatch: (node: number) => boolean, part = graph.self) {
    const { size, parents } = graph.tree;
    const matches = new Uint8Array(size);
    const underMatch = new Uint8Array(size);
    let weight = 0;
    let lightest = Number.POSITIVE_INFINITY;
    for (let node = 1; node < size; node++) {
      matches[node] = +isMatch(node);
      underMatch[node] = matches[node] | underMatch[parents[node]];
      if (!underMatch[node] || part[node] === 0) continue;
      weight += part[node];
      lightest = Math.min(lightest, part[node]);
    }
    /** By node: whether the graph, going on from there, can come to a match. */
    const ahead = graph.inverted ? underMatch : matches.slice();
    if (!graph.inverted) for (let node = size - 1; node > 0; node--) ahead[parents[node]] |= ahead[node];
    const holds = (box: Box): boolean => box.nodes.some((node) => matches[node]);
    const weights = part === graph.self ? graph.weights : graph.spread(part);
    const widthOf = ({ nodes, sources }: Box): number =>
      nodes.reduce((sum, node, at) => sum + matches[node] * weights[sources[at]], 0);
    [this.weight, this.isUnder] = [weight, underMatch];
    const widths = new Map<Box, number>();
    // Narrow boxes are many, so they are worked out only if there are too few wide ones, and only until there are enough.
    for (let least = weight; widths.size < MAX_MATCHES && least * NARROWING >= lightest; least /= NARROWING) {
      graph.walk(graph.root, least, (box) => {
        const width = box.parent ? widthOf(box) : 0;
        if (width >= least && !(box.parent?.fn === box.fn && holds(box.parent))) widths.set(box, width);
        const hasEnough = widths.size >= MAX_MATCHES && least < NARROWEST_SEEN * graph.root.weight;
        return !hasEnough && (!box.parent || box.nodes.some((node) => ahead[node]));
      });
    }
    const found = [...widths].map(([box, width]) => ({ box, width }));
    found.sort((a, b) => b.width - a.width || a.box.depth - b.box.depth || a.box.start - b.box.start);
    this.boxes = found.slice(0, MAX_MATCHES).map(({ box }) => box);
  }
}
