/** core-busy.c has one chain of calls, so the true stack is known wherever a sample falls. */
import { beforeAll, describe, expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { buildWithLibrary, DWARF, drawAll, FP, ownFrames, recordQuickly, samplesOf, userFrames } from "./support.ts";

const folder = scratchFolder();
const CHAIN = ["library_empty", "inner", "sometimes", "realigns", "outer", "loops", "main"];

const positionOf = ({ symbol }) => CHAIN.indexOf(symbol?.replace(/@plt$/, ""));
const inTheLoop = (samples) =>
  samples.filter((sample) =>
    userFrames(sample)
      .slice(0, 1)
      .some((leaf) => positionOf(leaf) >= 0 && leaf.symbol !== "main"),
  );
const isTrue = (sample) => {
  const positions = ownFrames(sample).map(positionOf);
  return (
    positions.length === CHAIN.length - positions[0] && positions.every((at, index) => at === positions[0] + index)
  );
};

describe.skipIf(perfRefused).each(["gcc", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -m32", "clang -fuse-ld=lld"])(
  "samples at any instruction, from %s",
  (command) => {
    let binary: string;
    beforeAll(() => {
      binary = buildWithLibrary(folder, "busy", "core-busy.c", command);
    });

    test("a walked stack is whole exactly when it is true, and repair makes the rest true", () => {
      const file = recordQuickly(folder, FP, binary);
      const samples = inTheLoop(samplesOf(folder, file));
      expect(new Set(samples.map(isTrue))).toEqual(new Set([true, false]));
      expect(drawAll(samples.filter((sample) => isTrue(sample) !== (sample.verdict === "whole")))).toBe("");
      expect(drawAll(samples.filter(({ causes }) => causes.includes("impossible-call")))).toBe("");
      const repaired = inTheLoop(samplesOf(folder, file, "--repair"));
      expect(drawAll(repaired.filter((sample) => !isTrue(sample) || sample.verdict !== "whole"))).toBe("");
    });

    test("an unwound stack is always true and whole", () => {
      const samples = inTheLoop(samplesOf(folder, recordQuickly(folder, DWARF, binary)));
      expect(samples.length).toBeGreaterThan(20);
      expect(drawAll(samples.filter((sample) => !isTrue(sample) || sample.verdict !== "whole"))).toBe("");
    });
  },
);
