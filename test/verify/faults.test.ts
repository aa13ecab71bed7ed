import { beforeAll, describe, expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import {
  build,
  column,
  DWARF,
  FP,
  findingOf,
  recordQuickly,
  reportOf,
  samplesIn,
  samplesOf,
  stackAt,
} from "./support.ts";

const folder = scratchFolder();

describe.skipIf(perfRefused)("each way to break a stack", () => {
  const seen = {};
  beforeAll(() => {
    const binary = build(folder, "faults", ["core-faults.c"], "gcc -fno-stack-clash-protection");
    const cases = {
      fp: [FP, "zeros junk stale cycle impossible deep untouched ruleless assembly jit"],
      dwarf: [DWARF, "zeros junk stale impossible deep untouched ruleless misruled assembly jit"],
    };
    for (const [mode, [options, names]] of Object.entries(cases)) {
      const file = recordQuickly(folder, options, binary, ...names.split(" "));
      const [samples, repaired] = [samplesOf(folder, file), samplesOf(folder, file, "--repair")];
      seen[mode] = { samples, repaired, report: reportOf(folder, file) };
    }
  });

  const DEEP = `deep_leaf${" descend".repeat(200)} deep main`;
  const CUT = `broken max-stack: deep_leaf${" descend".repeat(126)}`;

  test.each([
    ["fp", "zero_leaf", "broken no-frame-pointer zero-frames: zero_leaf !? !?"],
    ["fp", "junk_leaf", "broken junk-frames no-frame-pointer: junk_leaf !? !zeros"],
    ["fp", "stale_leaf", "broken no-frame-pointer: stale_leaf bystander"],
    ["fp", "impossible_leaf", "broken impossible-call: impossible_leaf !impossible main"],
    ["fp", "deep_leaf", CUT],
    ["fp", "untouched_leaf", "whole: untouched_leaf untouched main"],
    ["fp", "ruleless_leaf", "broken no-frame-pointer: ruleless_leaf"],
    ["fp", "assembly_leaf", "whole: assembly_leaf trampoline assembly main"],
    ["fp", "jit_leaf", "plausible jit-unmapped: jit_leaf ? jit main"],
    ["dwarf", "zero_leaf", "whole: zero_leaf zeros main"],
    ["dwarf", "junk_leaf", "whole: junk_leaf junk main"],
    ["dwarf", "stale_leaf", "whole: stale_leaf stale main"],
    ["dwarf", "impossible_leaf", "broken impossible-call: impossible_leaf !impossible main"],
    ["dwarf", "deep_leaf", `whole: ${DEEP}`],
    ["dwarf", "untouched_leaf", "broken unread-stack: untouched_leaf untouched"],
    ["dwarf", "ruleless_leaf", "broken no-unwind-info: ruleless_leaf"],
    ["dwarf", "misruled_leaf", "plausible: misruled_leaf misruled main"],
    ["dwarf", "stranded_leaf", "broken bad-unwind-info: stranded_leaf misruled_caller"],
    ["dwarf", "assembly_leaf", "whole: assembly_leaf trampoline assembly main"],
    ["dwarf", "jit_leaf", "plausible jit-unmapped: jit_leaf ? jit main"],
  ])("%s: %s", (mode, leaf, stack) => {
    expect(stackAt(seen[mode].samples, leaf)).toBe(stack);
  });

  test("a loop is told from recursion", () => {
    expect(stackAt(seen.fp.samples, "cycle_leaf")).toMatch(
      /^broken cycle( impossible-call)?: cycle_leaf cycle( !cycle){125}$/,
    );
  });

  test("a stale return address is not believed, though it follows a call", () => {
    expect(column(samplesIn(seen.fp.samples, "stale_leaf")[0], "evidence")).toEqual(["confirmed", "unchecked"]);
  });

  test.each([
    ["zero_leaf", "broken no-frame-pointer: zero_leaf"],
    ["junk_leaf", "broken no-frame-pointer: junk_leaf"],
    ["stale_leaf", "broken no-frame-pointer: stale_leaf"],
    ["deep_leaf", CUT],
  ])("repair keeps only the true frames above %s", (leaf, stack) => {
    expect(stackAt(seen.fp.repaired, leaf)).toBe(stack);
  });

  test("repair cuts a loop, and the stack stays broken", () => {
    expect(stackAt(seen.fp.repaired, "cycle_leaf")).toMatch(/^broken [\w-]+: cycle_leaf cycle$/);
  });

  test.each([
    ["fp", "no-frame-pointer", "zero_leaf"],
    ["fp", "zero-frames", "zero_leaf"],
    ["fp", "junk-frames", "junk_leaf"],
    ["fp", "cycle", "cycle"],
    ["fp", "impossible-call", "impossible_leaf"],
    ["fp", "max-stack", "descend"],
    ["dwarf", "unread-stack", "untouched"],
    ["dwarf", "no-unwind-info", "ruleless_leaf"],
    ["dwarf", "bad-unwind-info", "misruled_caller"],
  ])("%s: the report blames %s on %s", (mode, cause, culprit) => {
    const { culprits, samples } = findingOf(seen[mode].report, cause);
    expect(culprits).toContainEqual({ module: `${folder}/faults`, function: culprit, samples: expect.any(Number) });
    expect(samples).toBe(seen[mode].samples.filter(({ causes }) => causes.includes(cause)).length);
  });

  test("only a sound chain is told to raise the depth limit", () => {
    const raising = seen.fp.report.findings.filter(({ advice }) => /max[-_]stack/.test(advice));
    expect(raising.map(({ cause }) => cause)).toEqual(["max-stack"]);
    expect(raising[0].suggestion.maxStack).toBeGreaterThan(DEEP.split(" ").length);
  });

  test("an untouched page is not told to copy more", () => {
    expect(findingOf(seen.dwarf.report, "unread-stack").advice).not.toMatch(/dwarf,\d/);
  });

  test.each(["fp", "dwarf"])("%s: the report's totals are those of the stacks", (mode) => {
    const { report, samples, repaired } = seen[mode];
    const totals = (list) =>
      Object.fromEntries(
        Object.keys(report.verdicts).map((name) => [name, list.filter((s) => s.verdict === name).length]),
      );
    expect(report).toMatchObject({
      samples: samples.length,
      verdicts: totals(samples),
      repair: { verdicts: totals(repaired) },
    });
  });
});
