import { beforeAll, describe, expect, test } from "vitest";
import { describeMisses } from "../../bench/twin/misses.ts";
import { type Outcome, outcomesOf, percentage } from "../../bench/twin/score.ts";
import { recordTwins, type Twins } from "../../bench/twin/twins.ts";
import { buildWorkload } from "../../bench/workloads.ts";
import { perf, perfRefused, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
/** At 0.1%, this many allow for a few samples from the loader's start-up or a thread's exit. */
const ENOUGH_SAMPLES = 4000;
const ROUNDS = 1200;

describe.skipIf(perfRefused)("accuracy against libdw", () => {
  let twins: Twins;
  let outcomes: Outcome[];

  beforeAll(async () => {
    const program = buildWorkload("calc-gcc", folder);
    // A faster machine needs more rounds for as many samples.
    for (let rounds = ROUNDS; !twins || twins.samples < ENOUGH_SAMPLES; rounds *= 2) {
      twins = recordTwins([program, String(rounds)], folder, 4999);
    }
    outcomes = await outcomesOf(twins);
  });

  test("the truth is known for nearly all samples, and many were recorded wrongly", () => {
    expect(outcomes.length / twins.samples).toBeGreaterThan(0.98);
    expect(percentage(outcomes, "Recorded right")).toBeGreaterThan(2);
    expect(percentage(outcomes, "Recorded right")).toBeLessThan(50);
    expect(percentage(outcomes, "Recorded rooted")).toBeLessThan(98);
  });

  test.each([
    ["False trust", 0.1],
    ["False alarm", 1],
    ["Repaired false trust", 0.2],
    ["False frames", 0.5],
    ["Lost frames", 0.2],
    ["8 KiB wrong", 0.2],
  ])("%s is at most %d percent", (figure, limit) => {
    expect(percentage(outcomes, figure), describeMisses(outcomes, figure)).toBeLessThanOrEqual(limit);
  });

  test.each([
    ["Gaps mended", 85],
    ["64 KiB whole", 99.9],
    ["8 KiB whole", 99],
  ])("%s is at least %d percent", (figure, limit) => {
    expect(percentage(outcomes, figure), describeMisses(outcomes, figure)).toBeGreaterThanOrEqual(limit);
  });

  test("perf reads the same samples from each twin", () => {
    const [first, ...others] = [twins.framePointers, twins.fullCopy, twins.shortCopy].map((path) =>
      perf(folder, ["script", "-i", path, "--hide-call-graph", "--ns", "-F", "tid,time"]),
    );
    expect(first.trim().split("\n")).toHaveLength(twins.samples);
    expect(others).toEqual([first, first]);
  });
});
