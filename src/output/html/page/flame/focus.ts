/** What the reader's search, function, zoom and frame come to in a graph. Both kinds of page derive it alike. */
import { type Choices, indexIn, latest } from "../store.ts";
import { type Box, Graph } from "./graph.ts";
import { Matches } from "./matches.ts";
import { type LeafPairs, type Located, locate } from "./places.ts";
import { type Found, Search } from "./search.ts";
import type { Tree } from "./tree.ts";

export interface Focus {
  graph: Graph;
  found: Found | undefined;
  /** The chosen function. */
  fn: number | undefined;
  /** By function: whether it stays bright. Undefined when all do. */
  lit: boolean[] | undefined;
  /** What Enter steps through. */
  matches: Matches | undefined;
  zoomed: Located;
  chosen: Located;
}

/** A stretch of a box in one of the style sheet's colours, of which `lit` stays bright. */
export interface Part {
  colour: string;
  weight: number;
  lit: number;
}

/** How a page shows one box. */
export interface Look {
  parts: Part[];
  /** The weight whose caller is missing. */
  gaps: number;
}

/** `self` is the weight that ends at each node. */
export function focuser(
  tree: Tree,
): (self: Float64Array, choices: Choices, refresh: () => void, pairs?: LeafPairs) => Focus {
  const search = new Search(tree.functions);
  const only = latest((fn: number, withTwin: boolean) =>
    tree.functions.map(({ twin }, index) => index === fn || (withTwin && twin === fn)),
  );
  const graphOf = latest(
    (self: Float64Array, inverted: boolean, around: boolean[] | undefined) => new Graph(tree, self, inverted, around),
  );
  const matchesOf = latest((graph: Graph, lit: boolean[]) => new Matches(graph, (node) => lit[tree.functionOf[node]]));
  const [locateZoom, locateFrame] = [latest(locate), latest(locate)];
  return (self, choices, refresh, pairs) => {
    const found = search.find(choices.search, refresh);
    const fn = indexIn(tree.functions, choices.function);
    const wanted =
      fn === undefined ? found?.matches : only(fn, choices.inlined !== "" || tree.functions[fn].kind === "inlined");
    const inverted = choices.inverted !== "";
    // The reader came for the function's callers, so they are summed, and none is dimmed.
    const graph = graphOf(self, inverted, inverted && fn !== undefined ? wanted : undefined);
    return {
      graph,
      found,
      fn,
      lit: graph.around ? undefined : wanted,
      matches: wanted && matchesOf(graph, wanted),
      zoomed: locateZoom(graph, choices.view, choices.zoom, pairs),
      chosen: locateFrame(graph, choices.view, choices.frame, pairs),
    };
  };
}

export function zoomedBox({ graph, zoomed }: Focus): Box {
  return zoomed.box ?? graph.root;
}
