import type { Box, Graph } from "./graph.ts";

export const MAX_MATCHES = 200;
const NARROWING = 8;

/** Where some nodes are in a graph. */
export class Matches {
  /** Of the stacks that have at least one. */
  readonly weight: number;
  /** The widest boxes that hold one, widest first. Direct recursion counts once. */
  readonly boxes: Box[];

  constructor(graph: Graph, isMatch: (node: number) => boolean) {
    const { size, parents } = graph.tree;
    const matches = new Uint8Array(size);
    const underMatch = new Uint8Array(size);
    let weight = 0;
    let lightest = Number.POSITIVE_INFINITY;
    for (let node = 1; node < size; node++) {
      matches[node] = +isMatch(node);
      underMatch[node] = matches[node] | underMatch[parents[node]];
      if (!underMatch[node] || graph.self[node] === 0) continue;
      weight += graph.self[node];
      lightest = Math.min(lightest, graph.self[node]);
    }
    /** By node: whether the graph, going on from there, can come to a match. */
    const ahead = graph.inverted ? underMatch : matches.slice();
    if (!graph.inverted) for (let node = size - 1; node > 0; node--) ahead[parents[node]] |= ahead[node];
    const holds = (box: Box): boolean => box.nodes.some((node) => matches[node]);
    this.weight = weight;
    let boxes: Box[] = [];
    // Narrow boxes are many, so they are worked out only if there are too few wide ones.
    for (let least = weight; boxes.length < MAX_MATCHES && least * NARROWING >= lightest; least /= NARROWING) {
      boxes = [];
      graph.walk(graph.root, least, (box) => {
        if (box.parent && holds(box) && !(box.parent.fn === box.fn && holds(box.parent))) boxes.push(box);
        return !box.parent || box.nodes.some((node) => ahead[node]);
      });
    }
    this.boxes = boxes
      .sort((a, b) => b.weight - a.weight || a.depth - b.depth || a.start - b.start)
      .slice(0, MAX_MATCHES);
  }
}
