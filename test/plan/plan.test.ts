import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { parseEvents, printEvents } from "../../src/judge/plan/events.ts";
import { Planner } from "../../src/judge/plan/planner.ts";
import { withLessPressure, withRoomForSamples } from "../../src/judge/plan/throughput.ts";
import { withSetting } from "../../src/judge/plan/workload.ts";
import { shellCommand } from "../../src/util/text.ts";

const DWARF = { mode: "dwarf", dumpSize: 65528 };
const ROOT = { cpus: 2, pageSize: 4096, maxStack: 127, maxSampleRate: 100_000 };
const USER = { ...ROOT, lockableBytes: 2 * 516 * 1024 + (8 << 20) };

function plannerOf(commandLine, event = { name: "cpu-clock" }, file = "perf.data") {
  const modules = [{ kind: "file", mapping: { pid: 12 } }];
  return new Planner({ info: { hostname: "another machine", commandLine, events: [event] }, modules }, file, false);
}
const wordsOf = (line) => `/usr/bin/perf record ${line}`.split(" ");
const planOf = (line) => plannerOf(wordsOf(line)).recorded();
const wordsByShell = (line) =>
  spawnSync("bash", ["-fc", `printf '%s\\0' ${line}`], { env: { PATH: process.env.PATH, LC_ALL: "C.UTF-8" } })
    .stdout.toString()
    .split("\0")
    .slice(0, -1);

const awkward = fc.constantFrom(..."'\"\\$!*?~#&;|<>(){}[] \n\t\r\x1b\x7f\x85\u202e\u2028=-a1fé");
const word = fc.oneof(
  fc.string({ unit: awkward }),
  fc.string({ unit: "binary" }).filter((text) => !text.includes("\0")),
);

test("a real shell reads quoted words back unchanged, and they hold no control characters", () => {
  const words = fc.sample(word, { seed: 1, numRuns: 1000 });
  expect(wordsByShell(shellCommand(words))).toEqual(words);
  expect(shellCommand(words)).not.toMatch(/\p{Cc}/u);
});

test("a cure runs the recorded workload, whatever its arguments", () => {
  const check = (args) => {
    const cure = plannerOf(["perf", "record", "-g", "./app", ...args])
      .recorded()
      .withStacks(DWARF);
    expect(wordsByShell(`${cure}`)).toEqual(["perf", "record", "--call-graph", "dwarf,65528", "--", "./app", ...args]);
  };
  const argument = fc.oneof(word, fc.constantFrom("-g", "--", "-o", "-", "record"));
  fc.assert(fc.property(fc.array(argument), check), { seed: 1, numRuns: 20 });
});

test("a plan that is printed and read again is the same plan", () => {
  const options = `-g|--call-graph dwarf|--call-graph fp,16|-F 99|-F max|-c 1000|-m 8|-m 1M|-m 8,64|-z|-a|-p 1,2|-o x
    |-e cycles:u|-e cycles/max-stack=9/,faults|-e {cycles,faults}:S|-e sched:sched_switch --filter pid>1|--user-callchains`;
  const option = fc.constantFrom(...options.split("|").map((text) => text.trim()));
  const check = (chosen) => {
    const plan = planOf([...chosen, "./app"].join(" "));
    expect(plannerOf(plan.command()).recorded().command()).toEqual(plan.command());
  };
  fc.assert(fc.property(fc.array(option, { maxLength: 6 }), check), { seed: 1, numRuns: 500 });
});

test.each([
  "cycles",
  "cycles:upp,faults",
  "cpu/event=0x3c,umask=1/k,cpu_atom/cycles/P",
  "{cycles,instructions:u}:S,sched:sched_switch",
  "mem:0x1000/8:w,mem:0x2000/4:r",
  "intel_pt//u",
])("the events %s are printed as they were given", (list) => {
  expect(printEvents(parseEvents(list))).toBe(list);
});

test.each([
  ["-g ./app -g", "-- ./app -g"],
  ["-agF99 sleep 1", "-F 99 -a -- sleep 1"],
  ["--call-graph=fp --freq=99 -p 12", "-F 99 -p 12"],
  ["--call-graph fp -z -o out.data -- ./app", "-z -o out.data -- ./app"],
  ["-g -z3 --switch-output=1G ./app", "-z3 --switch-output=1G -- ./app"],
  ["-g -o - ./app", "-- ./app"],
  ["-g --kernel-callchains ./app", "-- ./app"],
  ["-g --user-callchains -e cpu-clock/max-stack=127/u ./app", "-e cpu-clock:u --user-callchains -- ./app"],
  ["-e cycles/call-graph=fp,period=9/u ./app", "-e cycles/period=9/u -- ./app"],
  ["-g -e cycles/call-graph=no/,faults/stack-size=64/ ./app", "-e cycles,faults -- ./app"],
  ["-g -e a:b1 --filter x -e c:d1 --filter y ./app", "-e a:b1 --filter x -e c:d1 --filter y -- ./app"],
  ["-g --call fp --mmap-p 8 ./app", "-m 32K -- ./app"],
])("changing the mode of %s", (line, rest) => {
  expect(`${planOf(line).withStacks(DWARF)}`).toBe(`perf record --call-graph dwarf,65528 ${rest}`);
});

test.each([
  ["-g ./app", "cpu-clock/max-stack=512/"],
  ["-g -e cycles:upp ./app", "cycles/max-stack=512/upp"],
  ["-g -e sched:sched_switch ./app", "sched:sched_switch/max-stack=512/"],
  ["-g -e cpu/event=0x3c,max-stack=8/k ./app", "cpu/event=0x3c,max-stack=512/k"],
  ["-g -e cycles,faults ./app", "cycles/max-stack=512/,faults/max-stack=512/"],
  ["-g -e mem:0x1000:w ./app", "mem:0x1000:w"],
  ["--call-graph fp,16 -e cycles ./app", "cycles/max-stack=512/"],
])("raising the depth limit of %s", (line, events) => {
  const planner = plannerOf(wordsOf(line));
  const deeper = planner.withNamedEvents(planner.recorded()).withStacks({ mode: "fp", depth: 512 });
  expect(`${deeper}`).toBe(`perf record --call-graph fp -e ${events} -- ./app`);
});

test.each([
  ["--call-graph dwarf -F 999", ROOT, "-F 999 -m 32M"],
  ["--call-graph dwarf -F 999", USER, "-F 999 -m 4M"],
  ["--call-graph dwarf,65528 -F 999 -m 8192", ROOT, "-F 149 -m 128M"],
  ["--call-graph dwarf,65528 -F 499 -m 4M", USER, "-F 73 -m 4M"],
  ["--call-graph dwarf,65528", USER, "-F 587 -m 4M"],
  ["--call-graph dwarf -e faults -c 1 -m 4M", USER, "-c 4 -m 4M"],
  ["--call-graph dwarf -e sched:sched_switch -m 4M", USER, "-m 4M"],
])("after %s lost samples, the buffer grows as far as it may", (line, limits, expected) => {
  const { rate, ring } = withLessPressure(planOf(`${line} ./app`), limits).optionWords();
  expect([...rate, ...ring].join(" ")).toBe(expected);
});

test.each([
  ["-g", ROOT, "-F 1171 -m 32M"],
  ["-g -F 2999", ROOT, "-F 2999 -m 32M"],
  ["-g -F 2999", USER, "-F 587 -m 4M"],
  ["-g -m 64M -F 99", ROOT, "-F 99 -m 64M"],
])("stack copies after %s get the room that they need", (line, limits, expected) => {
  const { rate, ring } = withRoomForSamples(planOf(`${line} ./app`).withStacks(DWARF), limits).optionWords();
  expect([...rate, ...ring].join(" ")).toBe(expected);
});

test.each([
  ["-g ./app", "perf.data", "perf-2.data"],
  ["-g -o run-2.data ./app", "run-2.data", "run-3.data"],
  ["-g ./app", "perf-2.data", "perf-3.data"],
  ["-g -o /no/such/folder/out ./app", "out", "out-2"],
])("the cure for %s, read as %s, writes to %s", (line, file, output) => {
  const planner = plannerOf(wordsOf(line), undefined, file);
  expect(planner.runnable(planner.recorded()).fields.output).toBe(output);
});

test("a user who was kept out of the kernel is given user stacks only", () => {
  const planner = plannerOf(wordsOf("./app"), { name: "cycles:uP" });
  expect(`${planner.runnable(planner.recorded().withStacks({ mode: "fp" }))}`).toBe(
    "perf record --call-graph fp --user-callchains -o perf-2.data -- ./app",
  );
});

test("a subcommand that chooses its own events is kept", () => {
  const plan = plannerOf(["perf", "sched", "record", "./app"]).recorded();
  expect(`${plan.withStacks({ mode: "fp" })}`).toBe("perf sched record --call-graph fp -- ./app");
});

test.each([[undefined], [[]], [["simpleperf", "record", "-g"]]])(
  "%j is no perf record command, so it gives a placeholder",
  (commandLine) => {
    const plan = plannerOf(commandLine, { name: "cycles", userStacks: "fp" }).recorded();
    expect(`${plan}`).toBe("perf record --call-graph fp -- YOUR_COMMAND");
  },
);

test.each([
  ["command", "-- YOUR_COMMAND"],
  ["tasks", "-p 12 -- sleep 10"],
  ["cpus", "-a -- sleep 10"],
])("where perf stored only its own path, the events give the options for a %s", (target, rest) => {
  const opened = { target, rate: 99, isFrequency: true };
  const event = { name: "task-clock:u", userStacks: "dwarf", dumpSize: 4096, kernelStacks: false, opened };
  expect(`${plannerOf(["/usr/bin/perf"], event).recorded()}`).toBe(
    `perf record --call-graph dwarf,4096 -e task-clock:u --user-callchains -F 99 ${rest}`,
  );
});

describe("a runtime's setting", () => {
  const flags = { program: /^vm$/, words: ["-a", "-b"] };
  const setting = { variable: "VM_OPTIONS", value: "-a -b", join: "prepend", flags };

  test.each([
    ["vm x", "vm -a -b x"],
    ["taskset -c 1 /bin/vm x", "taskset -c 1 /bin/vm -a -b x"],
    ["make vm", "env 'VM_OPTIONS=-a -b' make vm"],
    ["env -i -u X A=1 ./run", "env -i -u X A=1 'VM_OPTIONS=-a -b' ./run"],
    ["env VM_OPTIONS=-c ./run", "env 'VM_OPTIONS=-a -b -c' ./run"],
    ["./a=b", `sh -c 'VM_OPTIONS="-a -b" exec "$@"' sh ./a=b`],
  ])("goes into %s once", (command, expected) => {
    const once = withSetting(command.split(" "), setting);
    expect(shellCommand(once)).toBe(expected);
    expect(withSetting(once, setting)).toEqual(once);
  });

  test("joins the user's own value without showing it", () => {
    vi.stubEnv("VM_OPTIONS", "-password secret");
    const [command, ...args] = withSetting(["printenv", "VM_OPTIONS"], setting);
    const { stdout } = spawnSync(command, args, { encoding: "utf8", env: process.env });
    vi.unstubAllEnvs();
    expect(args.join(" ")).not.toContain("secret");
    expect(stdout).toBe("-a -b -password secret\n");
  });
});
