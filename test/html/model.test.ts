/** The page's sums and searches, against the plainest way to get each. No browser is needed. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { amountOf } from "../../src/output/export/amounts.ts";
import { Graph } from "../../src/output/html/page/flame/graph.ts";
import { Matches } from "../../src/output/html/page/flame/matches.ts";
import { locate, placeOf } from "../../src/output/html/page/flame/places.ts";
import { inOrder, withoutOuterWildcards } from "../../src/output/html/page/flame/search.ts";
import { Tree } from "../../src/output/html/page/flame/tree.ts";
import { sum } from "../export/support.ts";

const FUNCTIONS = ["all", "a", "b", "c", "d"].map((name) => ({ name, module: "", kind: "physical" }));
const someFunction = fc.integer({ min: 1, max: 4 });
const someStacks = fc.array(fc.tuple(fc.array(someFunction, { minLength: 1, maxLength: 6 }), fc.nat(1000)), {
  maxLength: 12,
});
const holds = (...parts) => fc.assert(fc.property(...parts), { seed: 18 });

/** Stacks are `[functions from the root, weight]`. None shares a node, so the graph has to merge them. */
function treeOf(stacks) {
  const tree = new Tree(FUNCTIONS, 1 + sum(stacks.map(([path]) => path.length)));
  const self = new Float64Array(tree.size);
  let node = 0;
  const leaves = stacks.map(([path, weight]) => {
    for (const [depth, fn] of path.entries()) tree.attach(++node, depth === 0 ? 0 : node - 1, fn);
    self[node] = weight;
    return node;
  });
  return { tree, self, leaves };
}

const weightWith = (stacks, fn) => sum(stacks.filter(([path]) => path.includes(fn)).map(([, weight]) => weight));

test("a function's total counts each stack once", () => {
  holds(someStacks, (stacks) => {
    const { tree, self } = treeOf(stacks);
    const totals = tree.inclusive(tree.totalsOf(self), FUNCTIONS.length, (node) => tree.functionOf[node]);
    expect([...totals]).toEqual(FUNCTIONS.map((_, fn) => weightWith(stacks, fn)));
  });
});

test("the matches are every box of the function, and each has a place that leads back to it", () => {
  holds(someStacks, someFunction, fc.boolean(), (stacks, fn, inverted) => {
    const { tree, self } = treeOf(stacks);
    const graph = new Graph(tree, self, inverted);
    const { weight, boxes } = new Matches(graph, (node) => tree.functionOf[node] === fn);
    const paths = stacks.filter(([, weight]) => weight > 0).map(([path]) => (inverted ? path.toReversed() : path));
    const places = paths.flatMap((path) =>
      path.flatMap((step, at) => (step === fn && path[at - 1] !== fn ? path.slice(0, at + 1).join(".") : [])),
    );
    expect(weight).toBe(weightWith(stacks, fn));
    expect(boxes.map((box) => placeOf(box, "")).sort()).toEqual([...new Set(places)].sort());
    for (const box of boxes) expect(locate(graph, "", placeOf(box, "")).box).toBe(box);
  });
});

test("a place follows most of its samples into the other view, though a few stay where it was", () => {
  const { tree, self, leaves } = treeOf([
    [[1, 4, 4], 0],
    [[1, 4, 4], 1],
    [[1, 2, 4, 4], 99],
    [[3, 4], 500],
  ]);
  const pairs = (visit) => {
    visit(leaves[0], leaves[1], 1);
    visit(leaves[0], leaves[2], 99);
    visit(leaves[3], leaves[3], 500);
  };
  const found = (place) => placeOf(locate(new Graph(tree, self, false), "repaired", place, pairs).box, "");
  expect(["1.4", "1.4.4", "repaired.1.4"].map(found)).toEqual(["1.2.4", "1.2.4.4", "1.4"]);
});

test("the short cuts for wildcards change no answer", () => {
  const source = fc.string({
    unit: fc.constantFrom(".*", ".*?", "a", "b", "\\.*", "\\\\", "|", "^", "$", "(a.*)", "[.*]"),
    maxLength: 5,
  });
  const names = fc.array(fc.string({ unit: fc.constantFrom("a", "b", ".", "\\"), maxLength: 4 }), { minLength: 20 });
  holds(source, names, (text, list) => {
    const [plain, trimmed] = [new RegExp(text), new RegExp(withoutOuterWildcards(text))];
    const test = inOrder(text) ?? ((name) => trimmed.test(name));
    expect(list.filter(test)).toEqual(list.filter((name) => plain.test(name)));
  });
});

test("amounts keep three figures", () => {
  const times = [0, 999, 1000, 999_499, 999_500, 12_340_000, 2.556e9, 1234e9];
  expect(times.map((time) => amountOf(time, "nanoseconds")).join()).toBe(
    "0 ns,999 ns,1.00 µs,999 µs,1.00 ms,12.3 ms,2.56 s,1234 s",
  );
});
