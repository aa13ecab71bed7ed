import { type NodeId, ROOT } from "../analysis/call-tree.ts";
import { remember } from "../util/memo.ts";
import type { FunctionTree, Place, Standing } from "./function-tree.ts";

/** The weight of some places, each stack counted once however often they recur in it. */
export class Sums {
  /** Of the stacks that end there, and of those that pass through. */
  self = 0;
  total = 0;
  selfVariance = 0;
  totalVariance = 0;
  /** The true total lies between these: without the guesses, and with every stack that may lack it. */
  least = 0;
  most = 0;
  /** The greatest number of frames that stand outside it. */
  depth = 0;

  /** The first of them. */
  constructor(readonly place: Place) {}
}

export type KeyOf = (place: Place) => string;

export const byFunction = (place: Pick<Place, "function" | "module">): string => `${place.module}\0${place.function}`;
export const byModule: KeyOf = ({ module }) => module;
export const bySpace: KeyOf = ({ space }) => space;
export const byLine: KeyOf = (place) => `${byFunction(place)}\0${place.file}\0${place.line}`;

/** Sums while the tree is walked. */
class Counter extends Sums {
  /** How many nodes on the current path are its, and how many of those are no guess. */
  onPath = 0;
  surelyOnPath = 0;
  /** The part of `total` from stacks that may lack functions. */
  inLacking = 0;
  mayCall = false;
}

export function sumBy(functions: FunctionTree, keyOf: KeyOf): Map<string, Sums> {
  const { tree, variance, places } = functions;
  const counters = new Map<string, Counter>();
  const counterOf = new Map(places.map((place) => [place, remember(counters, keyOf(place), () => new Counter(place))]));
  for (const [place, counter] of counterOf) counter.mayCall ||= place.mayCall;
  const [totals, variances] = [tree.totals(), tree.totals(variance)];
  let standing: Standing;
  let depth = 0;
  const count = (node: NodeId, direction: 1 | -1): void => {
    const place = functions.placeOf(node);
    const counter = counterOf.get(place) as Counter;
    const mayLack = standing.mayLack[place.space];
    counter.onPath += direction;
    depth += direction;
    if (!(mayLack && functions.isAdded(node))) {
      counter.surelyOnPath += direction;
      if (direction > 0 && counter.surelyOnPath === 1) counter.least += totals[node];
    }
    if (direction < 0) return;
    counter.self += tree.self.get(node);
    counter.selfVariance += variance.get(node);
    if (counter.onPath > 1) return;
    counter.depth = Math.max(counter.depth, depth - 1);
    counter.total += totals[node];
    counter.totalVariance += variances[node];
    if (mayLack) counter.inLacking += totals[node];
  };
  let current = ROOT;
  for (const node of tree.preorder()) {
    for (; current !== tree.parent(node); current = tree.parent(current)) {
      if (!functions.standingOf(current)) count(current, -1);
    }
    current = node;
    if (tree.parent(node) === ROOT) standing = functions.standingOf(node) as Standing;
    else count(node, 1);
  }
  const [user, kernel] = (["user", "kernel"] as const).map((space) =>
    functions.weightOf(({ mayLack }) => mayLack[space]),
  );
  for (const counter of counters.values()) {
    const lacking = counter.place.space === "user" ? user : kernel;
    counter.most = counter.total + (counter.mayCall ? lacking - counter.inLacking : 0);
  }
  return counters;
}
