/** Counts and periods of real recordings, held to the program's own clock and to perf. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { perf, perfRefused, run, scratchFolder, stackproof } from "../support/tools.ts";
import { readAll } from "./read-all.ts";

const folder = scratchFolder();
const CPU_NS = 200e6;
const SOURCE = `#include <stdlib.h>
#include <time.h>
volatile long watched;
__attribute__((noinline)) void touch(void) { char *p = malloc(40 << 20); for (int i = 0; i < 40 << 20; i += 4096) ((volatile char *)p)[i] = 1; }
__attribute__((noinline)) void often(void) { for (int i = 0; i < 500; i++) watched = i; }
__attribute__((noinline)) void rarely(void) { watched = 1; }
int main(int count, char **words) {
  if (count > 1) { often(); rarely(); return 0; }
  touch();
  while (clock() < ${CPU_NS / 1000}) for (volatile int i = 0; i < 100000; i++);
}`;

function recorded(name, ...options) {
  perf(folder, ["record", "-q", "--no-bpf-event", "-m", "1024", "-o", name, ...options, "./app"]);
  return name;
}

const ours = (...args) => JSON.parse(stackproof(folder, [...args, "--json"]).stdout);

async function periodsOf(name) {
  const { samples, info } = await readAll(join(folder, name));
  return samples.map(({ event, period }) => ({ event: info.events[event].name, period }));
}

describe.skipIf(perfRefused)("periods", () => {
  beforeAll(() => {
    writeFileSync(join(folder, "app.c"), SOURCE);
    run("gcc", ["-O1", "-no-pie", "-fno-omit-frame-pointer", "app.c", "-o", "app"], { cwd: folder });
  });

  test.each([
    [["-c", "1000"], 10_000],
    [["-c", "1000", "-P"], 10_000],
    [["-F", "999", "--no-period"], 1_001_001],
  ])("a sample of cpu-clock under %j stands for %i ns", async (options, nanoseconds) => {
    const samples = await periodsOf(recorded("clock.data", "-e", "cpu-clock", ...options));
    const periods = samples.map(({ period }) => period);
    // A late timer's sample covers the beats that it missed. How many are late depends on the machine.
    const stated = perf(folder, ["script", "-i", "clock.data", "-F", "period"]).match(/\d+/g);
    const ascending = (numbers) => numbers.toSorted((a, b) => a - b);
    expect(ascending(periods)).toEqual(ascending(stated.map((period) => Math.max(period, nanoseconds))));
    expect(periods.length).toBeGreaterThan(100);
    expect(periods.reduce((sum, period) => sum + period)).toBeLessThan(CPU_NS * 2);
  });

  test.each(["fp", "dwarf"])("each member of a group has perf's samples, after fix too (%s)", async (mode) => {
    const name = recorded("group.data", "-F", "999", "--call-graph", mode, "-e", "{cpu-clock,page-faults}:S");
    const perfs = (file) => perf(folder, ["script", "-i", file, "-G", "-F", "period,event"]).match(/\d+ +\S+(?=:)/g);
    const expected = perfs(name).map((line) => line.replace(/ +/, " "));
    expect(expected.filter((line) => line.includes("page-faults")).length).toBeGreaterThan(0);
    expect(stackproof(folder, ["fix", name, "-o", "fixed.data"]).status).toBe(0);
    expect(perfs("fixed.data")).toEqual(perfs(name));
    const folded = (...args) =>
      stackproof(folder, ["stacks", "--format", "folded", "--event", "page-faults", ...args]).stdout;
    for (const file of [name, "fixed.data"])
      expect((await periodsOf(file)).map(({ period, event }) => `${period} ${event}`)).toEqual(expected);
    expect(folded(name, "--repair")).toContain("main;touch");
    expect(folded("fixed.data", "--repair")).toBe(folded(name, "--repair"));
  });

  test("record takes every hit of a breakpoint", ({ skip }) => {
    const address = /^(\w+) B watched$/m.exec(run("nm", [join(folder, "app")]))[1];
    const { stderr } = stackproof(folder, [
      "record",
      "-g",
      "-e",
      `mem:0x${address}:w:u`,
      "-o",
      "mem.data",
      "--",
      "./app",
      "write",
    ]);
    if (/not supported|No space left/.test(stderr)) skip("this machine has no breakpoint registers");
    expect(ours("check", "mem.data").samples).toBe(501);
    expect(stackproof(folder, ["stacks", "mem.data", "--format", "folded"]).stdout).toMatch(/;rarely 1$/m);
  });
});
