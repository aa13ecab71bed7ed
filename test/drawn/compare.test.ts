import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { diff } from "../../src/index.ts";
import { diffMarkdown } from "../../src/output/export/diff-markdown.ts";
import { distinctShortName } from "../../src/output/terminal/layout.ts";
import { ManyRunMargins } from "../../src/query/diff/many-runs.ts";
import { excludesZero, mean } from "../../src/query/diff/margins.ts";
import { scalesForSpeed } from "../../src/query/diff/speed.ts";
import { overallOf } from "../../src/query/diff/verdicts.ts";
import { drawingBoard } from "../support/drawn/index.ts";
import { scratchFolder } from "../support/tools.ts";

function randomFrom(seed) {
  let state = seed;
  const uniform = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const poisson = (expected) => {
    if (expected > 30) return Math.round(expected + Math.sqrt(expected) * normal());
    let count = 0;
    for (let left = uniform(); left > Math.exp(-expected); left *= uniform()) count++;
    return count;
  };
  return { normal, poisson };
}

const seriesOf = (before, after) => ({
  before,
  after,
  samplingVariance: [mean(before) / before.length, mean(after) / after.length],
});

/** Forty functions with about 1,000 samples a run. A run's pace varies by 3%, and the third function does `factor` times the work after. */
function simulate({ normal, poisson }, counts, factor) {
  const [before, after] = counts.map((count, side) =>
    Array.from({ length: count }, () => {
      const pace = 1 + 0.03 * normal();
      return Array.from({ length: 40 }, (_, rank) =>
        poisson((pace * (side && rank === 2 ? factor : 1) * 400) / (rank + 1) ** 1.3),
      );
    }),
  );
  const column = (of) => seriesOf(before.map(of), after.map(of));
  const functions = before[0].map((_, rank) => column((run) => run[rank]));
  const whole = column((run) => run.reduce((sum, count) => sum + count));
  const margins = new ManyRunMargins(whole, functions, 0.005, 0);
  return {
    marked: functions.map((series) => excludesZero(margins.ofFunction(series))),
    overall: overallOf(whole, margins),
  };
}

test.each([[[10, 10]], [[6, 9]], [[3, 3]]])("runs of one program raise few false alarms: %j", (counts) => {
  const random = randomFrom(7);
  const trials = Array.from({ length: 200 }, () => simulate(random, counts, 1));
  expect(trials.filter(({ marked }) => marked.includes(true)).length).toBeLessThanOrEqual(10);
  expect(trials.filter(({ overall }) => overall.change.low > 0 || overall.change.high < 0).length).toBeLessThanOrEqual(
    12,
  );
});

test("a function with a tenth of the time is found when it slows by 30%", () => {
  const random = randomFrom(11);
  const trials = Array.from({ length: 50 }, () => simulate(random, [10, 10], 1.3));
  expect(trials.filter(({ marked }) => marked[2]).length).toBeGreaterThanOrEqual(42);
});

/** Ten pairs on a machine whose speed varies by 12%. `later` changes each run of the later side. */
function gaugedRuns({ normal }, follows, later = (run) => run) {
  const run = () => {
    const slowness = Math.exp(0.12 * normal());
    const cpuNs = 1e9 * slowness ** follows * (1 + 0.015 * normal());
    return { cpuNs, wallNs: cpuNs, gaugeNs: 9000 * slowness * (1 + 0.015 * normal()) };
  };
  return [Array.from({ length: 10 }, run), Array.from({ length: 10 }, run).map(later)];
}

function verdictAtOneSpeed(sides) {
  const scales = scalesForSpeed(sides);
  const [before, after] = sides.map((runs, side) => runs.map(({ cpuNs }, at) => cpuNs * (scales?.[side][at] ?? 1)));
  const whole = { before, after, samplingVariance: [0, 0] };
  return overallOf(whole, new ManyRunMargins(whole, [], 0.005, 0)).verdict;
}

const longerBy = (factor) => (run) => ({ ...run, cpuNs: factor * run.cpuNs, wallNs: factor * run.wallNs });

test.each([0, 0.5, 1])(
  "scaling for speed finds a twentieth more work with few false alarms, where time follows it by %d",
  (follows) => {
    const random = randomFrom(5);
    const verdicts = (factor) =>
      Array.from({ length: 400 }, () => verdictAtOneSpeed(gaugedRuns(random, follows, longerBy(factor))));
    expect(verdicts(1).filter((verdict) => /slower|faster/.test(verdict)).length).toBeLessThanOrEqual(20);
    expect(verdicts(1.05).filter((verdict) => verdict === "slower").length).toBeGreaterThanOrEqual(360);
  },
);

test("a command that slows its own core is not excused", () => {
  const random = randomFrom(3);
  expect(scalesForSpeed(gaugedRuns(random, 1))).toBeDefined();
  const inParallel = (run) => ({ ...run, wallNs: run.wallNs / 2 });
  const hot = (run) => ({ ...longerBy(1.4)(run), gaugeNs: 1.4 * run.gaugeNs });
  const ungauged = (run) => ({ ...run, gaugeNs: undefined });
  for (const later of [inParallel, hot, ungauged]) expect(scalesForSpeed(gaugedRuns(random, 1, later))).toBeUndefined();
});

test("the interval is Student's for pairs, and undecided says how many more runs it takes", () => {
  const whole = {
    before: Array(10).fill(100),
    after: [101, 99, 108, 95, 104, 110, 92, 103, 106, 102],
    samplingVariance: [0, 0],
  };
  const { verdict, change, moreRuns, smallestChange } = overallOf(whole, new ManyRunMargins(whole, [], 0, 0));
  // The differences have a mean of 2 and a variance of 280/9, and t is 2.2622 for 9 degrees of freedom.
  const margin = 2.2622 * Math.sqrt(280 / 90);
  expect([change.percent, change.low, smallestChange]).toEqual([
    2,
    expect.closeTo(2 - margin, 3),
    expect.closeTo(margin, 3),
  ]);
  expect([verdict, moreRuns]).toEqual(["undecided", Math.ceil(10 * (margin / 2) ** 2) - 10]);
});

const LEAVES = Array.from({ length: 30 }, (_, at) => `step${at}`);
const program = drawingBoard()(`
  main:     frame, call compile
  compile:  frame, call parse, call optimise
  parse:    frame, work
  optimise: frame, ${LEAVES.map((name) => `call ${name}`).join(", ")}
  ${LEAVES.map((name) => `${name}: frame, work`).join("\n  ")}
`);
const scratch = scratchFolder();

function folderOf(name, perLeaf, parse) {
  const random = randomFrom(name.length);
  const folder = join(scratch, name);
  mkdirSync(folder);
  let options = {};
  for (let run = 1; run <= 10; run++) {
    const leaves = LEAVES.map((leaf) => ({
      stack: `${leaf} optimise compile main`,
      times: 1 + random.poisson(perLeaf),
    }));
    const recording = program.walked({ stack: "parse compile main", times: random.poisson(parse) }, ...leaves);
    copyFileSync(recording.path, join(folder, `${run}.data`));
    options = recording.options;
  }
  writeFileSync(join(folder, "1.data.old"), "what an earlier record left");
  return { folder, options };
}

test("folders are runs, and a change that is spread over leaves is laid at their deepest caller", async () => {
  const [before, after] = [folderOf("old", 6, 300), folderOf("current", 8, 300)];
  const report = await diff(before.folder, after.folder, before.options);
  expect(report).toMatchObject({ runs: 10, verdict: "slower", significant: true, wall: null, warnings: [] });
  expect(report.change.low).toBeLessThan((100 * 60) / 510);
  expect(report.change.high).toBeGreaterThan((100 * 60) / 510);
  expect(report.functions.filter(({ explains }) => explains).map((row) => row.function)).toEqual(["optimise"]);
  expect(report.functions.find((row) => row.function === "parse").verdict).toMatch(/same|undecided/);

  const named = report.functions.map((row) => ({ ...row, function: `${row.function}|\`<b>` }));
  expect(diffMarkdown({ ...report, functions: named }, 20)).toContain("| `` optimise\\|`<b> `` in `");
});

test("an empty folder is named as the cause", async () => {
  mkdirSync(join(scratch, "empty"));
  await expect(diff(join(scratch, "empty"), join(scratch, "empty"))).rejects.toThrow("holds no recording");
});

test.each([
  [
    [
      "std::sort<std::vector<Order, std::allocator<Order>>::iterator, Less<ByPrice>>(int)",
      "std::sort<std::vector<Order, std::allocator<Order>>::iterator, Less<ByDate>>(int)",
    ],
    ["ByPrice", "ByDate"],
  ],
  [
    [
      "reading::a_rather_long_namespace::and_another_one::run",
      "writing::a_rather_long_namespace::and_another_one::run",
    ],
    ["reading", "writing"],
  ],
])("names that would be cut alike show where they differ", (names, parts) => {
  const short = names.map((name) => distinctShortName(name, names, 24));
  expect(short).toEqual(parts.map((part) => expect.stringContaining(part)));
  expect(Math.max(...short.map(({ length }) => length))).toBeLessThanOrEqual(24);
});
