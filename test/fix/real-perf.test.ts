import { copyFileSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { bareEnvironment, perf, perfRefused, program, record, run, scratchFolder } from "../support/tools.ts";
import { fix, stacksOf, succeed } from "./support.ts";

const folder = scratchFolder();
const shapes = join(folder, "shapes");
const FAST = ["-F", "5000", "-m", "512"];
const DWARF = ["--call-graph", "dwarf,2048"];

/** Each sample's function names as perf itself prints them, leaf first. */
function perfStacks(path, ...options) {
  const samples = perf(folder, ["script", "-i", path, "--no-inline", "-F", "tid,ip,sym", ...options])
    .trim()
    .split("\n\n");
  return samples.map((sample) => [...sample.matchAll(/^\t *[0-9a-f]+ (.*)/gm)].map((match) => match[1]).join(" "));
}

function expectLeafUnderMain(path) {
  const inLeaf = perfStacks(path).filter((stack) => stack.startsWith("leaf "));
  expect(inLeaf.length).toBeGreaterThan(10);
  for (const stack of inLeaf) expect(stack).toMatch(/^leaf mid top main /);
}

/** perf's own listing of every sample and side record. */
function perfRecords(path) {
  const shown = ["--show-mmap-events", "--show-task-events", "--show-switch-events", "--show-lost-events"];
  return perf(folder, ["script", "-i", path, "-G", "--ns", "-F", "pid,tid,time,period,event,ip", ...shown])
    .split("\n")
    .sort();
}

function expectSameAsRepair(input, fixed, ...options) {
  const stacks = stacksOf(folder, fixed);
  expect(stacks).toEqual(stacksOf(folder, input, "--repair", ...options));
  return stacks;
}

const origins = (stacks) => stacks.flatMap(({ frames }) => frames.map(({ origin }) => origin));

describe.skipIf(perfRefused)("fix, on recordings made by perf", () => {
  beforeAll(() => {
    const flags = ["-O1", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"];
    run("gcc", [...flags, "-o", shapes, program("fix-shapes.c")]);
    run("gcc", [...flags, "-m32", "-o", `${shapes}32`, program("fix-shapes.c")]);
  });

  it("puts back a skipped caller, and remembers that it did", () => {
    const input = record(folder, "fp.data", ["-g", ...FAST], [shapes]);
    expect(perfStacks(input)).toContainEqual(expect.stringMatching(/^leaf top main /));
    const { path } = fix(folder, input);
    expectLeafUnderMain(path);
    const stacks = expectSameAsRepair(input, path);
    expect(stacks.find(({ frames }) => frames[0].symbol === "leaf")).toMatchObject({ verdict: "whole" });
    expect(origins(stacks)).toContain("inferred");
    expect(stacksOf(folder, path, "--repair", "--tail-calls")).toEqual(stacks);
    expect(perf(folder, ["report", "-i", path, "--stdio"])).toMatch(/%.* mid\n/);
  });

  it.each([
    ["stack copies", DWARF, shapes],
    ["a 32-bit process", DWARF, `${shapes}32`],
    ["compression", [...DWARF, "-z"], shapes],
    ["a directory", [...DWARF, "--threads"], shapes],
    ["fields on both sides of the copy", [...DWARF, "-d", "-W", "-R", "--switch-events", "--intr-regs=ax"], shapes],
  ])("keeps every record from %s", (name, options, command) => {
    const input = record(folder, name.replaceAll(" ", "-"), [...options, ...FAST], [command]);
    const { path } = fix(folder, input);
    expectLeafUnderMain(path);
    expect(perfRecords(path)).toEqual(perfRecords(input));
    expect(origins(expectSameAsRepair(input, path))).toContain("unwound");
  });

  it("keeps the header, and leaves out the process's memory", () => {
    const args = [
      "record",
      "-q",
      "-N",
      "-e",
      "cpu-clock",
      "-e",
      "page-faults/call-graph=no/",
      "--call-graph",
      "dwarf,32768",
    ];
    perf(folder, [...args, "-o", "secret.data", shapes], { env: { ...bareEnvironment(folder), SECRET: "swordfish" } });
    const input = join(folder, "secret.data");
    const { path } = fix(folder, input);
    const header = (file) => perf(folder, ["report", "--header-only", "-I", "-i", file]).split("\n");
    const lasting = (file) => header(file).filter((line) => !/^# (captured|data|feat|event)/.test(line));
    expect(lasting(path)).toEqual(lasting(input));
    expect(header(path).join()).not.toMatch(/STACK_USER|REGS_USER|sample_stack_user/);
    expect(header(path).find((line) => line.includes("name = cpu-clock"))).not.toContain("exclude_callchain_user");
    expect(perf(folder, ["buildid-list", "-i", path])).toBe(perf(folder, ["buildid-list", "-i", input]));
    expect(perfRecords(path)).toEqual(perfRecords(input));
    expect([input, path].map((file) => readFileSync(file).includes("swordfish"))).toEqual([true, false]);
    expect(statSync(path).size).toBeLessThan(statSync(input).size / 10);
    expect(statSync(path).mode & 0o777).toBe(0o600);
  });

  it("turns a pipe on standard input into a file", () => {
    const args = ["record", "-q", "-N", "-e", "cpu-clock", ...DWARF, ...FAST, "-o", "-", shapes];
    const input = perf(folder, args, { encoding: "buffer" });
    writeFileSync(join(folder, "pipe.data"), input);
    succeed(folder, ["fix", "-", "-o", "from-pipe.data"], { input });
    expectLeafUnderMain("from-pipe.data");
    expect(perfRecords("from-pipe.data")).toEqual(perfRecords("pipe.data"));
    expect(perf(folder, ["report", "--header-only", "-i", "from-pipe.data"])).toContain(`-o - ${shapes}`);
  });

  it("writes joined stacks whole, says how to see past 127 frames, and keeps them plausible", () => {
    const input = record(folder, "deep.data", [...DWARF, "-F", "10000", "-m", "1024"], [shapes, "deep"]);
    const { path, stdout } = fix(folder, input);
    const depth = /--max-stack (\d+)/.exec(stdout)[1];
    expect(perfStacks(path, "--max-stack", depth)).toContainEqual(expect.stringMatching(/^leaf (dive ){201}main /));
    const joined = expectSameAsRepair(input, path).filter(({ frames }) =>
      frames.some(({ symbol, origin }) => symbol === "main" && origin === "joined"),
    );
    expect(joined.map(({ verdict }) => verdict)).toContain("plausible");
    expect(joined.map(({ verdict }) => verdict)).not.toContain("whole");
    expect(JSON.parse(succeed(folder, ["check", "--json", path]).stdout).verdicts.plausible).toBeGreaterThan(10);
  });

  it("keeps a broken stack broken, with its cause", () => {
    const input = record(folder, "cut.data", ["-g", ...FAST], [shapes, "deep"]);
    const { path } = fix(folder, input);
    const cut = expectSameAsRepair(input, path).filter(({ causes }) => causes.includes("max-stack"));
    expect(new Set(cut.map(({ verdict }) => verdict))).toEqual(new Set(["broken"]));
    const { events, findings } = JSON.parse(succeed(folder, ["check", "--json", path]).stdout);
    expect(events[0].stacks).toBe("fixed");
    // Its profile keeps how it was recorded.
    expect(findings.find(({ cause }) => cause === "max-stack").advice).toContain("cpu-clock/max-stack=1024/");
  });

  it("keeps the frame that a signal interrupted", () => {
    const input = record(folder, "signal.data", [...DWARF.slice(0, 1), "dwarf,16384", ...FAST], [shapes, "signal"]);
    const { path } = fix(folder, input);
    const handled = expectSameAsRepair(input, path).filter(({ frames }) => frames[2]?.symbol === "on_alarm");
    expect(new Set(handled.map(({ verdict }) => verdict))).toEqual(new Set(["whole"]));
  });

  it("warns when it drops stack copies that it could not unwind", () => {
    copyFileSync(shapes, `${shapes}-gone`);
    const input = record(folder, "gone.data", [...DWARF, ...FAST], [`${shapes}-gone`]);
    rmSync(`${shapes}-gone`);
    expect(fix(folder, input).stderr).toContain("Keep the input");
  });

  it("vouches for nothing once another tool has dropped its notes", () => {
    const { path } = fix(folder, record(folder, "inject.data", ["-g", ...FAST], [shapes]));
    perf(folder, ["inject", "-i", path, "-o", "injected.data"]);
    expect(succeed(folder, ["stacks", "injected.data"]).stderr).toContain("are lost");
    expect(new Set(stacksOf(folder, "injected.data").map(({ verdict }) => verdict))).toEqual(new Set(["unknown"]));
  });
});
