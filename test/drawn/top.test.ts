import fc from "fast-check";
import { expect, test } from "vitest";
import { diff, top } from "../../src/index.ts";
import { drawingBoard } from "../support/drawn/index.ts";

const drawProgram = drawingBoard();
const DRAWING = `
  main:  frame, call left, call right, call walk
  left:  frame, call leaf, call wild, work
  right: frame, call other, work
  walk:  frame, call walk, call other
  other: frame, work
  wild:  reuse, work
  leaf:  work
`;
const program = drawProgram(DRAWING);
const samples = (counts) => Object.entries(counts).map(([stack, times]) => ({ stack, times }));
const topOf = (counts, options) => {
  const recording = program.walked(...samples(counts));
  return top(recording.path, { ...recording.options, ...options });
};
const rowOf = ({ functions }, name) => functions.find((row) => row.function === name);
const outline = ({ function: name, total, added, children }) => [
  `${name} ${total}${added ? ` +${added}` : ""}`,
  ...children.map(outline),
];

test("a total counts each stack once, and includes the callers that repair puts back", async () => {
  const report = await topOf({ "leaf left main": 5, "other walk walk walk main": 3, "right main": 2 });
  expect(report).toMatchObject({ schemaVersion: 1, event: "cpu-clock", unit: "ns", total: 10, trusted: 10 });
  expect(report.functions.slice(0, 3).map((row) => `${row.function} ${row.self}`)).toEqual([
    "leaf 5",
    "other 3",
    "right 2",
  ]);
  expect(rowOf(report, "left")).toMatchObject({ self: 0, total: 5, totalRange: [5, 5], module: program.path });
  expect(rowOf(report, "walk")).toMatchObject({ total: 3, totalRange: [3, 3] });
});

test("a derailed stack widens the range of every function that calls anything", async () => {
  const report = await topOf({ "wild left main": 4, "leaf left main": 5, "right main": 1 });
  expect(report.trusted).toBe(6);
  const ranges = Object.fromEntries(
    ["main", "left", "right", "leaf", "wild"].map((name) => [name, rowOf(report, name).totalRange]),
  );
  expect(ranges).toEqual({ main: [6, 10], left: [5, 9], right: [1, 5], leaf: [5, 5], wild: [4, 4] });
});

test("without repair, the range still holds the truth", async () => {
  const report = await topOf({ "leaf left main": 5, "left main": 1 }, { repair: false });
  expect(rowOf(report, "left")).toMatchObject({ total: 1, totalRange: [1, 6] });
  expect(report.trusted).toBe(1);
});

test("the true totals lie inside the ranges, and self is exact", async () => {
  const stacks = [
    "leaf left main",
    "wild left main",
    "left main",
    "other right main",
    "other walk walk main",
    "right main",
  ];
  const holds = async (times, repair) => {
    const report = await topOf(Object.fromEntries(stacks.map((stack, at) => [stack, times[at]])), { repair });
    for (const row of report.functions.filter((row) => DRAWING.includes(`${row.function}:`))) {
      const count = (test) => stacks.reduce((sum, stack, at) => sum + (test(stack.split(" ")) ? times[at] : 0), 0);
      expect(row.self).toBe(count((frames) => frames[0] === row.function));
      expect(row.totalRange[0]).toBeLessThanOrEqual(count((frames) => frames.includes(row.function)));
      expect(row.totalRange[1]).toBeGreaterThanOrEqual(count((frames) => frames.includes(row.function)));
    }
  };
  await fc.assert(fc.asyncProperty(fc.array(fc.nat(3), { minLength: 6, maxLength: 6 }), fc.boolean(), holds), {
    seed: 1,
    numRuns: 40,
  });
});

test("the trees of callers and callees", async () => {
  const counts = { "other right main": 2, "other walk walk main": 3, "leaf left main": 4, "wild left main": 1 };
  const outer = (count) => [`main ${count}`, [`__libc_start_main ${count}`, [`_start ${count}`]]];
  expect(outline((await topOf(counts, { callers: "other" })).callers)).toEqual([
    "other 5",
    ["walk 3", outer(3)],
    ["right 2", outer(2)],
  ]);
  expect(outline((await topOf(counts, { callers: "wild" })).callers)).toEqual([
    "wild 1",
    ["[broken: no-frame-pointer] 1"],
  ]);
  expect(outline((await topOf(counts, { callees: "main" })).callees)).toEqual([
    "main 9",
    ["left 4 +4", ["leaf 4"]],
    ["walk 3", ["other 3"]],
    ["right 2", ["other 2"]],
  ]);
  await expect(topOf(counts, { callers: "le" })).rejects.toThrow(/le could be any of: .*left/);
  await expect(topOf(counts, { callers: "absent" })).rejects.toThrow("no sample has a function called absent");
});

test("kernel time is split off, and a broken user stack hides no kernel function", async () => {
  const recording = program.walked({ stack: "wild left main", kernel: [-0x7e000000], times: 3 }, "right main");
  const report = await top(recording.path, { ...recording.options, by: "thread" });
  expect(report.spaces).toEqual({ user: 1, kernel: 3 });
  expect(report.modules[0]).toMatchObject({ module: "[kernel.kallsyms]", self: 3, total: 3, totalRange: [3, 3] });
  expect(report.threads).toEqual([{ pid: 7, tid: 7, comm: "drawn", total: 4 }]);
});

const rebuilt = drawProgram(`padding: work, work\n${DRAWING}`);
function compare(before, after, options) {
  const [first, second] = [program.walked(...samples(before)), rebuilt.walked(...samples(after))];
  return diff(first.path, second.path, { ...first.options, ...options });
}
const marked = ({ functions }, flag = "significant") => functions.filter((row) => row[flag]).map((row) => row.function);
const USUAL = { "left main": 600, "other right main": 400, "right main": 300, "walk main": 300 };
const scaled = (factor) =>
  Object.fromEntries(Object.entries(USUAL).map(([stack, times]) => [stack, Math.round(times * factor)]));

test("diff matches a renamed build, and marks only what changed in absolute terms", async () => {
  const report = await compare(USUAL, { ...USUAL, "left main": 200 });
  expect(marked(report)).toEqual(["left"]);
  expect(report.functions[0]).toMatchObject({
    module: rebuilt.path,
    before: { self: 600, total: 600 },
    after: { self: 200, total: 200 },
  });
  expect(report.functions.filter((row) => row.function === "other")).toHaveLength(1);
  expect(report.warnings).toEqual([]);
});

test("drift excuses functions but never the total, and a program that runs at half the speed marks all", async () => {
  const drifted = await compare(USUAL, scaled(1.25));
  expect([marked(drifted), drifted.verdict, drifted.noise.drift]).toEqual([[], "slower", 1.25]);
  const halved = await compare(USUAL, scaled(2));
  expect([marked(halved).sort(), halved.significant]).toEqual([["left", "other", "right", "walk"], true]);
});

test("--noise 0 leaves only the noise of sampling", async () => {
  const after = { ...USUAL, "left main": 800 };
  expect([marked(await compare(USUAL, after)), marked(await compare(USUAL, after, { noise: 0 }))]).toEqual([
    [],
    ["left"],
  ]);
});

test("a total that moves only because stacks broke is not marked, and diff says why", async () => {
  const report = await compare(
    { "other right main": 900, "wild left main": 5 },
    { "other right main": 100, "wild left main": 805 },
  );
  expect(marked(report, "totalSignificant").sort()).toEqual(["other", "wild"]);
  expect(report.warnings).toEqual([expect.stringContaining("the stacks differ in quality")]);
});

test("a recording whose periods are all 0 is named as such, and can be compared by samples", async () => {
  const [before, after] = [0, 5].map((period) => program.walked({ stack: "right main", times: 500, period }));
  const { warnings } = await diff(before.path, after.path, before.options);
  expect(warnings).toEqual([`the samples of ${before.path} have no weight; --weight samples compares their number`]);
  expect(await diff(before.path, after.path, { ...before.options, weight: "samples" })).toMatchObject({
    before: { total: 500 },
    after: { total: 500 },
    warnings: [],
  });
});
