/** The trees of one function's callers and callees. */
import { CallTree, type NodeId, ROOT } from "../analysis/call-tree.ts";
import { Column } from "../util/column.ts";
import { InputError } from "../util/errors.ts";
import { remember } from "../util/memo.ts";
import { printable } from "../util/text.ts";
import type { FunctionTree, Place } from "./function-tree.ts";
import { byFunction } from "./sums.ts";

/** A function, and those next to it on the way out or in. */
export interface Relative {
  /** Where a stack's callers are not known, this says why: `[broken: no-frame-pointer]`. */
  function: string;
  module: string;
  total: number;
  /** The part of `total` for which repair added this frame. */
  added: number;
  /** Heaviest first. Those under 0.1% of the tree are left out. */
  children: Relative[];
}

const LEAST_SHARE = 0.001;
const MAX_DEPTH = 256;
const NAMES_TO_OFFER = 8;

/** Each stack counts once, from the function's outermost frame. Direct recursion is one level. */
export function relativesOf(functions: FunctionTree, wanted: string, direction: "callers" | "callees"): Relative {
  const chosen = choosePlaces(functions.places, wanted);
  const { tree } = functions;
  const totals = tree.totals();
  const merged = new MergedTree([...chosen][0]);
  /** By node: its node among the callees plus one, if it is the function's or lies inside that. */
  const inside = new Int32Array(tree.size);
  for (let node = 1; node < tree.size; node++) {
    if (functions.standingOf(node)) continue;
    const outer = inside[tree.parent(node)] - 1;
    if (outer >= ROOT) {
      inside[node] = 1 + (direction === "callees" ? merged.step(outer, functions, node, totals[node]) : ROOT);
    } else if (chosen.has(functions.placeOf(node))) {
      inside[node] = 1 + merged.count(ROOT, totals[node], functions.isAdded(node));
      if (direction === "callees") continue;
      for (let at = tree.parent(node), from = ROOT; at !== ROOT; at = tree.parent(at)) {
        from = merged.step(from, functions, at, totals[node]);
      }
    }
  }
  return merged.nested();
}

type Named = Pick<Place, "function" | "module">;

class MergedTree {
  private readonly tree = new CallTree();
  private readonly totals = new Column(Float64Array);
  private readonly added = new Column(Float64Array);
  private readonly ids = new Map<string, number>();
  private readonly named: Named[] = [];

  constructor(private readonly root: Place) {}

  count(node: NodeId, weight: number, isAdded: boolean): NodeId {
    this.totals.add(node, weight);
    if (isAdded) this.added.add(node, weight);
    return node;
  }

  /** Goes on from one of its own nodes, by what a node of the full tree stands for. */
  step(from: NodeId, functions: FunctionTree, node: NodeId, weight: number): NodeId {
    const standing = functions.standingOf(node);
    if (standing && !standing.heading) return from;
    const named: Named = standing?.heading ? { function: standing.heading, module: "" } : functions.placeOf(node);
    if (byFunction(named) === byFunction(this.namedAt(from))) return from;
    const label = remember(this.ids, byFunction(named), () => this.named.push(named) - 1);
    return this.count(this.tree.child(from, label), weight, !standing && functions.isAdded(node));
  }

  nested(): Relative {
    const { tree, totals } = this;
    const relatives: Relative[] = [];
    const depths = new Int32Array(tree.size);
    for (let node = ROOT; node < tree.size; node++) {
      if (node !== ROOT) depths[node] = depths[tree.parent(node)] + 1;
      if (totals.get(node) < LEAST_SHARE * totals.get(ROOT) || depths[node] > MAX_DEPTH) continue;
      const { function: name, module } = this.namedAt(node);
      relatives[node] = { function: name, module, total: totals.get(node), added: this.added.get(node), children: [] };
      relatives[tree.parent(node)]?.children.push(relatives[node]);
    }
    for (const relative of relatives) relative?.children.sort((a, b) => b.total - a.total);
    return relatives[ROOT];
  }

  private namedAt(node: NodeId): Named {
    return node === ROOT ? this.root : this.named[this.tree.label(node)];
  }
}

/** By the whole name, else by the name without its scope and parameters, else by a part that only one name has. */
function choosePlaces(places: readonly Place[], wanted: string): Set<Place> {
  const tests = [
    (name: string) => name === wanted,
    (name: string) =>
      ["::", " ", "."].some((before) =>
        ["(", "<", "\n"].some((after) => ` ${name}\n`.includes(before + wanted + after)),
      ),
    (name: string) => name.includes(wanted),
  ];
  for (const test of tests) {
    const found = places.filter((place) => test(place.function));
    const names = [...new Set(found.map((place) => place.function))];
    if (names.length === 1) return new Set(found);
    if (names.length === 0) continue;
    const more = names.length > NAMES_TO_OFFER ? `, and ${names.length - NAMES_TO_OFFER} more` : "";
    throw new InputError(printable(`${wanted} could be any of: ${names.slice(0, NAMES_TO_OFFER).join(", ")}${more}`));
  }
  throw new InputError(printable(`no sample has a function called ${wanted}; if it was inlined, add --inline`));
}
