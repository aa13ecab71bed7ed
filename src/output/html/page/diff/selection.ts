/** From the reader's choices to all that a comparison shows. */
import type { DiffPageData } from "../../diff-data.ts";
import type { Explored } from "../flame/explorer.ts";
import { focuser } from "../flame/focus.ts";
import { Graph } from "../flame/graph.ts";
import { Tree } from "../flame/tree.ts";
import { latest, Store, type StoreOf } from "../store.ts";
import { Changes } from "./changes.ts";

export type DiffStore = StoreOf<Explored>;

export function diffStore(data: DiffPageData): DiffStore {
  const { nodes, functions } = data;
  const tree = new Tree(functions, nodes.functions.length);
  for (let node = 1; node < tree.size; node++)
    tree.attach(node, node - nodes.backToParent[node], nodes.functions[node]);
  const [before, after, variance] = [nodes.before, nodes.after, nodes.variance].map((own) => Float64Array.from(own));
  const either = before.map((weight, node) => weight + after[node]);
  const focusOf = focuser(tree);
  const unionOf = latest((inverted: boolean, around: Graph["around"]) => new Graph(tree, either, inverted, around));
  const flip = (): void => store.toggle("view", "before");
  const changesOf = latest(
    (graph: Graph, union: Graph, side: "before" | "after") =>
      new Changes(data, graph, union, { before, after, variance }, side, flip),
  );
  const store: DiffStore = new Store((given, refresh) => {
    const choices = { ...given, view: given.view === "before" ? given.view : "" };
    const focus = focusOf(choices.view ? before : after, choices, refresh);
    const { graph } = focus;
    return {
      ...choices,
      ...focus,
      narrator: changesOf(graph, unionOf(graph.inverted, graph.around), choices.view ? "before" : "after"),
    };
  });
  return store;
}
