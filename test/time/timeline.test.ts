import fc from "fast-check";
import { expect, test } from "vitest";
import { top } from "../../src/index.ts";
import { decodeProfile, encodeProfile } from "../../src/profile/encoding.ts";
import { acrossThreads, mergeTraces } from "../../src/profile/merged-traces.ts";
import { BLOCK_ROWS } from "../../src/profile/sample-blocks.ts";
import { filterProfile, sampleCountOf } from "../../src/profile/subset.ts";
import { emptyTable, selectRows, withParts } from "../../src/profile/tables.ts";
import { parseTimeRange, requiredTimeAxis, selectTime, timeRangeText } from "../../src/profile/time.ts";
import { lanesOf } from "../../src/query/lanes.ts";
import { timeline } from "../../src/query/timeline.ts";
import { top as topOf } from "../../src/query/top.ts";
import { stackproof } from "../support/tools.ts";
import { during, MS, scripts, seeded } from "./script.ts";

const { folder, save, load } = scripts();
const TWO_THREADS = [
  ...during(0, 400, "scan parse main"),
  ...during(700, 1000, "draw main"),
  ...during(200, 600, "pack work", { tid: 8, comm: "packer" }),
];
const selves = ({ functions }) =>
  Object.fromEntries(functions.filter(({ self }) => self > 0).map((row) => [row.function, row.self / MS]));
const sum = (values) => values.reduce((a, b) => a + b, 0);

test.each([
  ["0.1-0.3", { scan: 200, pack: 100 }],
  ["-250ms", { scan: 250, pack: 50 }],
  ["100-300ms", { scan: 200, pack: 100 }],
  ["0.9-", { draw: 100 }],
  ["50%-", { pack: 100, draw: 300 }],
  ["0.95-7", { draw: 50 }],
])("--time %s", async (time, expected) => {
  expect(selves(await top(save(TWO_THREADS), { time }))).toEqual(expected);
});

test("times count from the recording's start, whatever the filters", async () => {
  expect(selves(await top(save(TWO_THREADS), { time: "0-0.25", tids: [8] }))).toEqual({ pack: 50 });
  const { lanes, start } = timeline(await load(TWO_THREADS, { tids: [8] }), { buckets: 10 });
  expect([start, lanes[0].running.findIndex((ns) => ns > 2 * MS)]).toEqual([0, 2]);
});

test.each([
  ["2-3", /outside the recording, which lasts 0\.999 s/],
  ["0.5-0.2", /ends before it begins/],
  ["soon", /no range such as/],
])("--time %s is refused", async (time, message) => {
  await expect(top(save(TWO_THREADS), { time })).rejects.toThrow(message);
});

test("input without times says so", () => {
  const { status, stderr } = stackproof(folder, ["timeline", "-"], { input: "main;leaf 3\n" });
  expect([status, stderr]).toEqual([2, "error: standard input does not say when its samples were taken\n"]);
});

test("two ranges that meet share out the samples, and their lanes hold all of their time", async () => {
  const profile = await load(TWO_THREADS);
  const holds = (edge, buckets) => {
    const parts = [
      { from: 0, to: edge },
      { from: edge, to: 1000 * MS },
    ].map((range) => selectTime(profile, range));
    expect(sum(parts.map(sampleCountOf))).toBe(1100);
    for (const part of [...parts, filterProfile(parts[1], { tids: [7] })]) {
      const { lanes } = lanesOf(part, { by: "thread", buckets });
      expect(sum(lanes.flatMap(({ running }) => [...running])) / MS).toBeCloseTo(sampleCountOf(part), 3);
    }
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: 998 * MS }), fc.integer({ min: 1, max: 300 }), holds), { seed: 1 });
});

test("a printed range holds the one that it was made from", () => {
  const holds = (from, length) => {
    const read = parseTimeRange(timeRangeText({ from, to: from + length }))(1e12);
    return read.from <= from && read.to >= from + length && read.to - read.from <= 1.2 * length + 2000;
  };
  fc.assert(fc.property(fc.nat(), fc.integer({ min: 1, max: 2e9 }), holds), { seed: 1 });
});

/** A busy server: each sample is in some step of some request. */
function serving(random) {
  const steps = ["read", "parse dispatch", "find get dispatch", "hash find set dispatch", "copy reply", "poll"];
  return () => `${steps[Math.floor(random() ** 1.5 * steps.length)]} loop main`;
}

test.each([1, 2, 3])("a steady server has one phase and no bursts: seed %i", async (seed) => {
  const { phases, bursts } = timeline(await load(during(0, 5000, serving(seeded(seed)))), { buckets: 50 });
  expect([phases.length, bursts]).toEqual([1, []]);
});

test.each([280, 25])("a slow request of %i ms is found, though the CPU is as busy as ever", async (length) => {
  const random = seeded(length);
  const usual = serving(random);
  const slow = () => `${random() < 0.6 ? "hash" : "match"} keys dispatch loop main`;
  const samples = during(0, 6000, (ms) => (ms >= 3100 && ms < 3100 + length ? slow() : usual()));
  const { bursts, phases } = timeline(await load(samples), { buckets: 50 });
  expect(bursts.map((burst) => burst.function.function)).toEqual(["keys"]);
  expect(1000 * (bursts[0].end - bursts[0].start)).toBeCloseTo(length, -0.5);
  const inside = await top(save(samples), { time: bursts[0].time });
  expect(inside.functions.find((row) => row.function === "keys").total).toBe(length * MS);
  expect(inside.samples).toBeLessThanOrEqual(length + 2);
  if (length > 100) expect(phases.map(({ start }) => Math.round(100 * start))).toEqual([0, 310, 338]);
});

test("a slow request in one of many threads is found in that thread", async () => {
  const usual = serving(seeded(4));
  const samples = [11, 12, 13, 14, 15, 16, 17, 18].flatMap((tid) =>
    during(0, 1000, (ms) => (tid === 14 && ms >= 500 && ms < 560 ? "sort loop main" : usual()), { tid }),
  );
  expect(timeline(await load(samples), { buckets: 50 }).bursts).toMatchObject([
    { tid: 14, function: { function: "sort" } },
  ]);
});

test("phases are named by what sets them apart, and the chart fits 80 columns", async () => {
  const { phases, waits } = timeline(await load(TWO_THREADS, { tids: [7] }), { buckets: 50 });
  expect(phases.map((phase) => [phase.function?.function, phase.hottest?.function, phase.start.toFixed(2)])).toEqual([
    ["parse", "scan", "0.00"],
    [undefined, undefined, "0.40"],
    ["draw", "draw", "0.70"],
  ]);
  expect(waits).toMatchObject([{ tid: 7, time: "0.399-0.699", function: null }]);
  const many = Array.from({ length: 30 }, (_, at) =>
    during(30 * at, 30 * at + 40, `${"long".repeat(30)}${at % 3} main`, {
      pid: 4000000 + at,
      tid: 4000000 + at,
      comm: "fifteen-letters",
    }),
  );
  const { stdout } = stackproof(folder, ["timeline", save(many.flat())]);
  expect(stdout).toMatch(/30 processes.*18 more.*--time /s);
  expect(stdout.split("\n").filter(({ length }) => length > 80)).toEqual([]);
});

test("speedscope's samples keep their times, with gaps between them", () => {
  const file = JSON.parse(stackproof(folder, ["stacks", save(TWO_THREADS), "--format", "speedscope"]).stdout);
  const outline = ({ samples, weights }) =>
    samples.map((stack, at) => `${file.shared.frames[stack.at(-1)]?.name ?? "gap"} ${weights[at] / MS}`);
  expect(file.profiles.map(outline)).toEqual([
    ["scan 400", "gap 299", "draw 300"],
    ["gap 199", "pack 400"],
  ]);
});

test("a stored profile of several blocks gives the ranges that it gave before it was stored", async () => {
  const few = await load(TWO_THREADS);
  const samples = emptyTable("samples", 3 * BLOCK_ROWS + 5);
  for (let row = 0; row < samples.length; row++) {
    samples.trace[row] = row % few.traces.length;
    samples.timeLow[row] = 1 + 1000 * row;
    samples.count[row] = 1;
    samples.period[row] = row < BLOCK_ROWS ? 1000 : row % 7;
    samples.blocked[row] = row === 9 ? 150 * MS : 0;
  }
  const plain = withParts(few, { samples: () => samples });
  const same = (bytes) => bytes;
  const stored = decodeProfile(Buffer.concat(encodeProfile(plain, same)), "", same, String);
  const digest = (profile, range) => {
    const { traces, samples } = filterProfile(selectTime(profile, range), { tids: [7] });
    const columns = [traces.count, traces.period, samples.trace, samples.timeLow, samples.period, samples.blocked];
    return columns.map((values) => values.reduce((hash, value) => (31 * hash + value) % 1e9, values.length));
  };
  const edge = 1000 * BLOCK_ROWS;
  for (const [from, to] of [
    [0, 1e9],
    [edge, 2 * edge],
    [edge - 1000, 3 * edge + 1],
    [140 * MS, 141 * MS],
  ])
    expect(digest(stored, { from, to })).toEqual(digest(plain, { from, to }));
  // The long wait of the first block reaches into the range.
  expect(sampleCountOf(selectTime(stored, { from: 140 * MS, to: 141 * MS }))).toBe(1001);
});

test("traces that were merged across threads give the same answer, and a filter still tells the threads apart", async () => {
  const few = await load(TWO_THREADS);
  const rows = Int32Array.from({ length: 30_000 }, (_, row) => row % few.traces.length);
  const traces = selectRows("traces", few.traces, rows);
  for (const row of rows.keys()) traces.thread[row] = row % few.threads.length;
  const scattered = few.samples.trace.map((trace, sample) => trace + few.traces.length * (sample % 100));
  const plain = withParts(few, {
    traces: () => traces,
    samples: () => withParts(few.samples, { trace: () => scattered }),
  });
  const same = (bytes) => bytes;
  const stored = decodeProfile(Buffer.concat(encodeProfile(plain, same, mergeTraces(plain))), few.file, same, String);
  expect(acrossThreads(stored).traces.length).toBe(few.traces.length);
  for (const question of [{}, { callers: "scan" }, { by: "thread" }, { repair: false, weight: "samples" }])
    expect(topOf(stored, question)).toEqual(topOf(plain, question));
  const [storedPart, plainPart] = [stored, plain].map((profile) => topOf(filterProfile(profile, { tids: [8] }), {}));
  expect(storedPart).toEqual(plainPart);
  const { length } = requiredTimeAxis(plain);
  const [storedEnd, plainEnd] = [stored, plain].map((profile) =>
    selectTime(selectTime(profile, { from: 0.3 * length, to: length }), { from: 0, to: 0.8 * length }),
  );
  expect(acrossThreads(storedEnd).traces.length).toBeLessThan(storedEnd.traces.length);
  for (const question of [{}, { callers: "scan" }, { by: "thread" }])
    expect(topOf(storedEnd, question)).toEqual(topOf(plainEnd, question));
});
