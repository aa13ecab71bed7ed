import { spawn } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { planOf } from "../../src/judge/plan/parse.ts";
import { planRecording } from "../../src/live/record/plan.ts";
import {
  AS_ORDINARY_USER,
  bareEnvironment,
  CLI,
  perf,
  perfRefused,
  run,
  scratchFolder,
  stackproof,
} from "../support/tools.ts";
import { compile, MACHINE, stackproofUnder, started, uprobesRefused } from "./support.ts";

const folder = scratchFolder();
const commandLines = (stdout) => stdout.split("\n").filter((line) => /^perf record /.test(line));
const dryRun = (...args) => commandLines(stackproof(folder, ["record", "--dry-run", ...args]).stdout)[0];

function expectWhole(file) {
  const { samples, verdicts, findings } = JSON.parse(stackproof(folder, ["check", "--json", file]).stdout);
  expect(samples).toBeGreaterThan(20);
  expect(verdicts.whole / samples, JSON.stringify(findings)).toBeGreaterThanOrEqual(0.95);
  expect(findings.map(({ cause }) => cause)).not.toContain("lost-samples");
}

beforeAll(() => {
  chmodSync(folder, 0o777);
  compile(folder, "small", "host-frames.c", ["gcc", "-O2", "-DFRAME=200"]);
  compile(folder, "large", "host-frames.c", ["gcc", "-O2", "-DFRAME=20000"]);
  compile(folder, "framed", "host-frames.c", ["gcc", "-O0", "-DFRAME=20000"]);
  compile(folder, "deny", "host-deny.c", ["gcc"]);
});

describe.skipIf(perfRefused)("record", () => {
  test.each([
    [["./small", "20", "300"]],
    [["./large", "2", "300"]],
    [["./framed", "2", "300"]],
    [["env", "A=1", "./large", "2", "300"]],
    [["bash", "-c", "echo started; for ((i = 0; i < 150000; i++)); do :; done"]],
  ])("gives whole stacks in one run of %j", (command) => {
    const { status, stdout, stderr } = stackproof(folder, ["record", "-v", "--", ...command]);
    expect(status, stderr).toBe(0);
    expect(stdout.match(/^started$/gm)).toHaveLength(1);
    expect(stdout).toMatch(/^perf record --call-graph dwarf,\d+ .*\n# +--call-graph .* keeps frame pointers/);
    expect(stdout).toContain("whole");
    expectWhole("perf.data");
  });

  test("records without privilege, within a small locked-memory limit", () => {
    const args = ["record", "-o", "user.data", "--", "./large", "2", "900"];
    const { status, stderr } = stackproofUnder(folder, [...AS_ORDINARY_USER, "prlimit", "--memlock=65536"], args);
    expect(status, stderr).toBe(0);
    expectWhole("user.data");
  });

  test("--tune runs again only when that helps", () => {
    const tuned = stackproof(folder, ["record", "-v", "--tune", "--", "./small", "200", "200"]).stdout;
    expect(commandLines(tuned).map((line) => line.match(/dwarf,\d+/)[0])).toEqual([
      "dwarf,32768",
      expect.stringMatching(/^dwarf,[456]\d{4}$/),
    ]);
    expectWhole("perf.data");
    expect(
      stackproof(folder, ["record", "--tune", "--", "./small", "2", "200"]).stdout.match(/^started$/gm),
    ).toHaveLength(1);
  });

  test.each([
    ["the terminal", (pid) => -pid],
    ["kill", (pid) => pid],
  ])("an interrupt from %s leaves a valid file", async (_, whom) => {
    const { child, ended } = await started(
      folder,
      [process.execPath, CLI, "record", "--tune", "-o", "cut.data", "--", "./small", "2", "60000"],
      "started",
    );
    await setTimeout(700);
    process.kill(whom(child.pid), "SIGINT");
    expect(await ended).toMatchObject({ status: 0, stdout: expect.stringContaining("whole") });
    expect(perf(folder, ["script", "-i", "cut.data", "-F", "comm"])).toContain("small");
    expectWhole("cut.data");
  });

  test("records a running process", async () => {
    const child = spawn(join(folder, "large"), ["2", "60000"], { env: bareEnvironment(folder), stdio: "ignore" });
    const { stdout } = stackproof(folder, ["record", "-v", "-p", String(child.pid), "--", "sleep", "0.7"]);
    child.kill();
    expect(commandLines(stdout)[0]).toMatch(new RegExp(`dwarf,57344 .* -p ${child.pid} -- sleep 0.7$`));
    expectWhole("perf.data");
  });

  test("names JavaScript functions, and leaves no log file", () => {
    const script =
      "function busyLoop() { let s = 0; for (let i = 0; i < 2e8; i++) s = (s + i) | 0; } busyLoop(); console.error('pid', process.pid)";
    const { stderr } = stackproof(folder, ["record", "--perf", "--", process.execPath, "-e", script]);
    const stacks = stackproof(folder, ["stacks"]).stdout;
    rmSync(`/tmp/perf-${stderr.match(/pid (\d+)/)[1]}.map`);
    expect(stacks).toContain("busyLoop");
    expect(readdirSync(folder).filter((name) => name.endsWith(".log"))).toEqual([]);
  });

  test.skipIf(uprobesRefused)("records every hit of a tracepoint, and leaves no mount", () => {
    const mounts = readFileSync("/proc/self/mounts", "utf8");
    const { status, stdout, stderr } = stackproof(folder, [
      "record",
      "-v",
      "-e",
      "sched:sched_process_exit",
      "--",
      "./small",
      "1",
      "1",
    ]);
    expect(status, stderr).toBe(0);
    expect(commandLines(stdout)[0]).not.toContain("-F");
    expect(readFileSync("/proc/self/mounts", "utf8")).toBe(mounts);
  });

  test("reports the command's failure, and still checks the recording", () => {
    const result = stackproof(folder, ["record", "--", "./small", "1", "50", "7"]);
    expect(result).toMatchObject({ status: 0, stderr: expect.stringContaining("exited with status 7") });
  });

  test.each([
    [["--no-such-option"], "perf wrote no recording"],
    [["-e", "cpu-clock/max-stack=60000/"], "perf_event_max_stack"],
  ])("keeps an earlier file when %j is refused", (options, message) => {
    writeFileSync(join(folder, "kept.data"), "earlier");
    const result = stackproof(folder, ["record", "-o", "kept.data", ...options, "--", "./small", "1", "1"]);
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
    expect(readFileSync(join(folder, "kept.data"), "utf8")).toBe("earlier");
  });

  test("-h after -- is the command's, also beside an option of perf's", () => {
    const { stdout } = stackproof(folder, ["record", "--stderr", "-F", "99", "--", "printf", "%s", "-h"]);
    expect(stdout).toBe("-h");
  });

  test("--dry-run prints a command that a shell can run, and runs nothing", () => {
    const { stdout } = stackproof(folder, [
      "record",
      "--dry-run",
      "-o",
      "it's.data",
      "--",
      "sh",
      "-c",
      "echo > 'ran $x'",
      "--",
      "-o",
    ]);
    expect(existsSync(join(folder, "ran $x"))).toBe(false);
    run("sh", ["-c", stdout], { cwd: folder, env: bareEnvironment(folder) });
    expect(readdirSync(folder)).toEqual(expect.arrayContaining(["ran $x", "it's.data"]));
  });
});

test("the user's options replace ours", () => {
  const line = dryRun("-gF99", "--event=task-clock", "-o", "own.data", "-m", "8", "--", "./small");
  expect(line).toMatch(
    /^perf record --call-graph fp -e task-clock (--user-callchains )?-F 99 -m 32K (--buildid-mmap )?-o own.data -- \.\/small$/,
  );
  expect(dryRun("--kernel-callchains", "--", "./small")).toContain("--call-graph fp");
});

test("knows runtimes, through scripts too", () => {
  writeFileSync(join(folder, "tool.js"), `#!${process.execPath}\n`, { mode: 0o755 });
  expect(dryRun("--", "./tool.js")).toMatch(/ -- env 'NODE_OPTIONS=.*--perf-basic-prof .*' .\/tool.js$/);
  expect(dryRun("--", "java", "Main")).toMatch(/ -- java .*PreserveFramePointer.* Main$/);
  expect(stackproof(folder, ["record", "--dry-run", "--", "go", "version"]).stdout).toMatch(/--call-graph .* Go/);
});

test.each([
  [[], "give a command after --"],
  [["-F", "99", "./small"], "give a command after --"],
  [["./small", "-o", "x"], "put -- before the command"],
  [["--", "./absent"], "no such executable"],
  [["-p", "99999999"], "no process 99999999"],
  [["-o", "-", "--", "./small"], "needs a file"],
])("refuses %j", (args, message) => {
  expect(stackproof(folder, ["record", ...args])).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

test("names the real obstacle where perf would blame another", () => {
  expect(stackproofUnder(folder, ["./deny", "1"], ["record", "--", "./small"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("seccomp"),
  });
});

test.each([
  [{}, "--call-graph dwarf,65528 -e cpu-clock -F 1171 -m 32M -z --buildid-mmap"],
  [{ cpus: 256 }, "--call-graph dwarf,65528 -e cpu-clock -F 149 -m 1M -z --buildid-mmap"],
  [
    { kernelRelease: "5.10.0", maxSampleRate: 250, perf: { ...MACHINE.perf, zstd: false } },
    "--call-graph dwarf,65528 -e cpu-clock -F 149 -m 32M",
  ],
  [
    { lockableBytes: 8 * 516 * 1024, access: { user: "ok", kernel: "EACCES", hardware: "ENOENT" } },
    "--call-graph dwarf,65528 -e cpu-clock:u --user-callchains -F 73 -m 512K -z --buildid-mmap",
  ],
])("plans for a machine with %j", (facts, options) => {
  const given = planOf([], ["app"], 4096).with({ output: "out" });
  expect(`${planRecording({ ...MACHINE, ...facts }, { binaries: [], missing: [], paths: [] }, given).plan}`).toBe(
    `perf record ${options} -o out -- app`,
  );
});
