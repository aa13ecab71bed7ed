import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
// The demo as `fix` first wrote it. Every later release must read it the same way, so never make it again.
const released = join(ROOT, "test/fixtures/fixed-v1.data.gz");

test("a fixed recording of version 1 keeps its verdicts, causes and added frames, even without its binaries", () => {
  const report = JSON.parse(stackproof(folder, ["check", released, "--json"]).stdout);
  expect(report.verdicts).toEqual({ whole: 1934, plausible: 0, broken: 620, unknown: 0 });
  expect(report.findings.map(({ cause, samples }) => [cause, samples])).toEqual([
    ["no-frame-pointer", 505],
    ["max-stack", 115],
    ["kernel-not-sampled", 0],
  ]);

  const lines = stackproof(folder, ["stacks", released]).stdout.trimEnd().split("\n");
  const mended = lines.filter((line) => JSON.parse(line).frames.some(({ origin }) => origin === "inferred"));
  expect([lines.length, mended.length]).toEqual([2554, 854]);
});
