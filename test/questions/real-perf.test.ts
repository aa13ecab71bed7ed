import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { diff, top } from "../../src/index.ts";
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
const build = (...flags) =>
  run("gcc", ["-O1", "-g", ...flags, "-o", "work", program("questions-work.c")], { cwd: folder });
const output = (...args) => stackproof(folder, args);
const json = (...args) => JSON.parse(output(...args, "--json").stdout);
const rowOf = ({ functions }, name) => functions.find((row) => row.function === name);
const onTerminal = (line) =>
  run("script", ["-qec", `stty cols 80; '${process.execPath}' '${CLI}' ${line} 2>/dev/null`, "/dev/null"], {
    cwd: folder,
    env: { ...bareEnvironment(folder), NO_COLOR: "1" },
  }).replaceAll("\r", "");
const widest = (text) => Math.max(...text.split("\n").map((line) => line.length));

describe.skipIf(perfRefused)("record, rebuild, record", () => {
  let recorded: string;
  beforeAll(() => {
    build();
    recorded = output("record", "-o", "before.data", "--", "./work").stdout;
    output("record", "-o", "again.data", "--", "./work");
    build("-DFAST");
    output("record", "-o", "after.data", "--", "./work");
  });

  test("record ends with the hottest functions", () => {
    expect(recorded).toMatch(/self +total +function +module\n.* parse +work\n.* layout +work\n.* paint +work\n/);
  });

  test("diff finds the faster function and no other", () => {
    const report = json("diff", "before.data", "after.data");
    expect(report.functions.filter(({ significant }) => significant).map((row) => row.function)).toEqual(["parse"]);
    const { before, after } = rowOf(report, "parse");
    expect(before.self / after.self).toBeGreaterThan(2.3);
    expect(before.self / after.self).toBeLessThan(4);
    const { stdout } = output("diff", "before.data", "after.data");
    expect(stdout).toMatch(/ms +-\d+% ±\d+ +faster +parse/);
    expect(stdout).toMatch(/undecided +layout/);
    expect(widest(stdout)).toBeLessThanOrEqual(80);
  });

  test("two runs of one build differ in nothing", () => {
    expect(output("diff", "before.data", "again.data").stdout).toContain("No function is shown to have changed.");
  });

  test("--fail-over gates on growth alone", () => {
    const statuses = [
      ["after.data", "before.data", "15"],
      ["after.data", "before.data", "150"],
      ["before.data", "after.data", "0"],
    ].map(([before, after, most]) => output("diff", before, after, "--fail-over", most).status);
    expect(statuses).toEqual([1, 0, 0]);
  });

  test("diff warns of other options, and refuses other units", () => {
    record(folder, "user.data", ["-g", "-F", "4999", "--all-user"], ["./work"]);
    perf(folder, ["record", "-q", "-N", "-e", "page-faults", "-o", "faults.data", "--", "./work"]);
    expect(output("diff", "after.data", "user.data").stderr).toMatch(/recorded differently.*times as often/s);
    expect(output("diff", "after.data", "faults.data")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("in events"),
    });
  });

  test("the library gives what --json prints", async () => {
    const [before, after] = ["before.data", "after.data"].map((name) => join(folder, name));
    const options = { buildIdDir: join(folder, ".debug") };
    expect(await top(after, { ...options, by: "line" })).toEqual(json("top", after, "--by", "line"));
    expect(await diff(before, after, options)).toEqual(json("diff", before, after));
  });

  test("--by line names the source's lines", () => {
    expect(json("top", "after.data", "--by", "line").lines[0]).toMatchObject({
      function: "layout",
      file: program("questions-work.c"),
    });
  });
});

describe.skipIf(perfRefused)("a C++ program", () => {
  beforeAll(() => {
    run("g++", ["-O1", "-g", "-pthread", "-o", "orders", join(ROOT, "bench/workloads/orders.cpp")], { cwd: folder });
    record(folder, "orders.data", ["-g"], ["./orders"]);
  });

  test("self shares are perf report's, by module and by function", () => {
    const report = json("top", "orders.data");
    const theirs = (sort) =>
      perf(folder, [
        "report",
        "-i",
        "orders.data",
        "--no-children",
        "-g",
        "none",
        "--stdio",
        "-q",
        "-t",
        "\t",
        "-F",
        `period,${sort}`,
      ])
        .split("\n")
        .filter((line) => line.includes("\t"))
        .map((line) => line.split("\t").map((cell) => cell.trim()));
    const own = theirs("dso").find(([, name]) => name === "orders");
    expect(report.modules.find(({ module }) => module.endsWith("/orders")).self).toBe(Number(own[0]));
    // perf prints C++ names without their parameters, so the figures are compared without them.
    const periods = theirs("dso,sym").filter(([, name, symbol]) => name === "orders" && !symbol.includes("0x"));
    const ours = report.functions.filter(({ module }) => module.endsWith("/orders"));
    expect(ours.slice(0, 5).map(({ self }) => self)).toEqual(periods.slice(0, 5).map(([period]) => Number(period)));
  });

  test.each(["--by function", "--inline", "--by line", "--by module", "--by thread", "--callers malloc"])(
    "top fits a terminal of 80 columns with %s",
    (flags) => {
      const stdout = onTerminal(`top orders.data -n 500 ${flags}`);
      expect(stdout.split("\n").length).toBeGreaterThan(5);
      expect(widest(stdout)).toBeLessThanOrEqual(80);
    },
  );
});

describe.skipIf(perfRefused)("record --blocked", () => {
  let recorded: string;
  beforeAll(() => {
    build();
    recorded = output("record", "--blocked", "-o", "blocked.data", "--", "./work", "sleep").stdout;
  });

  test("gives each sleep its time, and none to a function that was only preempted", () => {
    const report = json("top", "blocked.data", "--weight", "blocked");
    expect(rowOf(report, "slow_query").total / 1e9).toBeCloseTo(1, 1);
    expect(rowOf(report, "tiny_poll").total).toBeLessThan(0.5e9);
    expect(rowOf(report, "paint")?.total ?? 0).toBeLessThan(0.02e9);
    expect(recorded).toMatch(/(9[5-9]\d ms|1\.0\d s) .* slow_query/);
  });

  test("counts CPU time unless asked, in every export", () => {
    expect(json("top", "blocked.data")).toMatchObject({
      event: expect.stringMatching(/^(cpu-clock|cycles)/),
      warnings: [],
    });
    const heaviest = (...flags) =>
      output("stacks", "blocked.data", "--format", "folded", ...flags)
        .stdout.trim()
        .split("\n")
        .sort((a, b) => b.split(" ").at(-1) - a.split(" ").at(-1))[0];
    expect(heaviest()).toContain(";paint");
    expect(heaviest("--weight", "blocked")).toContain(";slow_query;");
    expect(heaviest("--event", "context-switches")).not.toContain(";slow_query;");
    expect(output("stacks", "blocked.data", "--event", "context-switches", "-o", "x.svg").stderr).toContain("not time");
  });

  test("a fixed recording keeps the waits", () => {
    output("fix", "blocked.data", "-o", "fixed.data");
    expect(json("top", "fixed.data").waits).toEqual(json("top", "blocked.data").waits);
  });

  test("threads that share one CPU wait for it, and do not sleep", () => {
    const command = ["taskset", "-c", "0", "sh", "-c", "./work & ./work; wait"];
    output("record", "--blocked", "-o", "crowded.data", "--", ...command);
    const { waits } = json("top", "crowded.data", "--comm", "work");
    expect(waits.runnable).toBeGreaterThan(0.8e9);
    expect(waits.blocked).toBeLessThan(0.2 * waits.runnable);
  });
});
