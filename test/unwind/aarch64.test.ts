/** Recordings of core-aarch64.c, which test/fixtures/make-aarch64.sh remakes. */
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import type { Sample } from "../../src/query/samples.ts";
import { ROOT, run, scratchFolder } from "../support/tools.ts";
import { column, findingOf, reportOf, samplesIn, samplesOf, stackAt } from "../verify/support.ts";

const folder = scratchFolder();
const CACHE = ["--buildid-dir", "cache"];

beforeAll(() => {
  run("tar", ["-xJf", join(ROOT, "test/fixtures/aarch64.tar.xz"), "-C", folder]);
});

describe.each(["framed-fp", "signed-fp", "framed-dwarf", "signed-dwarf", "frameless-dwarf"])("%s", (name) => {
  const isWalked = name.endsWith("fp");
  let samples: Sample[];
  beforeAll(() => {
    samples = samplesOf(folder, `${name}.data`, ...CACHE);
  });

  test("a leaf's caller comes from the link register", () => {
    expect(stackAt(samples, "leaf")).toBe("whole: leaf mid top main");
    const outer = isWalked ? "recorded" : "unwound";
    expect(column(samplesIn(samples, "leaf")[0], "origin")).toEqual(["recorded", "unwound", outer, outer]);
  });

  test("a link register left over from a call adds no frame", () => {
    expect(stackAt(samples, "after_call")).toBe("whole: after_call main");
  });

  test("the vdso is unwound", () => {
    expect(stackAt(samples, "__kernel_clock_gettime")).toBe("whole: (system) read_clock main");
  });

  test("a signal handler leads back to what it interrupted", () => {
    const verdict = isWalked ? "plausible signal-gap" : "whole";
    expect(stackAt(samples, "in_handler")).toBe(`${verdict}: in_handler handler (system) interrupted main`);
  });

  test("no address keeps its authentication bits", () => {
    const addresses = samples.flatMap(({ frames }) => frames.map(({ address }) => Number(address)));
    expect(Math.max(...addresses)).toBeLessThan(2 ** 48);
  });
});

test("a walk without frame pointers gets one caller from the link register, and blames it", () => {
  expect(stackAt(samplesOf(folder, "frameless-fp.data", ...CACHE), "leaf")).toBe("broken no-frame-pointer: leaf mid");
  const { culprits } = findingOf(reportOf(folder, "frameless-fp.data", ...CACHE), "no-frame-pointer");
  expect(culprits).toContainEqual({ module: "/app/frameless", function: "mid", samples: expect.any(Number) });
});

test.each(["signed-fp", "signed-dwarf"])("without the binaries, %s is unknown and not broken", (name) => {
  const { samples, verdicts } = reportOf(folder, `${name}.data`);
  expect(verdicts.unknown).toBe(samples);
});
