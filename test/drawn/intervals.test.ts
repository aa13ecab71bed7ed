import fc from "fast-check";
import { expect, test } from "vitest";
import { top } from "../../src/index.ts";
import { shareWithMargin } from "../../src/output/export/amounts.ts";
import { samplingInterval } from "../../src/query/intervals.ts";
import { drawingBoard } from "../support/drawn/index.ts";

const program = drawingBoard()(`
  main: frame, call left, work
  left: frame, call wild, work
  wild: reuse, work
`);

test.each([
  [115, 0.6, () => 1],
  [400, 0.05, () => 1],
  [300, 0.3, (random) => 1 + 9 * random ** 3],
])("of %i samples with a true share of %f, 95% of the intervals hold the truth", (samples, share, periodOf) => {
  const runs = 1000;
  const draws = fc
    .sample(fc.noBias(fc.nat(1e6)), { seed: samples, numRuns: 2 * runs * samples })
    .map((draw) => draw / 1e6);
  let held = 0;
  for (let run = 0; run < runs; run++) {
    const [part, whole] = [
      { weight: 0, variance: 0 },
      { weight: 0, variance: 0 },
    ];
    for (let sample = 0; sample < samples; sample++) {
      const period = 1e6 * periodOf(draws.pop());
      for (const sums of draws.pop() < share ? [part, whole] : [whole]) {
        sums.weight += period;
        sums.variance += period ** 2;
      }
    }
    const [low, high] = samplingInterval(part, whole);
    held += low <= share * whole.weight && share * whole.weight <= high;
  }
  expect(held / runs).toBeGreaterThan(0.93);
  expect(held / runs).toBeLessThan(0.975);
});

test("a total's interval is around both ends of its range", async () => {
  const period = 1e6;
  const { path, options } = program.walked(
    { stack: "left main", times: 50, period },
    { stack: "wild left main", times: 20, period },
    { stack: "main", times: 30, period },
  );
  const left = (await top(path, options)).functions.find((row) => row.function === "left");
  const inSamples = (interval) => interval.map((end) => Math.round(end / period));
  // Wilson's bounds for 50 and for 70 of 100 are 40.4 to 59.6, and 60.4 to 78.1.
  expect([left.totalRange, left.selfInterval, left.totalInterval].map(inSamples)).toEqual([
    [50, 70],
    [40, 60],
    [40, 79],
  ]);
});

test.each([
  [600, [510, 690], undefined, "60% ±9"],
  [419, [409, 429], undefined, "42%"],
  [236, [233, 239], undefined, "23.6%"],
  [625, [606, 841], [625, 826], "60–85%"],
  [2, [0, 48], undefined, "<1% ±2"],
  [0, [0, 32], undefined, "0%"],
])("%i of 1000, within %j, is printed with the digits that mean something", (weight, interval, range, text) => {
  expect(shareWithMargin(weight, interval, 1000, range)).toBe(text);
});
