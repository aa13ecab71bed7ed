/** Each function's weights in a scope. They equal those of `top`, which sums in the same way outside a browser. */
import { Tone } from "../../data.ts";
import { NO_KEY } from "../flame/tree.ts";
import { latest } from "../store.ts";
import type { Scope } from "./scope.ts";
import type { View } from "./stacks.ts";

export interface Sums {
  fn: number;
  self: number;
  /** Of the stacks that show it. */
  total: number;
  /** The true total lies between these: without the guesses, and with every stack that may lack it. */
  least: number;
  most: number;
}

/** By function. Without `withInlined`, an inlined function's weight stays with the physical one. */
export function totalsIn(
  scope: Scope,
  self: Float64Array,
  withInlined: boolean,
  counts?: (node: number) => number,
): Float64Array {
  const { stacks } = scope;
  const { functions, functionOf, levels } = stacks;
  const keyOf = (node: number): number =>
    (withInlined || levels[node] === 0) && counts?.(node) !== 0 ? functionOf[node] : NO_KEY;
  return stacks.inclusive(stacks.totalsOf(self), functions.length, keyOf);
}

const latestRanges = latest(ranges);

export function sumsIn(scope: Scope, view: View, withInlined: boolean): Sums[] {
  const { functions, functionOf, levels, size } = scope.stacks;
  const selfOfNode = scope.selfIn(view);
  const totals = totalsIn(scope, selfOfNode, withInlined);
  const selves = new Float64Array(functions.length);
  for (let node = 1; node < size; node++)
    selves[functionOf[withInlined ? node : node - levels[node]]] += selfOfNode[node];
  const rangeOf = latestRanges(scope, withInlined);
  return [...totals.keys()]
    .filter((fn) => totals[fn] > 0 && functions[fn].kind !== "heading")
    .map((fn) => {
      const [total, [least, most]] = [totals[fn], rangeOf(fn)];
      return { fn, self: selves[fn], total, least: Math.min(least, total), most: Math.max(most, total) };
    });
}

/** Repair knows best where the truth lies, so ranges come from its stacks in either view. */
function ranges(scope: Scope, withInlined: boolean): (fn: number) => [least: number, most: number] {
  const { functions } = scope.stacks;
  const isRecorded = scope.stacks.byFrameView(({ tone }) => +(tone !== Tone.Added));
  const totals = totalsIn(scope, scope.selfIn("repaired"), withInlined);
  const doubtIn = (space: "user" | "kernel"): { all: number; shown?: Float64Array; sure?: Float64Array } => {
    const all = scope.weightOf(({ repaired }) => repaired.mayLack[space]);
    if (all === 0) return { all };
    const self = scope.selfWhere("repaired", ({ repaired }) => repaired.mayLack[space]);
    return { all, shown: totalsIn(scope, self, withInlined), sure: totalsIn(scope, self, withInlined, isRecorded) };
  };
  const doubts = { user: doubtIn("user"), kernel: doubtIn("kernel") };
  return (fn) => {
    const { hidesIn } = functions[fn];
    if (!hidesIn) return [totals[fn], totals[fn]];
    const { all, shown, sure } = doubts[hidesIn];
    const certain = totals[fn] - (shown?.[fn] ?? 0);
    return [certain + (sure?.[fn] ?? 0), certain + all];
  };
}
