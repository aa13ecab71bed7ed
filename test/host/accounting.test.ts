/** Recorded figures, held to the program's own clocks. */
import { beforeAll, describe, expect, test } from "vitest";
import { shellIn, USERS } from "../cures/shell.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { compile, isRoot } from "./support.ts";

const folder = scratchFolder();
let app: string;
beforeAll(() => {
  app = compile(folder, "app", "host-accounted.c", ["gcc", "-O2", "-pthread"]);
});

function recorded(words, user = USERS[0], shell = shellIn(folder, user)) {
  const event = words.includes("-e ") ? "" : "-e cpu-clock";
  const printed = shell.run(`stackproof record ${event} ${words}`);
  const truth = Object.fromEntries([...printed.matchAll(/^(\w+)=(\d+)$/gm)].map(([, name, ns]) => [name, Number(ns)]));
  const top = (options = "") => JSON.parse(shell.run(`stackproof top --json ${options}`));
  return { shell, printed, truth, top };
}

const totalOf = ({ functions }, name) => functions.find((row) => row.function === name).total;
const partOf = ({ unsampled }, reason) => unsampled.find((part) => part.reason === reason)?.total ?? 0;

function expectNear(value, truth, tolerance = 0.1) {
  expect(Math.abs(value / truth - 1), `${value} for ${truth}`).toBeLessThan(tolerance);
}

function expectToAddUp(report, truth) {
  expect(report.unsampled.reduce((sum, { total }) => sum + total, report.total)).toBe(report.measured);
  expectNear(report.measured, truth);
}

describe.skipIf(perfRefused)("the CPU time of a recording", () => {
  test.each(USERS)("is sampled in threads that are shorter than the usual period, as %s", (user) => {
    const { shell, truth, top } = recorded(`-- ${app} threads`, user);
    const report = top();
    expectToAddUp(report, truth.threads_in_all);
    expectNear(totalOf(report, "request"), truth.request, 0.25);
    const counts = shell.run("stackproof stacks --format folded").match(/\d+$/gm).map(Number);
    expectNear(
      counts.reduce((sum, count) => sum + count),
      report.measured,
      0.03,
    );
  });

  test("stays at a rate that was asked for, and the cure then covers the short threads", () => {
    const { printed, truth, top } = recorded(`-F 499 -- ${app} threads`);
    expect(partOf(top(), "short-tasks")).toBeGreaterThan(0.6 * truth.request);
    const [, rate] = /use\s+-F\s+(\d+)/.exec(printed);
    const cured = recorded(`-F ${rate} -- ${app} threads`);
    expect(partOf(cured.top(), "short-tasks")).toBeLessThan(0.3 * cured.truth.request);
  });

  test("goes back to the usual rate in a long program that was born among short ones, and is known for each", () => {
    const { truth, top } = recorded(`-- sh -c 'for i in $(seq 200); do /bin/true; done; ${app} long; :'`);
    const own = top("--comm app");
    expectToAddUp(own, truth.long_in_all);
    // The usual rate gives 1,171, and the raised one adds about 9 for each millisecond that it stays on.
    expect(own.samples).toBeLessThan(4000);
    expect(top("--comm true").samples).toBeGreaterThan(200);
    expect(top("--time 0-0.1").measured).toBeNull();
  });

  test("includes the kernel's where that is not sampled, in a file with stack copies too", () => {
    const { shell, printed, truth, top } = recorded(`-e cpu-clock:u --keep-stack-copies -- ${app} kernel`);
    const report = top();
    expectToAddUp(report, truth.kernel_in_all);
    expectNear(partOf(report, "kernel") / report.measured, 0.8, 0.15);
    expect(printed).toMatch(/kernel [78]\d\.\d%/);
    expect(shell.run("stackproof check")).toMatch(/^unsampled\[kernel\]: [78]\d/m);
    for (const format of ["folded", "svg", "speedscope"])
      expect(shell.run(`stackproof stacks --format ${format}`)).toContain("[unsampled: kernel]");
    expect(shell.run("stackproof stacks --format pprof | gunzip")).toContain("[unsampled: kernel]");
    expect(shell.run("stackproof stacks --format folded --no-unsampled")).not.toContain("[unsampled");
  });

  test("includes exits", () => {
    const { shell, truth, top } = recorded(`-- ${app} exits`);
    const report = top();
    expectToAddUp(report, truth.exits_in_all);
    // Older kernels go on sampling for longer.
    if (report.total > 0.9 * report.measured) return;
    expect(report.unsampled[0].reason).toBe("exit");
    expect(shell.run("stackproof check")).not.toContain("Nothing is wrong");
  });

  test.skipIf(!isRoot)("includes a setuid child, which its owner can sample", () => {
    const shell = shellIn(folder, "user");
    shell.run(`cp ${app} raised; chmod 4755 raised`, "root");
    const { truth, top } = recorded(`-- sh -c './raised compute; ${app} daemon'`, "user", shell);
    expectToAddUp(top(), truth.compute_in_all + truth.daemon_in_all);
    expect(top().unsampled[0]).toMatchObject({ reason: "other", title: expect.stringContaining("raised") });
    const cured = recorded(`-- sh -c '${shell.folder}/raised compute; :'`, "root");
    expectNear(totalOf(cured.top(), "compute"), 300e6);
  });

  test("names a process that ran on", () => {
    const { shell, top } = recorded(`-- ${app} daemon`);
    expect(top().warnings).toEqual([expect.stringMatching(/^app \(pid \d+\) ran on/)]);
    expect(shell.run("stackproof check")).not.toContain("Nothing is wrong");
  });

  test("comes from the switches in one of perf's recordings", () => {
    const shell = shellIn(folder, USERS[0]);
    const printed = shell.run(`rec -e cpu-clock --switch-events -m 1024 -- ${app} threads`);
    const report = JSON.parse(shell.run("stackproof top --json"));
    expectNear(report.measured, Number(/threads_in_all=(\d+)/.exec(printed)[1]), 0.2);
    expect(report.unsampled[0].reason).toBe("short-tasks");
  });
});

test.skipIf(perfRefused)("the gate of check counts lost samples against the share", () => {
  const shell = shellIn(folder, USERS[0]);
  // On one CPU, and with a pause for perf to catch up, no process has its samples kept and its mappings lost.
  const stopped = `kill -STOP $PPID; ${app} compute; ${app} compute; kill -CONT $PPID; sleep 1; ${app} compute`;
  shell.run(`rec -e cpu-clock -m 128 --call-graph dwarf -- taskset -c 0 sh -c '${stopped}'`);
  const { samples, lostSamples, verdicts } = shell.check();
  expect(verdicts.whole / samples).toBeGreaterThan(0.9);
  expect(lostSamples).toBeGreaterThan(samples / 2);
  expect(shell.attempt("stackproof check --fail-under 80")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("counting the lost ones"),
  });
});
