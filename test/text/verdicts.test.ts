import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { perf, perfRefused, program, record, run, scratchFolder, stackproof } from "../support/tools.ts";
import { samplesOf } from "./support.ts";

const folder = scratchFolder();
const FRAME = /^\t *([0-9a-f]+) (.*) \((.*)\)$/gm;

const script = (name, ...options) => perf(folder, ["script", "-i", `${name}.data`, ...options]);
const user = ({ frames }) => frames.filter(({ space, inlined }) => space === "user" && !inlined);
const names = (sample) => user(sample).map(({ symbol }) => symbol?.replace(/\(.*/, ""));
const spinning = (samples) => samples.filter((sample) => names(sample)[0] === "spin");
const outcomes = (samples) => [...new Set(samples.map(({ verdict, causes }) => [verdict, ...causes].join(" ")))];

async function read(text, repair = false) {
  writeFileSync(join(folder, "input.txt"), text);
  return samplesOf(join(folder, "input.txt"), repair);
}

function build(name, compiler, source, flags, mode = "fp", ...args) {
  run(compiler, ["-g", ...flags, program(source), "-o", name], { cwd: folder });
  record(folder, `${name}.data`, ["--call-graph", mode, "--all-user"], [join(folder, name), ...args]);
}

/** As versions before 5 print it: run-time addresses, from the dump of the same recording. */
function withRunTimeAddresses(name, keepOffsets) {
  const mappings = [...script(name, "--show-mmap-events").matchAll(/\[(0x\w+)\(\w+\) @ (\w+) .*\]: r-xp (.*)/g)];
  const biases = new Map(mappings.map(([, start, offset, path]) => [path, Number(start) - Number(offset)]));
  return script(name).replace(FRAME, (line, address, symbol, path) => {
    if (!biases.has(path)) return line;
    const moved = (Number.parseInt(address, 16) + biases.get(path)).toString(16);
    return `\t${moved.padStart(16)} ${keepOffsets ? symbol : symbol.replace(/\+0x\w+$/, "")} (${path})`;
  });
}

describe.skipIf(perfRefused)("text with its binaries", () => {
  const KEEP = ["-fno-omit-frame-pointer", "-fno-inline"];
  beforeAll(() => {
    build("plain", "gcc", "text-calls.c", ["-O0"]);
    build("fixed", "gcc", "text-calls.c", ["-O0", "-no-pie"]);
    build("recursive", "gcc", "text-calls.c", ["-O0"], "fp", "recursion");
    build("leafless", "gcc", "text-calls.c", ["-O2", ...KEEP, "-momit-leaf-frame-pointer"]);
    build(
      "tail",
      "clang",
      "text-calls.c",
      ["-O2", "-fuse-ld=lld", ...KEEP, "-mno-omit-leaf-frame-pointer"],
      "fp",
      "tail",
    );
    build("unwound", "gcc", "text-calls.c", ["-O1"], "dwarf,2048");
    build("overloads", "g++", "text-overloads.cpp", ["-O1"], "dwarf,2048");
  });

  const outline = (samples) =>
    spinning(samples).map((sample) => [sample.verdict, names(sample), user(sample).map((f) => f.address.slice(-3))]);

  test.each(["plain", "fixed", "recursive", "leafless", "tail", "unwound"])(
    "%s reads as its perf.data",
    async (name) => {
      for (const repair of [false, true]) {
        const expected = outline(await samplesOf(join(folder, `${name}.data`), repair));
        expect(expected.length).toBeGreaterThan(10);
        const forms = [[], ["-F", "ip,sym,dso"], ["--header", "--show-mmap-events"], ["-D"]];
        for (const options of forms) expect(outline(await read(script(name, ...options), repair))).toEqual(expected);
      }
    },
  );

  test.each([
    ["plain", true],
    ["plain", false],
    ["fixed", false],
    ["tail", false],
  ])("run-time addresses in %s, with offsets: %s", async (name, keepOffsets) => {
    const addresses = (samples) => spinning(samples).map((s) => [s.verdict, user(s).map(({ address }) => address)]);
    const got = await read(withRunTimeAddresses(name, keepOffsets));
    expect(addresses(got)).toEqual(addresses(await samplesOf(join(folder, `${name}.data`))));
    expect(outcomes(spinning(got))).toEqual(["whole"]);
  });

  test("an unwound chain with exact return addresses is not taken for a walk", async () => {
    const exact = script("unwound", "--no-inline", "-F", "comm,tid,ip,sym,dso").replace(
      /(?<=\)\n)\t *([0-9a-f]+) /g,
      (_, address) => `\t${(Number.parseInt(address, 16) + 1).toString(16).padStart(16)} `,
    );
    expect(outcomes(spinning(await read(exact)))).toEqual(["whole"]);
  });

  test("our own script export reads back, with no false alarm at the frames that repair added", async () => {
    const exported = (...flags) =>
      stackproof(folder, ["stacks", "leafless.data", "--format", "script", ...flags]).stdout;
    expect(outcomes(spinning(await read(exported())))).toEqual(["broken skipped-caller"]);
    expect(outcomes(spinning(await read(exported("--repair"))))).toEqual(["unknown text-only"]);
  });

  test("a caller that cannot call the frame below it", async () => {
    const got = await read(script("plain").replace(/^.* inner\+.*\n/gm, ""));
    expect(outcomes(spinning(got).filter((sample) => names(sample)[1] === "left"))).toEqual(["broken impossible-call"]);
  });

  test("a chain shortened by hand is unknown, not broken", async () => {
    const got = await read(script("plain").replace(/^.* inner\+.*$/gm, "[...]"));
    const shortened = spinning(got).filter((sample) => names(sample)[1] === "[...]");
    expect(outcomes(shortened)).toEqual(["unknown"]);
    expect(names(shortened[0]).slice(0, 4)).toEqual(["spin", "[...]", "left", "main"]);
  });

  test("an inlined overload is merged, and recursion is not", async () => {
    const got = spinning(await read(script("overloads")));
    expect(outcomes(got)).toEqual(["whole repeated-inline"]);
    expect(names(got[0]).slice(0, 7)).toEqual(["spin", "store", "descend", "descend", "descend", "descend", "main"]);
    expect(outcomes(spinning(await read(script("overloads", "--no-inline"))))).toEqual(["whole"]);
  });

  test("another build at the same path raises no false alarm", async () => {
    copyFileSync(join(folder, "leafless"), join(folder, "other"));
    for (const text of [script("plain"), script("plain", "-F", "-symoff"), withRunTimeAddresses("plain", false)]) {
      const got = spinning(await read(text.replaceAll("/plain)", "/other)")));
      expect(outcomes(got).join()).toMatch(/^unknown (wrong-binary|text-only)$/);
    }
  });
});
