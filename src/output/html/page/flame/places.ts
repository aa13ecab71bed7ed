/** A place is a box, written so that it can be found again: the view it was chosen in, then its path of functions. */
import { remember } from "../../../../util/memo.ts";
import type { PageFunction } from "../../data.ts";
import type { Box, Graph } from "./graph.ts";

/** Visits each stack's leaf in the view that a place was chosen in and in the one on show. */
export type LeafPairs = (visit: (chosen: number, shown: number, weight: number) => void) => void;

export interface Located {
  box?: Box;
  /** The place's function, when the graph has no box for it. */
  missing?: PageFunction;
}

export function placeOf(box: Box | undefined, view: string): string {
  return box?.parent ? [view, ...box.lineage.map(({ fn }) => fn)].filter((part) => part !== "").join(".") : "";
}

/** `pairs` is for views that hold the same samples under different callers. */
export function locate(graph: Graph, view: string, place: string, pairs?: LeafPairs): Located {
  const [, chosenIn = "", steps] = /^(?:([a-z]+)\.)?(\d+(?:\.\d+)*)$/.exec(place) ?? [];
  if (!steps) return {};
  const path = steps.split(".").map(Number);
  const here = chosenIn === view || !pairs ? path : translated(graph, path, pairs);
  const box = here && graph.follow(here);
  return box ? { box } : { missing: graph.tree.functions[path[path.length - 1]] };
}

/** The path at which most of a place's samples have the same call of its function, in the view on show. */
function translated({ tree, inverted }: Graph, path: number[], pairs: LeafPairs): number[] | undefined {
  const fn = path[path.length - 1];
  const votes = new Map<number, { path: number[]; weight: number }>();
  pairs((chosenLeaf, shownLeaf, weight) => {
    const chosen = tree.pathFrom(chosenLeaf);
    if (!path.every((step, depth) => step === chosen[inverted ? depth : chosen.length - 1 - depth])) return;
    // Repair changes a stack's outer end most, so recursive calls are counted from the leaf.
    const calls = callsOf(fn, chosen).indexOf(inverted ? path.length - 1 : chosen.length - path.length);
    const shown = tree.pathFrom(shownLeaf);
    const candidates = callsOf(fn, shown);
    if (candidates.length === 0) return;
    const at = candidates[Math.min(calls, candidates.length - 1)];
    const found = inverted ? shown.slice(0, at + 1) : shown.slice(at).reverse();
    const hash = found.reduce((mixed, step) => Math.imul(mixed ^ step, 0x01000193), 0x811c9dc5);
    remember(votes, hash, () => ({ path: found, weight: 0 })).weight += weight;
  });
  return [...votes.values()].sort((a, b) => b.weight - a.weight)[0]?.path;
}

function callsOf(fn: number, path: number[]): number[] {
  const calls: number[] = [];
  for (let at = path.indexOf(fn); at >= 0; at = path.indexOf(fn, at + 1)) calls.push(at);
  return calls;
}
