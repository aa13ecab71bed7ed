import { join } from "node:path";
import { expect, test } from "vitest";
import { SystemCallTracker } from "../../src/live/trace/syscall/calls.ts";
import { Failures } from "../../src/live/trace/syscall/failures.ts";
import { planProbes } from "../../src/live/trace/syscall/plan.ts";
import { perfOptions, probesOf } from "../../src/live/trace/syscall/probes.ts";
import { scratchFolder } from "../support/tools.ts";
import { compiledKernel } from "./compiled-kernel.ts";

const FLAGS = ["-O2", "-gbtf", "-pg", "-mfentry"];
const routines = compiledKernel(join(scratchFolder(), "kernel"), "kernel-pointers.c", FLAGS);
const planFor = (name, limit = 100) => planProbes(new Failures(routines), routines.named(name), limit);

test.each([
  ["sys_read", "below_read"],
  ["sys_flush", "below_flush"],
  ["sys_stop", "below_stop"],
])("%s gets probes below the functions of its pointer's type, and on nothing that cannot fail it", (root, below) => {
  const { returns, sites, isCut } = planFor(root);
  expect([...returns].map(({ name }) => name).filter((name) => name !== root)).toEqual([below]);
  expect([sites.size, isCut]).toEqual([1, false]);
});

test("never probes a call through a pointer itself, and reads its destination before it", () => {
  const [{ step, approaches }] = planFor("sys_read").sites.values();
  expect(approaches).toEqual([
    { address: expect.any(Number), target: expect.stringMatching(/^\+0\(\+8\(%\w+\)\)$|^\+0\(%\w+\)$/) },
  ]);
  expect(approaches[0].address).toBeLessThan(step.start);
});

test("stops at its limit, and says so", () => {
  const { returns, sites, isCut } = planFor("sys_read", 2);
  expect([returns.size, sites.size, isCut]).toEqual([0, 1, true]);
});

test("a call is stopped by seccomp when a newer kernel's check returns false", () => {
  const syscall = { kernelName: "read", parameters: new Map() };
  const probes = probesOf(routines, syscall, routines.named("sys_read")[0], planFor("sys_read"));
  const index = probes.findIndex(({ routine }) => routine.name === "__seccomp_permit_syscall");
  expect(probes[index]).toMatchObject({
    type: expect.stringMatching(/^r/),
    fields: `probe=\\${index}:u32 permits=%ax:u8`,
  });
  expect(perfOptions("why", syscall, probes).join(" ")).toContain("-e why:denied --filter permits == 0");

  const calls = [];
  const tracker = new SystemCallTracker(
    syscall,
    probes,
    new Map([["why:denied", new Map([["probe", 0]])]]),
    [],
    (call) => calls.push(call),
  );
  const hit = (words) => ({ view: new DataView(BigInt64Array.from(words).buffer), rawAt: 0, tid: 7 });
  tracker.add(hit([BigInt(index)]), "why:denied");
  tracker.add(hit([0n, 0n, -1n]), "syscalls:sys_exit_read");
  expect(calls).toMatchObject([{ start: "seccomp", result: -1n }]);
});
