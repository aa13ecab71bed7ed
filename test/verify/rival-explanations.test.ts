/** Stacks whose every link fits the file, though something else made them. */
import { describe, expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { build, DWARF, draw, FP, recordQuickly, samplesOf, stackAt, userFrames } from "./support.ts";

const folder = scratchFolder();
const isTrusted = ({ verdict }) => verdict === "whole" || verdict === "plausible";

describe.skipIf(perfRefused)("an exception on its way to a handler", () => {
  const TRUE_STACK = "refuse charge order serve main";
  const ownStack = (sample) =>
    userFrames(sample)
      .flatMap(({ symbol }) => /^(refuse|charge|order|serve|main)(\.cold)?$/.exec(symbol)?.[1] ?? [])
      .join(" ");
  const falseStacks = (samples) => samples.filter((sample) => !TRUE_STACK.endsWith(ownStack(sample))).map(draw);

  test.each(["g++", "g++ -static", "g++ -m32 -I/usr/include/x86_64-linux-gnu"])(
    "in stack copies, from %s",
    (compiler) => {
      const binary = build(folder, "throws", ["core-throws.cpp"], compiler);
      const samples = samplesOf(folder, recordQuickly(folder, [...DWARF, "-c", "100000"], binary));
      const trusted = samples.filter(isTrusted);
      expect(falseStacks(trusted)).toEqual([]);
      expect(samples.some(({ causes }) => causes.includes("entering-handler"))).toBe(true);
      // The search for the handler, which takes most of the time, leaves the stack as it is.
      expect(trusted.length / samples.length).toBeGreaterThan(0.7);
    },
  );

  test("in repaired frame-pointer chains", () => {
    const binary = build(folder, "throws", ["core-throws.cpp"], "g++");
    const samples = samplesOf(folder, recordQuickly(folder, [...FP, "-c", "100000"], binary), "--repair");
    expect(samples.filter(isTrusted).length).toBeGreaterThan(0);
    expect(falseStacks(samples.filter(isTrusted))).toEqual([]);
  });
});

describe.skipIf(perfRefused)("a handler that another binary installs", () => {
  const library = (name) => build(folder, `lib${name}.so`, ["core-handlers.c"], `gcc -shared -fPIC -D${name}`);
  function repairedCopy(flags) {
    const binary = build(folder, "handlers", ["core-handlers.c"], `gcc ${flags} ${library("HELPER")}`);
    const samples = samplesOf(folder, recordQuickly(folder, FP, binary), "--repair");
    return stackAt(
      samples.filter((sample) => userFrames(sample).some(({ symbol }) => symbol === "main")),
      "copy",
    );
  }

  test.each([
    ["the program's", "-DHANDLER=own_handler"],
    ["a third binary's", "-DHANDLER=helper_handler"],
    ["a third binary's, from a table", "-DSTORED=helper_handler -DHANDLER=table[0]"],
  ])("may be %s", (_, flags) => {
    expect(repairedCopy(`${flags} ${library("TIMER")}`)).toBe("plausible: copy +step main");
  });

  test("is no rival where nothing installs one", () => {
    expect(repairedCopy("-DSTORED=own_handler")).toBe("whole: copy +step main");
  });
});

describe.skipIf(perfRefused || process.arch !== "x64")("patched code", () => {
  test.each([
    ["writable and executable", []],
    ["writable, then executable again", ["strict"]],
  ])("in a page that was %s", (_, args) => {
    const binary = build(folder, "patched", ["core-patched.c"], "gcc -fno-toplevel-reorder");
    const repaired = samplesOf(folder, recordQuickly(folder, FP, binary, ...args), "--repair");
    expect(stackAt(repaired, "leaf")).toBe("broken skipped-caller: leaf serve main");
    expect(stackAt(repaired, "audit")).toBe("whole: audit +report main");
    const unwound = samplesOf(folder, recordQuickly(folder, DWARF, binary, ...args));
    expect(stackAt(unwound, "leaf")).toBe("whole: leaf new_price serve main");
  });

  test("a frame in such a page is at best plausible", () => {
    const binary = build(folder, "patched", ["core-patched.c"], "gcc -fno-toplevel-reorder -DSHARED_PAGE");
    const unwound = samplesOf(folder, recordQuickly(folder, DWARF, binary));
    expect(stackAt(unwound, "leaf")).toBe("plausible writable-code: leaf new_price serve main");
  });
});
