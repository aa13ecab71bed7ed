import { beforeAll, describe, expect, test } from "vitest";
import type { Sample } from "../../src/query/samples.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import {
  buildWithLibrary,
  column,
  DWARF,
  FP,
  findingOf,
  recordQuickly,
  reportOf,
  samplesIn,
  samplesOf,
  stackAt,
} from "../verify/support.ts";

const folder = scratchFolder();
const BUILDS = { gcc: "gcc", "no-plt": "gcc -fno-plt", clang: "clang -fuse-ld=lld", i386: "gcc -m32 -fno-pie -no-pie" };

describe.skipIf(perfRefused).each(Object.keys(BUILDS))("skipped callers in the %s build", (name) => {
  let binary: string;
  let file: string;
  let recorded: Sample[];
  let repaired: Sample[];
  let withTailCalls: Sample[];
  beforeAll(() => {
    binary = buildWithLibrary(folder, name, "core-gaps.c", BUILDS[name]);
    file = recordQuickly(folder, FP, binary);
    recorded = samplesOf(folder, file);
    repaired = samplesOf(folder, file, "--repair");
    withTailCalls = samplesOf(folder, file, "--repair", "--tail-calls");
  });

  test.each([
    ["unique_leaf", "top", "whole: unique_leaf +mid top main"],
    ["jumped_leaf", "above_jumps", "whole: jumped_leaf +between_jumps above_jumps main"],
    ["library_bare_leaf", "above_library", "whole: library_bare_leaf +calls_library above_library main"],
    ["pointed_leaf", "above_pointer", "plausible: pointed_leaf +calls_pointer above_pointer main"],
    ["observed_leaf", "above_observed", "plausible: observed_leaf +observed above_observed main"],
    ["ambiguous_leaf", "above_choice", "broken skipped-caller: ambiguous_leaf above_choice main"],
    ["unobserved_leaf", "above_unobserved", "broken skipped-caller: unobserved_leaf above_unobserved main"],
  ])("%s", (leaf, above, stack) => {
    expect(stackAt(recorded, leaf)).toBe(`broken skipped-caller: ${leaf} ${above} main`);
    expect(stackAt(repaired, leaf)).toBe(stack);
  });

  test("tail-called functions are added where one chain of jumps fits", () => {
    const stack = "whole: jumped_leaf ^jumps_to_leaf +between_jumps ^jumps_to_caller above_jumps main";
    expect(stackAt(withTailCalls, "jumped_leaf")).toBe(stack);
    expect(stackAt(withTailCalls, "forked_leaf")).toBe("whole: forked_leaf above_fork main");
  });

  test("an inferred frame has the return address that a stack copy shows", () => {
    const distances = (samples) => {
      const addresses = column(samplesIn(samples, "unique_leaf")[0], "address").map(Number);
      return addresses.slice(1).map((address) => address - addresses[3]);
    };
    expect(distances(repaired)).toEqual(distances(samplesOf(folder, recordQuickly(folder, DWARF, binary))));
  });

  test("the report names the frameless leaves", () => {
    const { culprits, advice } = findingOf(reportOf(folder, file), "skipped-caller");
    expect(culprits.map((culprit) => culprit.function)).toEqual(expect.arrayContaining(["ambiguous_leaf"]));
    expect(advice).toContain("--repair");
  });

  test("repair keeps every sample", () => {
    expect(repaired.map(({ timeNs }) => timeNs)).toEqual(recorded.map(({ timeNs }) => timeNs));
  });
});
