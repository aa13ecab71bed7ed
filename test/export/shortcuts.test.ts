/** Reports and flame graphs judge and name few stacks in full. jsonl takes each sample by itself, so it is the oracle. */

import { statSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { analyze } from "../../src/analysis/analyze.ts";
import { CAUSES } from "../../src/causes/index.ts";
import { NamingThread } from "../../src/symbolize/thread/naming-thread.ts";
import { perfRefused, ROOT, record, run, scratchFolder } from "../support/tools.ts";
import { reportOf } from "../verify/support.ts";
import { parseFolded, samplesOf, stacks, tally } from "./support.ts";

const folder = scratchFolder();

const nameOf = ({ symbol, module, origin }) =>
  (symbol ?? (module?.startsWith("[") ? module : `[${basename(module ?? "unknown")}]`)).replaceAll(";", ":") +
  (["recorded", "unwound"].includes(origin) ? "" : ` [${origin}]`);
const counts = (keys) => Object.fromEntries(tally(keys.map((key) => [key, 1])));
const withoutZeros = (verdicts) => Object.fromEntries(Object.entries(verdicts).filter(([, count]) => count > 0));

describe.skipIf(perfRefused)("a threaded C++ program", () => {
  beforeAll(() => {
    const source = join(ROOT, "bench/workloads/orders.cpp");
    run("g++", ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread", "-o", "orders", source], { cwd: folder });
    record(folder, "fp.data", ["-g", "-F", "1999"], ["./orders"]);
    record(folder, "dwarf.data", ["--call-graph", "dwarf", "-F", "2999", "-m", "16M"], ["./orders"]);
  });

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
      expect(Object.fromEntries(parseFolded(stacks(folder, ...args, "--format", "folded")))).toEqual(counts(lines));
    },
  );

  async function namedByThread(script) {
    const file = join(folder, "dwarf.data");
    const analysis = await analyze(file);
    const thread = new NamingThread(analysis.profile, analysis.locator, script);
    thread.catchUp(Math.max(statSync(file).size, 8 << 20));
    return { analysis, isRunning: thread.isRunning, early: await thread.finish() };
  }

  test("the second thread gives the names that the first would", async ({ skip }) => {
    const { analysis, isRunning, early } = await namedByThread(join(ROOT, "dist/naming-worker.cjs"));
    skip(!isRunning, "there is only one core");
    const { names, profile } = analysis;
    expect([...early.values()].filter(({ inlined }) => inlined.length > 0).length).toBeGreaterThan(100);
    for (const [frame, { symbol, inlined }] of early) {
      const [module, offset] = [profile.frames.module(frame), profile.frames.lookupOffset(frame)];
      const frames = names.symbolizer.frames(module, offset).slice(0, -1).reverse();
      expect({ symbol, inlined }).toEqual({
        symbol: names.symbolizer.symbol(module, offset),
        inlined: frames.map(({ name }) => name),
      });
    }
    analysis.close();
  });

  test("a second thread that fails leaves all names to the first", async () => {
    const { analysis, early } = await namedByThread(join(folder, "absent.cjs"));
    analysis.close();
    expect(early.size).toBe(0);
  });
});
