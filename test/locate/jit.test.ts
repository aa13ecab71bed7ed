import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { findingOf, outputOf, reportOf, shell, stacksOf, symbolsOf } from "../support/names.ts";
import { perfRefused, program, record, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const SCRIPT = join(folder, "churn.js");
writeFileSync(
  SCRIPT,
  `function churn(seed) {
  for (let i = 0; i < 1e6; i++) seed = (seed * 31 + i) | 0;
  return seed;
}
for (let seed = 1; process.cpuUsage().user < 400_000; ) seed = churn(seed);`,
);

/** Runtimes write their maps to /tmp and leave them there. */
function mapOf(recording) {
  const path = `/tmp/perf-${stacksOf(folder, [recording])[0].pid}.map`;
  onTestFinished(() => rmSync(path, { force: true }));
  return path;
}

/** Only a jitdump has the code by which a stack can be shown to be whole. */
function expectChurn(recording, expected) {
  const stacks = stacksOf(folder, [recording]).filter(({ frames }) => frames[0].symbol?.includes("churn"));
  expect(stacks.length).toBeGreaterThan(50);
  expect(stacks.filter(({ verdict }) => verdict === expected).length).toBeGreaterThan(0.9 * stacks.length);
  expect(stacks.filter(({ causes }) => causes.includes("jit-unmapped"))).toEqual([]);
  if (expected !== "whole") expect(stacks.filter(({ verdict }) => verdict === "whole")).toEqual([]);
  return stacks;
}

describe.skipIf(perfRefused)("JIT code", () => {
  test("Node's perf map names it, also from an archive", () => {
    const recording = record(folder, "node.data", ["-g"], [process.execPath, "--perf-basic-prof", SCRIPT]);
    const map = mapOf(recording);
    const stacks = expectChurn(recording, "plausible");
    outputOf(folder, ["archive", recording, "-o", "node.tar"]);
    rmSync(map);
    expect(symbolsOf(folder, [recording, "--archive", "node.tar"])).toContain(stacks[0].frames[0].symbol);
  });

  test("with no map, or another process's, the advice names Node's flag", () => {
    const recording = record(folder, "bare.data", ["-g"], [process.execPath, SCRIPT]);
    writeFileSync(mapOf(recording), "10000 100 left_by_an_earlier_process\n");
    expect(findingOf(reportOf(folder, [recording]), "jit-unmapped").advice).toContain("--perf-basic-prof");
  });

  test("Node's jitdump file gives names, with no perf inject", () => {
    const recording = record(folder, "dump.data", ["-g", "-k", "mono"], [process.execPath, "--perf-prof", SCRIPT]);
    expect(readdirSync(folder).filter((name) => name.endsWith(".dump"))).toHaveLength(1);
    const leaves = expectChurn(recording, "whole").map(({ frames }) => frames[0]);
    // Some versions of Node write damaged line tables, which must give no line rather than a wrong one.
    expect(leaves.filter(({ file, line }) => file !== undefined && (file !== SCRIPT || line > 4))).toEqual([]);
  });

  test("an address that is used again has the name that it had at the time", () => {
    shell(folder, `gcc -O0 ${program("names-jit.c")} -o tiny-jit`);
    const stacks = stacksOf(folder, [record(folder, "reuse.data", ["-g", "-k", "mono"], ["./tiny-jit"])]);
    const names = stacks.map(({ frames }) => frames[0].symbol).filter((name) => name === "earlier" || name === "later");
    expect(names.filter((name, index) => name !== names[index - 1])).toEqual(["earlier", "later"]);
  });

  test("Java's perf map names it", () => {
    shell(folder, `javac -d . ${program("NamesSpin.java")}`);
    const flags = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"];
    const recording = record(folder, "java.data", ["-g"], ["java", ...flags, "-cp", folder, "NamesSpin"]);
    const map = mapOf(recording);
    expectChurn(recording, "plausible");
    rmSync(map);
    expect(findingOf(reportOf(folder, [recording]), "jit-unmapped").advice).toContain("-XX:+DumpPerfMapAtExit");
  });
});
