import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { perf, perfRefused, program, run, scratchFolder, stackproof } from "../support/tools.ts";
import { linesOf, stacks, sum } from "./support.ts";

const folder = scratchFolder();

const shareInSvg = (name, ...args) =>
  Number(
    new RegExp(`<title>${name} \\(.*?, <?([\\d.]+)%`).exec(
      stacks(folder, ...args, "--format", "svg").replaceAll("&lt;", ""),
    )?.[1] ?? 0,
  );
const foldedWarning = (...args) => stackproof(folder, ["stacks", ...args, "--format", "folded"]).stderr;

/** Samples are `[period, functions from the leaf]`. */
function writeText(name, samples, event = "page-faults") {
  const frame = (symbol) => `\t1001 ${symbol}+0x1 (/nowhere/app)\n`;
  const sample = ([period, ...stack]) => `app 1 1.000001: ${period} ${event}: \n${stack.map(frame).join("")}\n`;
  writeFileSync(join(folder, name), samples.map(sample).join(""));
}

test("pictures weigh by period, and folded says that its counts mislead", () => {
  writeText("uneven.txt", [[997, "burst", "main"], ...Array(3).fill([1, "trickle", "main"])]);
  expect([shareInSvg("trickle", "uneven.txt"), shareInSvg("trickle", "uneven.txt", "--weight", "samples")]).toEqual([
    0.3, 75,
  ]);
  expect(JSON.parse(stacks(folder, "uneven.txt", "--format", "speedscope")).profiles[0].weights).toEqual([997, 3]);
  stacks(folder, "uneven.txt", "-o", "uneven.pb.gz");
  expect(run("go", ["tool", "pprof", "-raw", join(folder, "uneven.pb.gz")])).toContain("_period/count[dflt]");
  expect(stacks(folder, "uneven.txt", "--format", "folded")).toBe("app;main;burst 1\napp;main;trickle 3\n");
  expect(foldedWarning("uneven.txt")).toMatch(
    /trickle has 75.0% of the samples but 0.3% of the events.*--weight period/,
  );
  for (const weight of ["samples", "period"]) expect(foldedWarning("uneven.txt", "--weight", weight)).toBe("");
});

test("folded notices a function whose error is spread over many callers", () => {
  const callers = Array.from({ length: 200 }, (_, at) => `caller${at}`);
  writeText(
    "spread.txt",
    callers.flatMap((caller) => [
      [1, "light", caller],
      [99, "heavy", caller],
    ]),
  );
  expect(foldedWarning("spread.txt")).toContain("light has 50.0% of the samples but 1.0% of the events");
});

test("folded is silent when uneven periods give the same shares", () => {
  writeText("alike.txt", [
    [990, "a"],
    [1010, "a"],
    [1001, "b"],
    [999, "b"],
  ]);
  expect(foldedWarning("alike.txt")).toBe("");
});

test("text without periods is not drawn in nanoseconds", () => {
  writeText(
    "bare.txt",
    [
      ["", "a"],
      ["", "b"],
    ],
    "cpu-clock",
  );
  expect(stacks(folder, "bare.txt", "--format", "svg")).toContain("<title>all (2 samples, 100%)");
});

test.skipIf(perfRefused)("a recording of page faults is drawn with the shares of perf's own periods", () => {
  run("gcc", ["-O1", "-g", "-fno-omit-frame-pointer", "-o", join(folder, "faults"), program("export-faults.c")]);
  perf(folder, ["record", "-q", "-N", "-e", "page-faults", "-F", "999", "-g", "-o", "faults.data", "./faults"]);
  const lines = linesOf(perf(folder, ["script", "-i", "faults.data", "-G", "-F", "period,ip,sym"]));
  const periodsIn = (name) => sum(lines.filter((line) => line.endsWith(name)).map((line) => Number.parseInt(line, 10)));
  expect(shareInSvg("trickle", "faults.data")).toBeCloseTo((100 * periodsIn(" trickle")) / periodsIn(""), 0);
  expect(shareInSvg("burst", "faults.data")).toBeGreaterThan(90);
});
