import { beforeAll, describe, expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { build, DWARF, findingOf, recordQuickly, reportOf, samplesOf, stackAt } from "../verify/support.ts";

const folder = scratchFolder();
const WHOLE = "whole: leaf l k j i h g f e d c b a first_way main";
const CUT = "broken short-dump: leaf l k j i h g";

describe.skipIf(perfRefused).each(["gcc", "gcc -m32"])("stacks larger than the copy, from %s", (compiler) => {
  let binary: string;
  beforeAll(() => {
    binary = build(folder, "deep", ["core-deep.c"], `${compiler} -fomit-frame-pointer`);
  });

  test("other samples complete them, and give a size that suffices", () => {
    const file = recordQuickly(folder, DWARF, binary, "spin");
    expect(stackAt(samplesOf(folder, file), "leaf")).toBe(CUT);
    const joined = "plausible joined: leaf l k j i h g &f &e &d &c &b &a &first_way &main";
    expect(stackAt(samplesOf(folder, file, "--repair"), "leaf")).toBe(joined);

    const { dumpSize } = findingOf(reportOf(folder, file), "short-dump").suggestion;
    expect(dumpSize).toBeLessThanOrEqual(24576);
    const again = recordQuickly(folder, ["--call-graph", `dwarf,${dumpSize}`], binary);
    expect(stackAt(samplesOf(folder, again), "leaf")).toBe(WHOLE);
  });

  test("no caller is chosen where other samples disagree", () => {
    const repaired = samplesOf(folder, recordQuickly(folder, DWARF, binary, "spin", "twice"), "--repair");
    expect(stackAt(repaired, "leaf")).toMatch(/^broken (joined )?short-dump: leaf l k j i h g( &[a-f])*$/);
  });
});
