/** What each runtime does that misleads a profiler. */
import { readdirSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { shellIn } from "../cures/shell.ts";
import { findingOf, outputOf, reportOf, stacksOf } from "../support/names.ts";
import { perfRefused, scratchFolder, stackproof } from "../support/tools.ts";
import { isTrusted, lastStacksOf, removeMaps, score } from "./chains.ts";
import { buildDotnet, buildGo, DOTNET, GO, python, source } from "./installed.ts";

const parent = scratchFolder();
const newShell = () => shellIn(parent, process.getuid() === 0 ? "root" : "user");
const shareOf = (samples, test) => samples.filter(test).length / samples.length;
const namesOf = ({ frames }) => frames.map(({ symbol }) => symbol).join(" ");
const LOOP = `-c 'def leaf():\n  for i in range(6000000): i * i\ndef middle(): leaf()\nmiddle()'`;

describe.skipIf(perfRefused || !python("3.13"))("Python", () => {
  test("a jitdump unwinds, and so do the files that perf inject makes of it", () => {
    const { run, folder } = newShell();
    run(`rec -N -k mono --call-graph dwarf,16384 ${python("3.13")} -X perf_jit ${LOOP}`);
    run("perf inject --jit -i perf.data -o injected.data");
    const direct = lastStacksOf(folder, ["--hide-runtime"]);
    const isOurs = (name) => name.startsWith(`jitted-${direct[0].pid}-`);
    onTestFinished(() => {
      for (const name of readdirSync("/tmp").filter(isOurs)) rmSync(`/tmp/${name}`);
    });
    const isTrue = (sample) => sample.verdict === "whole" && namesOf(sample).includes("leaf middle <module>");
    expect(shareOf(direct, isTrue)).toBeGreaterThan(0.7);
    expect(stacksOf(folder, ["injected.data", "--hide-runtime"]).filter(isTrue).length).toBe(
      direct.filter(isTrue).length,
    );
  });

  test("without trampolines the report says that functions are hidden, and its cure shows them", () => {
    const { run, folder } = newShell();
    run(`rec --call-graph dwarf,16384 ${python("3.13")} ${LOOP}`);
    const [{ command }] = findingOf(reportOf(folder, []), "interpreter-frames").cures;
    run(command);
    expect(findingOf(reportOf(folder, ["perf-2.data"]), "interpreter-frames")).toBeUndefined();
    const samples = lastStacksOf(folder, ["perf-2.data", "--hide-runtime"]);
    expect(shareOf(samples, (sample) => namesOf(sample).includes("leaf middle"))).toBeGreaterThan(0.7);
  });
});

describe.skipIf(perfRefused)("Java", () => {
  const MAP = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
  const CALLS = "-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Shop::*' Shop";
  const compiled = (name) => {
    const shell = newShell();
    shell.run(`javac -d . ${source(name)}`);
    return shell;
  };

  test.each(["", "-XX:TieredStopAtLevel=1"])("without frame pointers, no false stack is plausible %s", (flag) => {
    const { run, folder } = compiled("Shop.java");
    run(`rec -g java ${MAP} ${flag} ${CALLS} 4000`);
    expect(stackproof(folder, ["check", "--fail-under", "90"]).status).toBe(1);
    expect(findingOf(reportOf(folder, []), "no-frame-pointer").advice).toContain("+PreserveFramePointer");
    const { work, trueShare, impossibleShare } = score(lastStacksOf(folder, []));
    expect(work).toBeGreaterThan(100);
    expect(trueShare).toBeLessThan(0.5);
    expect(impossibleShare).toBeLessThanOrEqual(0.005);
  });

  test("a stack copy finds the caller of a method that is starting or returning", () => {
    const { run, folder } = compiled("Calls.java");
    run(`stackproof record --perf -- java ${CALLS} 20000`);
    expect(score(lastStacksOf(folder, [])).trueShare).toBeGreaterThanOrEqual(0.95);
  });

  test("a running JVM is asked for its map, and its frame pointers show in its stacks", async () => {
    const { run, start, folder, env } = compiled("Calls.java");
    onTestFinished(await start(`java -XX:+PreserveFramePointer ${CALLS}`));
    const untilBusy = `sh -c 'cpu() { cut -d" " -f14 /proc/${env.PID}/stat; }; end=$(($(cpu) + 80)); while [ $(cpu) -lt $end ]; do sleep 0.1; done'`;
    run(`rec -g -p $PID -o walked.data -- ${untilBusy}`);
    const [{ command }] = findingOf(reportOf(folder, ["walked.data"]), "jit-unmapped").cures;
    expect(command).toBe(`jcmd ${env.PID} Compiler.perfmap`);
    run(command);
    const walked = lastStacksOf(folder, ["walked.data"]);
    expect(shareOf(walked, isTrusted)).toBeGreaterThan(0.4);
    expect(score(walked).impossibleShare).toBeLessThanOrEqual(0.005);
    run(`stackproof record --perf -p $PID -- ${untilBusy}`);
    expect(score(lastStacksOf(folder, [])).trueShare).toBeGreaterThanOrEqual(0.95);
  });
});

describe.skipIf(perfRefused)("Node, whose functions run in turn at the same addresses", () => {
  const turnsOf = (samples) =>
    samples.flatMap(({ frames }) => /^step(\d+)$/.exec(frames[0]?.symbol)?.[1] ?? []).map(Number);
  const inOrder = (turns) => turns.toSorted((a, b) => a - b);

  test.each(["record", "record --perf"])(
    "%s names each at its time, also in an archive and a fixed file",
    (command) => {
      const { run, folder } = newShell();
      run(`stackproof ${command} -- node --expose-gc ${source("turns.js")}`);
      run("stackproof archive --with-recording -o all.tar; stackproof fix -o fixed.data");
      const turns = turnsOf(lastStacksOf(folder, []));
      expect(new Set(turns).size).toBe(30);
      expect(turns).toEqual(inOrder(turns));
      expect(turnsOf(stacksOf(folder, ["all.tar"]))).toEqual(turns);
      expect(turnsOf(stacksOf(folder, ["fixed.data", "--archive", "all.tar"]))).toEqual(turns);
    },
  );

  test.each(["--perf-basic-prof", "--perf-prof"])("with %s and no common clock, none gets another's name", (flag) => {
    const { run, folder } = newShell();
    run(`rec -g node --expose-gc ${flag} --interpreted-frames-native-stack ${source("turns.js")}`);
    expect(findingOf(reportOf(folder, []), "jit-overlap").cures[0].command).toContain("-k mono");
    const turns = turnsOf(lastStacksOf(folder, []));
    expect(turns).toEqual(inOrder(turns));
  });
});

test.skipIf(perfRefused).each(["record", "record --perf"])(
  "a stripped Node has its true chains under %s",
  (command) => {
    const { run, folder } = newShell();
    run(
      `strip -o node ${process.execPath}; stackproof ${command} -F 499 -- ./node --no-turbo-inlining ${source("shop.js")} 2500`,
    );
    const { trueShare, impossibleShare } = score(lastStacksOf(folder, []));
    expect(trueShare).toBeGreaterThanOrEqual(0.95);
    expect(impossibleShare).toBeLessThanOrEqual(0.005);
  },
);

test.skipIf(perfRefused || !GO).each(["exe", "pie"])("a stripped Go %s with C code has the right names", (mode) => {
  const { run, folder } = newShell();
  buildGo(folder, [`-buildmode=${mode}`, "-ldflags=-s -w", "-o", "app", source("preempted.go")], { CGO_ENABLED: "1" });
  run("rec -F 4999 -g -o walked.data ./app; rec --call-graph dwarf -o copied.data ./app");
  const spins = stacksOf(folder, ["copied.data"]).filter(({ frames }) => frames[0]?.symbol === "main.spin");
  expect(spins.length).toBeGreaterThan(30);
  expect(new Set(spins.map((sample) => `${sample.verdict} ${namesOf(sample)}`))).toEqual(
    new Set(["whole main.spin main.main runtime.main runtime.goexit"]),
  );
  const walked = stacksOf(folder, ["walked.data"]).filter((sample) => /main\.spin/.test(namesOf(sample)));
  expect(walked.filter(({ causes }) => causes.includes("junk-frames"))).toEqual([]);
});

test.skipIf(perfRefused || !DOTNET)(".NET's precompiled libraries are not missing binaries", () => {
  const { run, folder } = newShell();
  buildDotnet(folder, "Shop");
  run(`rec -g env DOTNET_PerfMapEnabled=1 ${DOTNET}/dotnet Shop.dll 1500`);
  const report = reportOf(folder, []);
  expect(findingOf(report, "missing-binary")).toBeUndefined();
  expect(outputOf(folder, ["top", "--hide-runtime"])).toContain("Shop::scan(int32)");
  const samples = stacksOf(folder, []);
  removeMaps(samples);
  expect(score(samples).impossibleShare).toBeLessThanOrEqual(0.005);
});
