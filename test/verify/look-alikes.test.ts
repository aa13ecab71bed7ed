import { describe, expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { build, DWARF, FP, recordQuickly, samplesOf, stackAt, userFrames } from "./support.ts";

const folder = scratchFolder();

describe.skipIf(perfRefused)("true stacks that look broken", () => {
  test.each(["musl-gcc", "musl-gcc -static"])("a thread's, from %s", (compiler) => {
    const binary = build(folder, "musl", ["core-starts.c"], compiler);
    for (const mode of [FP, DWARF]) {
      const samples = samplesOf(folder, recordQuickly(folder, mode, binary));
      expect(stackAt(samples, "thread_leaf")).toBe("whole: thread_leaf busy_thread");
    }
  });

  test("both threads', just after the system call in clone", () => {
    const binary = build(folder, "spawns", ["core-starts.c"]);
    const samples = samplesOf(folder, recordQuickly(folder, [...DWARF, "-e", "cpu-clock"], binary, "idle"));
    const parents = samples.filter((sample) => sample.frames.some(({ symbol }) => symbol === "kernel_clone"));
    expect(parents.length).toBeGreaterThan(5);
    const inClone = samples.filter((sample) => userFrames(sample)[0]?.address === userFrames(parents[0])[0].address);
    for (const sample of inClone) {
      const names = userFrames(sample).map(({ symbol }) => symbol);
      expect(sample.causes).not.toContain("no-unwind-info");
      expect(sample.verdict).toBe("whole");
      if (sample.tid === sample.pid) expect(names).toEqual(expect.arrayContaining(["spawn", "main"]));
      else expect(names).toHaveLength(1);
    }
  });

  test("those in code that was moved onto anonymous memory", () => {
    const binary = build(folder, "remapped", ["core-remapped.c"]);
    for (const mode of [FP, DWARF]) {
      const samples = samplesOf(folder, recordQuickly(folder, mode, binary));
      expect(stackAt(samples, "moved_leaf")).toBe("whole: moved_leaf moved_caller main");
    }
  });
});
