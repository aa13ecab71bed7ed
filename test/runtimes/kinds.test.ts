/** Many kinds of call in each runtime. The programs' comments list their calls and mark their hot lines. */
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { shellIn } from "../cures/shell.ts";
import { outputOf, stacksOf } from "../support/names.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { isTrusted } from "./chains.ts";
import { installed, python, source } from "./installed.ts";

const parent = scratchFolder();
const newShell = () => shellIn(parent, process.getuid() === 0 ? "root" : "user");
const shareOf = (samples, test) => samples.filter(test).length / samples.length;
const PYTHON_3_11 = "/usr/bin/python3.11";

/** The samples that show one of the kinds, or a function below one. */
function recordKinds(file, command) {
  const { run, folder } = newShell();
  run(command.replace("RECORD", "stackproof record --").replace("SOURCE", source(file)));
  const text = readFileSync(source(file), "utf8");
  const calls = new Map(
    [...text.matchAll(/(?:#|\/\/) (\S+) > (.*)$/gm)].map(([, caller, callees]) => [caller, callees.split(" ")]),
  );
  const known = new Set([...calls].flat(2));
  const lines = text.split("\n");
  return stacksOf(folder, []).flatMap((sample) => {
    const own = sample.frames
      .filter((frame) => frame.file?.endsWith(file))
      .map(({ symbol, line }) => ({ name: symbol.replace(/^get |[( ].*/g, "").replace(/.*\./, ""), line }))
      .filter(({ name }) => known.has(name));
    const chain = own.map(({ name }) => name).reverse();
    const isTrue = chain.slice(1).every((name, at) => calls.get(chain[at])?.includes(name));
    const isHot = lines[own[0]?.line - 1]?.endsWith("// hot");
    return chain.some((name) => !/^(<module>|main|repeat)$/.test(name)) ? { ...sample, chain, isTrue, isHot } : [];
  });
}

function expectTrueChains(samples, leastTrusted) {
  expect(samples.length).toBeGreaterThan(500);
  expect(shareOf(samples, isTrusted)).toBeGreaterThan(leastTrusted);
  expect(shareOf(samples.filter(isTrusted), ({ isTrue }) => isTrue)).toBeGreaterThan(0.98);
}

describe.skipIf(perfRefused || process.arch !== "x64")("true chains", () => {
  test.for(["3.10", "3.11", "3.13"])("of generators, coroutines and callbacks in Python %s", (version, { skip }) => {
    const path = version === "3.11" ? PYTHON_3_11 : python(version);
    if (!path) skip();
    expectTrueChains(recordKinds("kinds.py", `RECORD ${path} SOURCE 0.25`), 0.7);
  });

  test("where two callers take turns at a short Python function, each gets its share", () => {
    const { run, folder } = newShell();
    run(`stackproof record -- ${PYTHON_3_11} ${source("twins.py")} 3 3`);
    const samples = stacksOf(folder, []).flatMap((sample) => {
      const [truth, given] = [/^(crc|adler)32/, /^by_(crc|adler)$/].map((pattern) =>
        sample.frames.map(({ symbol }) => pattern.exec(symbol)?.[1]).find(Boolean),
      );
      return truth && given ? { ...sample, truth, given } : [];
    });
    expect(samples.length).toBeGreaterThan(500);
    const [truth, given] = ["truth", "given"].map((side) => shareOf(samples, (sample) => sample[side] === "crc"));
    expect(Math.abs(truth - given)).toBeLessThan(0.15);
    expect(shareOf(samples, (sample) => isTrusted(sample) && sample.truth !== sample.given)).toBeLessThan(0.08);
    const { functions } = JSON.parse(outputOf(folder, ["top", "--json", "--hide-runtime"]));
    const totalOf = (name) => functions.find((row) => row.function === name);
    expect(totalOf("by_adler").totalRange[1]).toBeLessThan(totalOf("by_crc").total);
  });

  test.for([
    ["Node 20", "node", ""],
    ["Maglev's code in Node 24", installed("node-24", "bin/node"), "--no-turbofan"],
  ])("of async functions, classes, generators and a worker in %s", ([, path, flags], { skip }) => {
    if (!path) skip();
    const samples = recordKinds("kinds.cjs", `RECORD ${path} ${flags} SOURCE 0.25`);
    expectTrueChains(samples, 0.85);
    for (const name of ["decode", "build", "hash", "crunch"]) {
      const own = samples.filter(({ chain }) => chain.at(-1) === name);
      expect(own.length, name).toBeGreaterThan(10);
      if (!flags)
        expect(
          shareOf(own, ({ isHot }) => isHot),
          name,
        ).toBeGreaterThan(0.7);
    }
  });

  test.for([
    ["17", "java"],
    ["25", installed("jdk-25", "bin/java")],
  ])("of loops that Java %s inlines without a word", ([, path], { skip }) => {
    if (!path) skip();
    // With -Xbatch, when a method is compiled does not depend on how busy the machine is.
    const samples = recordKinds("Kinds.java", `javac -d . SOURCE; RECORD ${path} -Xbatch Kinds 0.3`);
    expectTrueChains(samples, 0.5);
    const under = (kind) => samples.filter(({ chain }) => chain.includes(kind));
    for (const kind of ["straight", "locking", "shapes"])
      expect(
        shareOf(under(kind), ({ isHot }) => isHot),
        kind,
      ).toBeGreaterThan(0.6);
    // Nearly all its time is in two inlined loops, which cannot be told apart.
    expect(
      shareOf(under("inlining"), (sample) => isTrusted(sample) && sample.chain.at(-1) === "inlining"),
    ).toBeLessThan(0.2);
  });
});
