/** Few stacks are judged in full, and reports and flame graphs never look at single samples. */

import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { CAUSES } from "../../src/judge/causes/index.ts";
import { expectStacksAsJudged } from "../support/judged.ts";
import { perfRefused, ROOT, record, run, scratchFolder } from "../support/tools.ts";
import { reportOf } from "../verify/support.ts";
import { samplesOf, stacks, tally } from "./support.ts";

const folder = scratchFolder();

const nameOf = ({ symbol, module, origin }) =>
  (
    symbol?.replace(/(\.(isra|constprop|part|cold)(\.\d+)?| \[clone [^\]]*\])+$/, "") ??
    (module?.startsWith("[") ? module : `[${basename(module ?? "unknown")}]`)
  ).replaceAll(";", ":") + (["recorded", "unwound"].includes(origin) ? "" : ` [${origin}]`);
const counts = (keys) => Object.fromEntries(tally(keys.map((key) => [key, 1])));
const withoutZeros = (verdicts) => Object.fromEntries(Object.entries(verdicts).filter(([, count]) => count > 0));

describe.skipIf(perfRefused)("a threaded C++ program", () => {
  beforeAll(() => {
    const source = join(ROOT, "bench/workloads/orders.cpp");
    run("g++", ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread", "-o", "orders", source], { cwd: folder });
    record(folder, "fp.data", ["-g", "-F", "1999"], ["./orders"]);
    record(folder, "dwarf.data", ["--call-graph", "dwarf", "-F", "2999", "-m", "16M"], ["./orders"]);
  });

  test.each(["fp.data", "dwarf.data"])("the profile of %s has each stack as it is judged in full", (file) =>
    expectStacksAsJudged(join(folder, file), { buildIdDir: folder }),
  );

  test.each(["fp.data", "dwarf.data"])("check counts what each sample of %s has", (file) => {
    const report = reportOf(folder, file);
    const samples = samplesOf(folder, file, "--no-inline");
    const repaired = samplesOf(folder, file, "--no-inline", "--repair");
    expect(withoutZeros(report.verdicts)).toEqual(counts(samples.map(({ verdict }) => verdict)));
    expect(withoutZeros(report.repair.verdicts)).toEqual(counts(repaired.map(({ verdict }) => verdict)));
    const joined = repaired.flatMap(({ causes }) => causes.filter((cause) => cause === "joined"));
    // Those about the whole recording are on no sample.
    const findings = report.findings.filter(({ cause }) => cause !== "lost-samples" && !CAUSES[cause].notice);
    expect(Object.fromEntries(findings.map(({ cause, samples }) => [cause, samples]))).toEqual(
      counts([...samples.flatMap(({ causes }) => causes), ...joined]),
    );
  });

  test.each(["fp.data", "fp.data --repair", "dwarf.data", "dwarf.data --repair"])(
    "folded %s is jsonl, folded",
    (line) => {
      const args = [...line.split(" "), "--no-cause-root", "--full-names"];
      const lines = samplesOf(folder, ...args).map(({ comm, frames }) =>
        [comm, ...frames.map(nameOf).reverse()].join(";"),
      );
      expect(new Set(lines).size).toBeGreaterThan(100);
      // Only a flame graph tells two functions of one name apart.
      const text = stacks(folder, ...args, "--format", "folded").replace(
        / \((#\d+|global|[^ ;()]+\.\w+(:\d+)?|[^ ;()]+:\d+)\)(?=[; ])/g,
        "",
      );
      const [folded, expected] = [
        Object.fromEntries(
          tally(
            text
              .trimEnd()
              .split("\n")
              .map((each) => /(.*) (\d+)$/.exec(each))
              .map(([, stack, count]) => [stack, Number(count)]),
          ),
        ),
        counts(lines),
      ];
      // A difference of such long lines would take minutes to draw.
      expect(
        Object.keys({ ...folded, ...expected })
          .filter((stack) => folded[stack] !== expected[stack])
          .slice(0, 2),
      ).toEqual([]);
    },
  );
});
