import { renameSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { perfRefused, run, scratchFolder } from "../support/tools.ts";
import { build, FP, findingOf, recordQuickly, reportOf, samplesOf, stackAt } from "../verify/support.ts";

const folder = scratchFolder();
const WHOLE = "whole: leaf crowded main";

describe.skipIf(perfRefused)("a binary that is not the one that ran", () => {
  const NO_CACHE = ["--buildid-dir", "absent"];
  const expectUnknown = (file, cause, binary) => {
    const report = reportOf(folder, file, ...NO_CACHE);
    expect(findingOf(report, cause).culprits[0].module).toBe(binary);
    expect(findingOf(report, cause).advice).toContain(binary);
    const own = samplesOf(folder, file, ...NO_CACHE).filter(({ frames }) => frames[0].module === binary);
    expect(new Set(own.map(({ verdict, frames }) => `${verdict} ${frames[0].symbol} ${frames[0].evidence}`))).toEqual(
      new Set(["unknown null unchecked"]),
    );
  };

  test("is missing, until --symfs finds it", () => {
    const binary = build(folder, "moved", ["core-frameless.c"]);
    const file = recordQuickly(folder, FP, binary);
    run("mkdir", ["-p", `${folder}/root${folder}`]);
    renameSync(binary, `${folder}/root${binary}`);
    expectUnknown(file, "missing-binary", binary);
    expect(stackAt(samplesOf(folder, file, ...NO_CACHE, "--symfs", "root"), "leaf")).toBe(WHOLE);
  });

  test("is refused after a rebuild", () => {
    const binary = build(folder, "replaced", ["core-frameless.c"]);
    const file = recordQuickly(folder, FP, binary);
    build(folder, "replaced", ["core-frameless.c"], "gcc -O1");
    expectUnknown(file, "wrong-binary", binary);
  });
});
