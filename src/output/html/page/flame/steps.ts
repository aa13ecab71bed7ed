/** Moves through a graph: to a neighbour, or to the next match. */
import type { Choices, StoreOf } from "../store.ts";
import { type Focus, zoomedBox } from "./focus.ts";
import type { Box, Graph } from "./graph.ts";
import { placeOf } from "./places.ts";

/** A box that is less than this part of the view is too narrow to read. */
const READABLE = 1 / 40;

export function stepThroughMatches(store: StoreOf<Focus>, by: 1 | -1): void {
  const { matches, chosen, graph } = store.shown;
  if (!matches?.boxes.length) return;
  const { boxes } = matches;
  const at = chosen.box ? boxes.indexOf(chosen.box) : -1;
  const box = boxes[at < 0 && by < 0 ? boxes.length - 1 : (at + by + boxes.length) % boxes.length];
  const isReadable = (zoom: Box): boolean => zoom.overlaps(box) && box.weight >= READABLE * zoom.weight;
  const zoom = [zoomedBox(store.shown), graph.root, ...box.lineage].find(isReadable);
  store.set(choosing(store.shown, box, zoom), "step");
}

/** Says whether the key means anything to the graph. */
export function answerKey(store: StoreOf<Focus>, key: string): boolean {
  const { graph, chosen, view } = store.shown;
  const zoomed = zoomedBox(store.shown);
  const from = chosen.box ?? zoomed;
  if (key === "Enter") store.set({ zoom: placeOf(from, view) });
  else if (key === "Backspace") store.set({ zoom: placeOf(zoomed.parent, view) });
  else if (key.startsWith("Arrow")) {
    const to = neighbour(graph, from, key) ?? from;
    store.set(choosing(store.shown, to, to.overlaps(zoomed) ? zoomed : to.parent), "frame");
  } else return false;
  return true;
}

function choosing({ view }: Choices, box: Box, zoom: Box | undefined): Partial<Choices> {
  return { frame: placeOf(box, view), zoom: placeOf(zoom, view) };
}

function neighbour(graph: Graph, box: Box, key: string): Box | undefined {
  if (key === "ArrowLeft" || key === "ArrowRight") {
    const siblings = box.parent ? graph.childrenOf(box.parent) : [];
    return siblings[siblings.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
  }
  if ((key === "ArrowUp") === graph.inverted) return box.parent;
  return graph.childrenOf(box).toSorted((a, b) => b.weight - a.weight)[0];
}
