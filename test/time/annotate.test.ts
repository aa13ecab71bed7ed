import { execFile } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { endOfBody, hasMoved } from "../../src/judge/code/source-text.ts";
import {
  bareEnvironment,
  CLI,
  perf,
  perfRefused,
  program,
  ROOT,
  record,
  run,
  scratchFolder,
  stackproof,
} from "../support/tools.ts";

const folder = scratchFolder();
const SOURCE = join(folder, "src/annotated.c");
const TEXT = readFileSync(program("annotated.c"), "utf8");
const lineOf = (mark) => TEXT.split("\n").findIndex((line) => line.includes(mark)) + 1;
const annotate = (...args) => JSON.parse(stackproof(folder, ["annotate", ...args, "--json"]).stdout);
const sumOf = (rows, field) => rows.reduce((sum, row) => sum + row[field], 0);
const LONG_AGO = new Date(2001, 1, 1);

function writeSource(path, text, when = new Date(Date.now() + 5000)) {
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, text);
  utimesSync(path, when, when);
}

describe.skipIf(perfRefused)("a recorded program", () => {
  beforeAll(() => {
    writeSource(SOURCE, TEXT, LONG_AGO);
    for (const compiler of ["gcc", "clang"]) {
      run("env", [compiler, "-O2", "-gdwarf-5", SOURCE, "-o", compiler], { cwd: folder });
      record(folder, `${compiler}.data`, ["--call-graph", "dwarf,1024"], [`./${compiler}`, "40000000"]);
    }
    stackproof(folder, ["record", "-o", "own.data", "--", "./gcc", "40000000"]);
  });
  beforeEach(() => writeSource(SOURCE, TEXT, LONG_AGO));

  test.each(["gcc", "clang"])("%s: instructions agree with perf annotate and llvm-symbolizer", (binary) => {
    const { instructions, self } = annotate("churn", `${binary}.data`, "--asm");
    const listing = perf(folder, ["annotate", "-i", `${binary}.data`, "--stdio", "--no-source", "-s", "churn"]);
    const theirs = [...listing.matchAll(/^\s+(\d+\.\d+) +:\s+([\da-f]+):/gm)];
    expect(instructions.map(({ address }) => address)).toEqual(theirs.map(([, , address]) => `0x${address}`));
    for (const [at, [, share]] of theirs.entries())
      expect((100 * instructions[at].self) / self).toBeCloseTo(Number(share), 1);
    const places = run("llvm-symbolizer", [
      "-e",
      join(folder, binary),
      "--output-style=JSON",
      ...instructions.map(({ address }) => address),
    ]);
    expect(instructions.map(({ line }) => line ?? 0)).toEqual(JSON.parse(places).map(({ Symbol: [{ Line }] }) => Line));
    expect(instructions.some(({ address, jumpsTo }) => BigInt(jumpsTo ?? address) < BigInt(address))).toBe(true);
  });

  test("lines add up to top's self time, and an inlined call shows what it costs", () => {
    const { lines, self, withoutLine } = annotate("churn", "own.data");
    const { functions } = JSON.parse(stackproof(folder, ["top", "own.data", "--json"]).stdout);
    expect([self, sumOf(lines, "self") + withoutLine.self]).toEqual([functions[0].self, functions[0].self]);
    const own = lines.filter(({ inlined }) => !inlined);
    expect(own.map(({ text }) => text)).toEqual(TEXT.split("\n").slice(lineOf("void churn") - 1, lineOf("/* end")));
    const [call, inner] = ["/* inlining", "/* inlined"].map((mark) => lines.find(({ line }) => line === lineOf(mark)));
    expect(inner).toMatchObject({ inlined: "ratio", text: expect.stringContaining("x * x") });
    expect(call.total).toBeGreaterThanOrEqual(call.self + inner.total);
    expect(annotate("ratio", "own.data").total).toBe(inner.total);
  });

  test("a call's line and instruction have its callee's time", () => {
    const { lines, instructions, total } = annotate("main", "own.data", "--asm");
    const [long, short] = ["/* long", "/* short"].map((mark) => lines.find(({ line }) => line === lineOf(mark)).total);
    expect(long / total).toBeCloseTo(0.75, 0.6);
    expect(instructions.filter(({ text }) => /^call.* <churn>$/.test(text)).map((row) => row.total)).toEqual([
      long,
      short,
    ]);
  });

  const EDITED = TEXT.replace("sum /= 3", "sum *= 9");
  test.each([
    ["own.data", "touched", TEXT, "same"],
    ["own.data", "edited", EDITED, "changed"],
    ["clang.data", "touched", TEXT, "same"],
    ["clang.data", "edited", EDITED, "changed"],
    ["gcc.data", "edited", EDITED, "newer"],
  ])("%s with its source %s", (file, _, text, state) => {
    writeSource(SOURCE, text);
    const { sources, lines, instructions, warnings } = annotate("churn", file);
    expect(sources).toEqual([{ file: SOURCE, path: SOURCE, state }]);
    const isShown = state === "same";
    expect([lines.some((line) => line.text !== null), instructions.length === 0, warnings.length === 0]).toEqual([
      isShown,
      isShown,
      isShown,
    ]);
  });

  test("an older file whose lines do not fit is not shown", () => {
    writeSource(SOURCE, `\n\n\n${TEXT}`, LONG_AGO);
    expect(annotate("churn", "gcc.data").sources[0].state).toBe("changed");
  });

  test("--source-dir finds a copy, as a folder or in place of a prefix", () => {
    rmSync(SOURCE);
    expect(annotate("churn", "own.data").sources[0].state).toBe("missing");
    writeSource(join(folder, "copy/src/annotated.c"), TEXT);
    for (const dir of ["copy", `${folder}/src=copy/src`])
      expect(annotate("churn", "own.data", "--source-dir", dir).sources).toMatchObject([
        { path: "copy/src/annotated.c", state: "same" },
      ]);
    expect(stackproof(folder, ["annotate", "churn", "gcc.data", "--source-dir", "copy"]).stdout).toMatch(
      /\(may have changed\).*sum \/= 3/s,
    );
  });

  test("debuginfod serves the source, once", async () => {
    writeSource(SOURCE, EDITED);
    const asked = [];
    const server = createServer(({ url }, response) => {
      if (url.includes("/source/")) asked.push(url.replace(/^\/buildid\/[\da-f]{40}/, ""));
      response.writeHead(url.endsWith(SOURCE) ? 200 : 404).end(TEXT);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const env = { ...bareEnvironment(folder), DEBUGINFOD_URLS: `http://127.0.0.1:${server.address().port}` };
    for (const _ of [1, 2]) {
      const { stdout } = await promisify(execFile)(process.execPath, [CLI, "annotate", "churn", "own.data"], {
        cwd: folder,
        env,
      });
      expect(stdout).toContain("sum /= 3");
    }
    expect(asked).toEqual([`/source${SOURCE}`]);
  });

  test("after a rebuild, the instructions are those that ran", () => {
    const before = annotate("churn", "own.data", "--asm").instructions;
    renameSync(join(folder, "gcc"), join(folder, "kept"));
    onTestFinished(() => renameSync(join(folder, "kept"), join(folder, "gcc")));
    copyFileSync(join(folder, "clang"), join(folder, "gcc"));
    expect(annotate("churn", "own.data", "--asm").instructions).toEqual(before);
  });
});

test("aarch64 instructions agree with llvm-objdump", () => {
  run("tar", ["-xJf", join(ROOT, "test/fixtures/aarch64.tar.xz"), "-C", folder]);
  const binary = run("find", [join(folder, "cache/app/signed"), "-name", "elf"]).trim();
  for (const name of ["leaf", "main"]) {
    const { instructions, total, withoutInstruction } = annotate(
      name,
      "signed-dwarf.data",
      "--buildid-dir",
      "cache",
      "--asm",
    );
    const listing = run("llvm-objdump", [
      "--no-show-raw-insn",
      "--mattr=+pauth",
      `--disassemble-symbols=${name}`,
      binary,
    ]);
    const theirs = [...listing.matchAll(/^\s+([\da-f]+):\s+(\S+)/gm)].map(
      ([, address, word]) => `0x${address} ${word}`,
    );
    expect(instructions.map(({ address, text }) => `${address} ${text.split(" ")[0]}`)).toEqual(
      theirs.slice(0, instructions.length),
    );
    expect([sumOf(instructions, "total"), withoutInstruction.total]).toEqual([total, 0]);
  }
});

test.each([
  ["int f(void)\n{\n  g();\nout:\n  return 0;\n}\nint x;", 3, 6],
  ["  def f():\n    g()\n\n    return 0\n\n  def h():", 2, 4],
  ["int f() { return g(); }\nint x;", 1, 1],
])("a body ends by its indentation: %j", (text, known, last) => {
  expect(endOfBody(text.split("\n"), 1, known)).toBe(last);
});

test.each([
  ["ns::Table<int>::find(int) const", "int x;\nint Table<T>::find(int) const {", 2, false],
  ["ns::Table<int>::find(int) const", "int x;\nint Table<T>::find(int) const {", 1, true],
  ["app::main::{{closure}}", "fn main() {\n  rows.map(|r| r)", 2, false],
  ["test_parse", "TEST(parse) {\n}\nrun(test_parse);", 1, false],
])("%s in %j has moved from line %i: %s", (name, text, head, expected) => {
  expect(hasMoved(text.split("\n"), name, head)).toBe(expected);
});
