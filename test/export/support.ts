import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect } from "vitest";
import { program, record, run, stackproof } from "../support/tools.ts";

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Playwright turns its background networking off, and here no name resolves either. */
export const launchChromium = () =>
  chromium.launch({ executablePath: "/usr/bin/chromium", args: ["--host-resolver-rules=MAP * ~NOTFOUND"] });

/** The output of a `stacks` command that must succeed. */
export function stacks(folder, ...args) {
  const { status, stdout, stderr } = stackproof(folder, ["stacks", ...args]);
  expect(status, stderr).toBe(0);
  return stdout;
}

export const linesOf = (text) => text.split("\n").slice(0, -1);

export const samplesOf = (folder, ...args) => linesOf(stacks(folder, ...args)).map((line) => JSON.parse(line));

/** Adds up `[key, weight]` pairs. */
export function tally(pairs) {
  const totals = new Map();
  for (const [key, weight] of pairs) totals.set(key, (totals.get(key) ?? 0) + weight);
  return totals;
}

export function parseFolded(text) {
  return tally(
    linesOf(text)
      .map((line) => /^(.*) (\d+)$/.exec(line))
      .map(([, stack, weight]) => [stack, +weight]),
  );
}

/** Makes `fp.data`, `deep.data` (stack copies that are too short) and `two.data` (two events). */
export function recordShapes(folder) {
  const flags = ["-O2", "-g", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"];
  run("gcc", [...flags, "-o", join(folder, "shapes"), program("export-shapes.c")]);
  record(folder, "fp.data", ["-g"], ["./shapes"]);
  record(folder, "deep.data", ["--call-graph", "dwarf,2048"], ["./shapes", "deep"]);
  record(folder, "two.data", ["-g", "-e", "task-clock"], ["./shapes"]);
}

export const AWKWARD_NAMES = [
  "</script><img src=x onerror=alert(1)>",
  "<[u8; 4] as Sum>::sum",
  'quote " and & and \x07 bell',
  "step 2",
  "naïve_名前",
];

/** `perf script` text with one sample in each of `AWKWARD_NAMES`, called from `main`. */
export function writeAwkwardText(folder) {
  const frame = (address, name) => `\t${address.toString(16).padStart(16)} ${name}+0x1 (/nowhere/app)\n`;
  const samples = AWKWARD_NAMES.map(
    (name, index) =>
      `a;b <i>     7     1.00000${index}:       1000 cpu-clock: \n${frame(0x2001 + 16 * index, name)}${frame(0x1001, "main")}\n`,
  );
  writeFileSync(join(folder, "awkward.txt"), samples.join(""));
}
