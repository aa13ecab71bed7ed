import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { PerfCommand } from "../../src/plan/perf-command.ts";
import { shellCommand } from "../../src/util/text.ts";
import { run } from "../support/tools.ts";

const commandOf = (line) => PerfCommand.of(`/usr/bin/perf record ${line}`.split(" "));
const wordsByShell = (line) =>
  run("bash", ["-fc", `printf '%s\\0' ${line}`], { env: { PATH: process.env.PATH, LC_ALL: "C.UTF-8" } })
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
    const cure = PerfCommand.of(["perf", "record", "-g", "./app", ...args]).withCallGraph("dwarf");
    expect(wordsByShell(`${cure}`)).toEqual(["perf", "record", "--call-graph", "dwarf", "--", "./app", ...args]);
  };
  const argument = fc.oneof(word, fc.constantFrom("-g", "--", "-o", "-", "record"));
  fc.assert(fc.property(fc.array(argument), check), { seed: 1, numRuns: 20 });
});

describe("changing the call graph", () => {
  test.each([
    ["-g ./app -g", "-- ./app -g"],
    ["-agF99 sleep 1", "-a -F 99 -- sleep 1"],
    ["--call-graph=fp --freq=99 -p 12", "--freq 99 -p 12"],
    ["--call-graph fp -z -o out.data -- ./app", "-z -o out.data -- ./app"],
    ["-g -z3 --switch-output=1G ./app", "-z3 --switch-output=1G -- ./app"],
    ["-g -o - ./app", "-- ./app"],
    ["-g --kernel-callchains ./app", "-- ./app"],
    ["-e cycles/call-graph=fp,period=9/u ./app", "-e cycles/period=9/u -- ./app"],
    ["-g -e cycles/call-graph=no/,faults/stack-size=64/ ./app", "-e cycles//,faults// -- ./app"],
    ["-g --call fp --mmap-p 8 ./app", "--mmap-pages 8 -- ./app"],
  ])("%s", (line, rest) => {
    expect(`${commandOf(line).withCallGraph("dwarf")}`).toBe(`perf record --call-graph dwarf ${rest}`);
  });
});

describe("raising the depth limit", () => {
  test.each([
    ["-g ./app", "-e cpu-clock/max-stack=512/ -g"],
    ["-g -e cycles:upp ./app", "-g -e cycles/max-stack=512/upp"],
    ["-g -e sched:sched_switch ./app", "-g -e sched:sched_switch/max-stack=512/"],
    ["-g -e cpu/event=0x3c,max-stack=8/k ./app", "-g -e cpu/event=0x3c,max-stack=512/k"],
    ["-g -e cycles,faults ./app", "-g -e cycles,faults"],
    ["-g -e mem:0x1000:w ./app", "-g -e mem:0x1000:w"],
    ["--call-graph fp,16 -e cycles ./app", "--call-graph fp -e cycles/max-stack=512/"],
  ])("%s", (line, options) => {
    expect(`${commandOf(line).withMaxStack(512, "cpu-clock")}`).toBe(`perf record ${options} -- ./app`);
  });
});

test("a subcommand that chooses its own events is kept", () => {
  const cure = PerfCommand.of(["perf", "sched", "record", "./app"]).withCallGraph("fp");
  expect(`${cure}`).toBe("perf sched record -g -- ./app");
});

test.each([[undefined], [[]], [["simpleperf", "record", "-g"]]])(
  "%j is no perf record command, so it gives a placeholder",
  (commandLine) => {
    expect(`${PerfCommand.of(commandLine)}`).toBe("perf record -g -- YOUR_COMMAND");
  },
);
