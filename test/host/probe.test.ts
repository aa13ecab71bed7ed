import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { ElfFile } from "../../src/binary/formats/elf.ts";
import { findFunction, findLine } from "../../src/live/trace/probe/find.ts";
import { defineProbes } from "../../src/live/trace/probe/report.ts";
import { withTarget } from "../../src/live/trace/probe/target.ts";
import { sourceOfBytes } from "../../src/util/byte-source.ts";
import { run, scratchFolder, stackproof } from "../support/tools.ts";
import { compile, lineOf, uprobesRefused, withTracefs } from "./support.ts";

const folder = scratchFolder();
const line = (mark) => lineOf("host-orders.c", mark);
const BUILDS = {
  "gcc-O0": ["gcc", "-O0"],
  "gcc-O2": ["gcc", "-O2"],
  "gcc-lto-no-pie": ["gcc", "-O2", "-flto", "-no-pie"],
  "clang-O0": ["clang", "-O0"],
  "clang-O2": ["clang", "-O2", "-fuse-ld=lld"],
  "clang-split": ["clang", "-O2", "-gsplit-dwarf"],
};

function probe(...args) {
  const result = stackproof(folder, ["probe", ...args]);
  expect(result.status, result.stderr).toBe(0);
  return result.stdout;
}
const instancesOf = (...args) => JSON.parse(probe(...args, "--json")).instances;

function build(name, source, [compiler, ...flags]) {
  writeFileSync(join(folder, `${name}.c`), source);
  run(compiler, ["-g", `${name}.c`, "-o", name, ...flags], { cwd: folder });
}

/** What the kernel reports when the program runs under these definitions. */
function hits(definitions, ...command) {
  const group = `probe_test_${process.pid}`;
  writeFileSync(join(folder, "definitions"), definitions.replace(/^p:\w+\//gm, `p:${group}/`));
  const script = `
    trap 'sed -n "s|^p:\\(${group}/[^ ]*\\).*|-:\\1|p" $T/uprobe_events > removals; cat removals >> $T/uprobe_events' EXIT
    cat definitions >> $T/uprobe_events
    perf record -q -N -e '${group}:*' -o hits.data -- "$@" > /dev/null
    perf script -i hits.data -F event,trace`;
  const result = withTracefs(folder, script, ...command);
  expect(result.status, result.stderr).toBe(0);
  return result.stdout;
}

beforeAll(() => {
  for (const [name, command] of Object.entries(BUILDS))
    compile(folder, name, "host-orders.c", [...command, "-g", "-pthread"]);
});

describe.each(Object.keys(BUILDS))("%s", (binary) => {
  test("finds both inlined copies with their callers, where llvm-symbolizer sees them", () => {
    const copies = instancesOf(binary, "validate").sort((a, b) => a.caller.line - b.caller.line);
    expect(copies.map(({ kind, caller }) => [kind, caller.function, caller.line])).toEqual([
      ["inlined", "place_order", line("first-copy")],
      ["inlined", "main", line("second-copy")],
    ]);
    for (const { statements, caller } of copies) {
      const { address } = statements.findLast((statement) => statement.line === line("bad-amount"));
      const frames = run("llvm-symbolizer", ["-e", binary, address], { cwd: folder }).trim().split("\n");
      expect([frames[1], frames.at(-2)]).toEqual([expect.stringContaining(`:${line("bad-amount")}:`), caller.function]);
      expect(statements.filter((statement) => statement.line >= line("first-copy"))).toEqual([]);
    }
  });

  test.skipIf(uprobesRefused)("the kernel takes its definitions, and they read the right values", () => {
    const amounts = [
      ...hits(probe(binary, "validate", "--format", "tracefs"), `./${binary}`).matchAll(/amount=(-?\d+)/g),
    ];
    expect(amounts.slice(0, 8).map((match) => Number(match[1]))).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    const onLine = hits(probe(binary, `host-orders.c:${line("no-item")}`, "--format", "tracefs"), `./${binary}`);
    expect(onLine.trim()).toMatch(/^\S+:place_order_L\d+: \(\w+\)( amount=6)? item=.*$/);
  });
});

test.skipIf(uprobesRefused)("perf probe turns its command into the same definition", () => {
  for (const binary of ["gcc-O0", "gcc-lto-no-pie", "clang-O2"]) {
    const byPerf = withTracefs(folder, probe(binary, "place_order", "--format", "perf").replace(" -a ", " -D ")).stdout;
    expect(byPerf.replace(/^\S+/, "")).toBe(probe(binary, "place_order", "--format", "tracefs").replace(/^\S+/, ""));
  }
});

test("lists every statement of the line table, and no parameter before it is stored", () => {
  const [{ kind, statements, entry }] = instancesOf("gcc-O0", "place_order");
  const [, start, size] = run("nm", ["-S", join(folder, "gcc-O0")])
    .match(/^(\w+) (\w+) T place_order$/m)
    .map((digits) => Number.parseInt(digits, 16));
  const rows = [...run("readelf", ["-wL", join(folder, "gcc-O0")]).matchAll(/^\S+ +(\d+) +(0x\w+) .*x$/gm)];
  const expected = rows
    .filter(([, , address]) => address >= start && address < start + size)
    .map(([, line, address]) => [Number(line), address]);
  expect([kind, statements.map(({ line, address }) => [line, address])]).toEqual(["body", expected]);
  expect(statements[0].parameters.map(({ location }) => location)).toEqual([null, null]);
  expect(entry.parameters).toEqual([
    { name: "amount", type: "int", location: expect.stringMatching(/^-\d+\(%bp\)$/) },
    { name: "item", type: "const char *", location: expect.stringMatching(/^-\d+\(%bp\)$/) },
  ]);
  expect(statements.find((one) => one.line === line("bad-amount")).inlinedFunction).toBe("validate");
});

test("prints definitions for all three tools", () => {
  const text = probe("gcc-O2", "place_order");
  expect(text).toContain("body: int place_order(int amount, const char *item)");
  expect(text).toMatch(/^p:stackproof\/place_order \S+:0x\w+ amount=%di:s32 item=\+0\(%si\):string$/m);
  expect(text).toMatch(/^perf probe -x \S+ -a 'place_order=0x/m);
  expect(text).toMatch(
    /^bpftrace -e 'uprobe:"\S+":0x\w+ { printf\("place_order amount=%ld item=%s\\n", \(int32\)reg\("di"\)/m,
  );
});

test("takes C++ names bare, qualified, with parameters and mangled", () => {
  compile(folder, "throws", "host-throws.cpp", ["g++", "-O2", "-g"]);
  const found = (name) =>
    instancesOf("throws", name)
      .map((instance) => instance.function)
      .sort();
  const both = ["shop::Till::charge(char const*)", "shop::Till::charge(int)"];
  for (const name of ["charge", "Till::charge", "shop::Till::charge"]) expect(found(name)).toEqual(both);
  for (const name of ["charge(int)", "_ZN4shop4Till6chargeEi"]) expect(found(name)).toEqual([both[1]]);
  expect(stackproof(folder, ["probe", "throws", "Drawer::charge"]).status).toBe(2);
});

test("finds a library's function by its public name, in its separate debug file", () => {
  const libc = run("gcc", ["-print-file-name=libc.so.6"]).trim();
  const address = run("nm", ["-D", libc]).match(/^0*(\w+) \w fopen@@/m)[1];
  expect(instancesOf(libc, "fopen")[0].entry.address).toBe(`0x${address}`);
});

test("gives kprobes for a kernel, by symbol unless the name is shared, and none in code that is freed", () => {
  const twin = `static __attribute__((noipa)) int twin(int n) { return step(n); }`;
  const step = "volatile int v; static inline int step(int n) { return v += n; }";
  writeFileSync(join(folder, "second.c"), `extern ${step} ${twin} int other(int n) { return twin(n); }`);
  const source = `${step} ${twin}
    __attribute__((noipa)) int _text(int n) { return twin(n); }
    __attribute__((noipa)) int unique(int n) { v = 1; return step(n); }
    __attribute__((section(".init.text"))) int early(int n) { return step(n); }`;
  build("vmlinux", source, [
    "gcc",
    "-O2",
    "second.c",
    "-nostdlib",
    "-static",
    "-mcmodel=kernel",
    "-fno-pie",
    "-fno-toplevel-reorder",
    "-Wl,-e,_text,-Ttext=0xffffffff81000000",
  ]);
  const byCaller = (name) =>
    instancesOf("vmlinux", "step")
      .filter(({ caller }) => caller?.function === name)
      .map(({ entry }) => entry.definitions);
  expect(byCaller("unique")[0].tracefs).toMatch(/^p:stackproof\/step\w* unique\+10 n=%di:s32$/);
  expect(byCaller("unique")[0].bpftrace).toContain("kprobe:unique+10");
  expect(byCaller("twin").at(-1).tracefs).toMatch(/ _text\+\d+ n=%di:s32$/);
  expect(byCaller("early")).toEqual([{}]);
});

test("names aarch64's registers", () => {
  build("arm", "long f(long a, int b) { return a / b; }", [
    "clang",
    "--target=aarch64-linux-gnu",
    "-O2",
    "-nostdlib",
    "-shared",
    "-fuse-ld=lld",
  ]);
  expect(probe("arm", "f", "--format", "tracefs")).toMatch(/ a=%x0:s64 b=%x1:s32\n$/);
});

test.each([
  [["gcc-O2", "valdiate"], "no function valdiate; did you mean validate?"],
  [["gcc-O2", "order"], "did you mean place_order?"],
  [["gcc-O2", "host-order.c:20"], "did you mean host-orders.c?"],
  [
    ["gcc-O0", "host-orders.c:1"],
    `no statement starts at host-orders.c:1; did you mean host-orders.c:${line("test-amount")}?`,
  ],
  [["gcc-O2", "other.c:validate"], "no function validate is defined in other.c"],
  [["/dev/null", "main"], "not a regular file"],
  [["/etc/passwd", "main"], "not an ELF file"],
])("refuses %j", (args, message) => {
  const result = stackproof(folder, ["probe", ...args]);
  expect(result).toMatchObject({ status: 2, stdout: "" });
  expect(result.stderr).toContain(message);
});

test("says how to get debug information", () => {
  compile(folder, "bare", "host-orders.c", ["gcc", "-pthread"]);
  expect(stackproof(folder, ["probe", "bare", "main"]).stderr).toContain("build it with -g");
});

test("damaged debug information gives a result or a clear error", async () => {
  const original = readFileSync(join(folder, "gcc-O2"));
  const sections = new ElfFile(sourceOfBytes(original)).sections.filter(({ name }) => name.startsWith(".debug_"));
  const change = fc.tuple(fc.constantFrom(...sections), fc.nat(), fc.nat(255));
  const survives = fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 12 }), async (changes) => {
    const bytes = Buffer.from(original);
    for (const [{ offset, size }, at, value] of changes) bytes[offset + (at % size)] = value;
    writeFileSync(join(folder, "damaged"), bytes);
    const search = (target) =>
      defineProbes(
        target,
        [...findFunction(target, "validate"), ...findLine(target, "host-orders.c", line("no-item"))],
        true,
      );
    await withTarget(join(folder, "damaged"), {}, () => {}, search).catch((error) =>
      expect(error.name, error.stack).toBe("InputError"),
    );
  });
  await fc.assert(survives, { seed: 8, numRuns: 300 });
});
