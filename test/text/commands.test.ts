import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { scratchFolder, stackproof } from "../support/tools.ts";
import { fixture } from "./support.ts";

const folder = scratchFolder();
const SAMPLE = [
  "app 7 1.000001: 1000 cycles:",
  "\t            1100 leaf+0x1 (/nowhere/app)",
  "\t               0 [unknown] ([unknown])",
  "\n",
].join("\n");
const REPORT = [
  "# Samples: 40  of event 'cycles'",
  "   100.00%  app  app  [.] leaf",
  "      ---leaf",
  "         |--75.00%--a",
  "          --25.00%--b",
].join("\n");
const piped = (input, ...args) => stackproof(folder, [...args, "-"], { input });

test("check reads compressed text from a pipe, and names the first line that it did not understand", () => {
  const { status, stdout, stderr } = piped(gzipSync(`Hello,\n\n${SAMPLE}${SAMPLE}Bye\n`), "check", "--json");
  expect([status, stderr]).toEqual([0, expect.stringContaining("2 lines not understood; the first is line 1: Hello,")]);
  const report = JSON.parse(stdout);
  expect([report.samples, report.verdicts.broken]).toEqual([2, 2]);
  expect(report.findings).toContainEqual(expect.objectContaining({ cause: "zero-frames", samples: 2 }));
});

test("text with no stacks exits 2 and names the forms", () => {
  const { status, stderr } = piped("Dear all,\nit is slow.\n", "check");
  expect([status, stderr]).toEqual([2, expect.stringMatching(/no stacks.*perf script.*perf trace.*perf report/)]);
});

test("--pid matches the only number that was printed", () => {
  writeFileSync(join(folder, "two.txt"), SAMPLE + SAMPLE.replace("app 7", "app 8"));
  expect(JSON.parse(stackproof(folder, ["check", "two.txt", "--json", "--pid", "8"]).stdout).samples).toBe(1);
});

test("a report's weights reach the verdicts and the exports", () => {
  expect(JSON.parse(piped(REPORT, "check", "--json").stdout).verdicts.unknown).toBe(40);
  const folded = piped(REPORT, "stacks", "--format", "folded").stdout;
  expect(folded.trim().split("\n").sort()).toEqual(["app;a;leaf 30", "app;b;leaf 10"]);
});

test("our own folded stacks come back as they went out", () => {
  const lines = [
    ":12;main;a [inferred];b 3",
    "Web Content;[broken: cycle];f(int, char) const;[libc.so.6] 7",
    "[unknown];[no stack] 2",
  ];
  const { stdout } = piped(lines.join("\n"), "stacks", "--format", "folded");
  expect(stdout.trim().split("\n").sort()).toEqual(lines.sort());
});

test("top does not take offcputime's microseconds for a number of waits", () => {
  expect(piped(fixture("libbpf-0.26-offcputime"), "top").stdout).toMatch(/^standard input: [\d.]+ m?s blocked\n/);
});

test("top gives offcputime's microseconds as time", () => {
  const top = JSON.parse(piped(fixture("libbpf-0.26-offcputime"), "top", "--json").stdout);
  expect([top.unit, top.total]).toEqual(["ns", 676_718_000]);
});
