import { describe, expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { build, DWARF, drawAll, FP, recordQuickly, samplesOf, stackAt, userFrames } from "./support.ts";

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
    // Threads this short-lived get few samples unless the period is shorter still.
    const options = ["--call-graph", "dwarf,1024", "-e", "cpu-clock", "-c", "20000"];
    const samples = samplesOf(folder, recordQuickly(folder, options, binary, "idle"));
    const inClone = samples.filter(
      (sample) => sample.frames[0]?.space === "kernel" && /^_*clone3?$/.test(userFrames(sample)[0]?.symbol),
    );
    const [parents, children] = [true, false].map((isMain) =>
      inClone.filter(({ pid, tid }) => (pid === tid) === isMain),
    );
    expect(drawAll(parents)).toMatch(/^whole:( \(system\))+$/);
    expect(parents.every(({ frames }) => frames.some(({ symbol }) => symbol === "spawn"))).toBe(true);
    // The kernel may sample no new thread this early.
    expect(drawAll(children)).toMatch(/^(whole: \(system\))?$/);
  });

  test("those in code that was moved onto anonymous memory", () => {
    const binary = build(folder, "remapped", ["core-remapped.c"]);
    for (const mode of [FP, DWARF]) {
      const samples = samplesOf(folder, recordQuickly(folder, mode, binary));
      expect(stackAt(samples, "moved_leaf")).toBe("whole: moved_leaf moved_caller main");
    }
  });
});
