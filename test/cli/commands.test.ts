import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import type { Report } from "../../src/query/check-report.ts";
import { shellCommand } from "../../src/util/text.ts";
import { Field, fileFormat, Marker, TestEvent, USUAL_FIELDS } from "../support/perf-data-writer.ts";
import { bareEnvironment, CLI, perfRefused, ROOT, scratchFolder, stackproof } from "../support/tools.ts";
import { buildWithLibrary, FP, recordQuickly, reportOf, samplesIn, samplesOf } from "../verify/support.ts";

const folder = scratchFolder();
const cli = (line, options) => stackproof(folder, line.split(" "), options);
const save = (name, bytes) => writeFileSync(join(folder, name), bytes);
const commandLine = (...args) => shellCommand([process.execPath, CLI, ...args]);

function expectRefusal({ status, stdout, stderr }, reason) {
  expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
  expect(stderr).toMatch(/^error: [^\n]+\n$/);
  expect(stderr).toMatch(reason);
}

/** Two processes and two events, in binaries that do not exist. */
function madeUpRecording(copies = 1) {
  const [cpu, task] = [0, 1].map(
    (config) => new TestEvent({ config, id: config + 1, fields: USUAL_FIELDS | Field.identifier }),
  );
  const sample = (event, pid, tid) => event.sample({ pid, tid, time: 5, chain: [Marker.user, 0x10010] });
  const maps = [7, 8].map((pid) => cpu.mmap("/gone/app", { pid, start: 0x10000, length: 0x1000 }));
  const names = [cpu.comm("server"), cpu.comm("a,b", { tid: 9 }), cpu.comm("client", { pid: 8 })];
  const samples = [sample(cpu, 7, 7), sample(cpu, 7, 9), sample(cpu, 7, 9), ...Array(4).fill(sample(task, 8, 8))];
  return fileFormat([cpu, task], [...names, ...maps, ...Array(copies).fill(samples).flat()]);
}

beforeAll(() => {
  save("made.data", madeUpRecording());
  save("empty", "");
  save("picture", Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"));
  save("prose", "Dear reader,\nthis is no profile.\n");
  save("stub", "PERFILE2");
  mkdirSync(join(folder, "folder"));
  symlinkSync("loop", join(folder, "loop"));
});

describe("usage", () => {
  const COMMANDS =
    "record top timeline view annotate compare diff check explain doctor demo stacks fix archive why probe".split(" ");

  function expectOneScreen(text) {
    const lines = text.trimEnd().split("\n");
    expect(lines.length).toBeLessThanOrEqual(24);
    expect(lines.filter((line) => line.length > 80)).toEqual([]);
  }

  test("--help lists every command", () => {
    const { status, stdout } = cli("--help");
    expect(status).toBe(0);
    expect(Array.from(stdout.matchAll(/^ {2}(\w+) {2}/gm), ([, name]) => name)).toEqual(COMMANDS);
    expectOneScreen(stdout);
  });

  test.each(COMMANDS)("%s --help fits a screen, names every option and has an example", (command) => {
    const { status, stdout } = cli(`${command} --help`);
    expect(status).toBe(0);
    expect(stdout.split(/^Examples?:$/m)[1]).toContain(`stackproof ${command}`);
    expectOneScreen(stdout);
    const described = Array.from(
      cli(`help ${command}`).stdout.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm),
      ([, flag]) => flag,
    );
    expect(described.filter((flag) => !stdout.includes(flag))).toEqual(["--help"]);
  });

  test("--version is the package's", () => {
    expect(cli("--version").stdout.trim()).toBe(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version);
  });

  test.each([
    ["polish", /unknown command/],
    ["check --colour", /unknown option/],
    ["check made.data --fail-under 101", /0 to 100/],
    ["check made.data --pid seven", /whole number/],
    ["archive made.data -o out.tar --time 1-2", /whole recording/],
    ["check made.data made.data --html out.html", /one recording/],
    ["explain made.data --cause gremlins", /skipped-caller/],
    ["explain made.data --cause cycle --sample 1", /cannot be used with/],
    ["explain made.data --cause cycle", /no sample has the cause cycle.*missing-binary/],
    ["explain made.data --sample 0", /7 samples, numbered from 1/],
    ["explain made.data --sample 8", /7 samples/],
  ])("%s is refused", (line, reason) => {
    expectRefusal(cli(line), reason);
  });
});

describe("bad input", () => {
  test.each([
    ["check", /perf\.data.*no such file/i],
    ["check empty", /empty.* empty/],
    ["check picture", /picture: no stacks found/],
    ["check prose", /prose: no stacks found/],
    ["check stub", /stub.*(cut|short|header)/],
    ["check folder", /folder.*(directory|folder)/],
    ["check loop", /loop.*symbolic link/],
    ["check -", /standard input.*empty/],
    ["explain empty", /empty.* empty/],
    ["stacks picture", /picture: no stacks found/],
  ])("%s names the cause in one line", (line, reason) => {
    expectRefusal(cli(line, { input: "" }), reason);
  });

  test("a file that is cut short gives its complete records, with a warning", () => {
    const whole = madeUpRecording();
    save("cut.data", whole.subarray(0, whole.length - 5));
    const { status, stdout, stderr } = cli("check --json cut.data");
    expect([status, JSON.parse(stdout).samples]).toEqual([0, 6]);
    expect(stderr).toMatch(/^warning: .*cut short/);
  });

  test("one bad file among several does not hide the others", () => {
    const { status, stdout, stderr } = cli("check --json made.data empty - --fail-under 50", {
      input: madeUpRecording(2),
    });
    expect(status).toBe(2);
    expect(
      stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).samples),
    ).toEqual([7, 14]);
    expect(stderr).toMatch(/error: .*empty/);
  });
});

describe("filters", () => {
  test.each([
    ["--pid 7", 3],
    ["--pid 7,8", 7],
    ["--tid 9 --tid 8", 6],
    ["--comm server,client", 5],
    ["--comm a,b", 2],
    ["--event task-clock", 4],
    ["--event cpu-clock --tid 7,8", 1],
  ])("%s keeps %i samples", (flags, samples) => {
    expect(reportOf(folder, "made.data", ...flags.split(" "))).toMatchObject({ samples, filteredOut: 7 - samples });
  });

  test("one that matches nothing says so, and passes no gate", () => {
    const { status, stdout, stderr } = cli("check made.data --pid 99 --fail-under 1");
    expect(status).not.toBe(0);
    expect(stdout + stderr).toMatch(/filter/);
  });
});

describe("output", () => {
  const onTerminal = (variables) =>
    spawnSync("script", ["-qec", commandLine("check", "made.data"), "/dev/null"], {
      cwd: folder,
      env: { ...bareEnvironment(folder), TERM: "xterm", ...variables },
      encoding: "utf8",
    }).stdout;

  test("has colour only on a terminal, and not under NO_COLOR", () => {
    const plain = cli("check made.data").stdout;
    expect(plain).toContain("missing-binary");
    expect(plain).not.toContain("\x1b");
    expect(onTerminal({})).toContain("\x1b[1m");
    expect(onTerminal({ NO_COLOR: "1" }).replaceAll("\r", "")).toContain(plain);
  });

  test("ends quietly when its reader goes away", () => {
    save("long.data", madeUpRecording(2000));
    const script = `${commandLine("stacks", "long.data")} | head -n 1`;
    const { status, stdout, stderr } = spawnSync("bash", ["-o", "pipefail", "-c", script], {
      cwd: folder,
      encoding: "utf8",
    });
    expect({ status, stderr, pid: JSON.parse(stdout).pid }).toEqual({ status: 0, stderr: "", pid: 7 });
  });

  test("a failed gate is not lost to a closed pipe", () => {
    const script = `${commandLine("check", "made.data", "--fail-under", "90")} | true`;
    expect(spawnSync("bash", ["-o", "pipefail", "-c", script], { cwd: folder }).status).toBe(1);
  });

  test("demo checks its own recording from any folder", () => {
    const { status, stdout, stderr } = cli("demo --json");
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    const { verdicts, findings } = JSON.parse(stdout);
    expect(Math.min(verdicts.whole, verdicts.broken)).toBeGreaterThan(0);
    expect(findings.map(({ cause }) => cause)).not.toContain("missing-binary");
    expect(cli("demo").stdout).toContain(findings[0].cause);
  });
});

describe.skipIf(perfRefused)("on a real recording", () => {
  let file: string;
  let report: Report;
  beforeAll(() => {
    file = recordQuickly(folder, FP, buildWithLibrary(folder, "gaps", "core-gaps.c"));
    report = reportOf(folder, file);
  });

  test("--json has its documented shape, with findings ranked", () => {
    const [count, text] = [expect.any(Number), expect.any(String)];
    expect(report).toMatchObject({ schemaVersion: 1, samples: count });
    expect(report.verdicts).toEqual({ whole: count, plausible: count, broken: count, unknown: count });
    expect(Object.values(report.verdicts).reduce((a, b) => a + b)).toBe(report.samples);
    expect(report.findings[0]).toMatchObject({ cause: "skipped-caller", samples: count, advice: text });
    expect(report.findings[0].culprits[0]).toEqual({
      module: text,
      function: expect.stringMatching(/_leaf$/),
      samples: count,
    });
    const counts = report.findings.map(({ samples }) => samples);
    expect(counts).toEqual(counts.toSorted((a, b) => b - a));
  });

  test("standard input gives the same verdicts", () => {
    expect(JSON.parse(cli("check --json -", { input: readFileSync(file) }).stdout).verdicts).toEqual(report.verdicts);
  });

  test("--fail-under turns at the share of whole and plausible samples, and still reports", () => {
    const share = (100 * (report.verdicts.whole + report.verdicts.plausible)) / report.samples;
    expect(cli(`check ${file} --fail-under ${(share - 0.01).toFixed(3)}`).status).toBe(0);
    const failed = cli(`check ${file} --fail-under ${(share + 0.01).toFixed(3)}%`);
    expect(failed).toMatchObject({ status: 1, stdout: expect.stringContaining("skipped-caller") });
  });

  test("explain --sample counts as stacks does, and shows the call and the rule", () => {
    const samples = samplesOf(folder, file);
    const number = samples.indexOf(samplesIn(samples, "unique_leaf")[0]) + 1;
    const { stdout } = cli(`explain ${file} --sample ${number}`);
    expect(stdout).toMatch(new RegExp(`sample ${number}\\b.*unique_leaf.*CFA.*\\btop\\b.*call.*\\bmain\\b`, "s"));
    expect(cli(`explain ${file} --sample ${number} --repair`).stdout).toMatch(
      /unique_leaf.*\bmid\b.*inferred.*\btop\b/s,
    );
  });

  test("explain picks a broken stack by default, or one with the cause given", () => {
    const { stdout } = cli(`explain ${file}`);
    expect(stdout).toMatch(/broken.*skipped-caller/s);
    expect(cli(`explain ${file} --cause skipped-caller`).stdout).toBe(stdout);
  });
});
