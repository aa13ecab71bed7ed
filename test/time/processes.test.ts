import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { top } from "../../src/index.ts";
import { processBlocks } from "../../src/output/terminal/processes.ts";
import { styleFor } from "../../src/output/terminal/style.ts";
import { fileFormat, TestEvent, u32, u64 } from "../support/perf-data-writer.ts";
import { perfRefused, program, run, scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();

test("each use of a process id is a row, under the process that started it", async () => {
  const event = new TestEvent();
  const fork = (pid, parent, time) =>
    event.record(7, 0, { pid: parent, time }, u32(pid, parent, pid, parent), u64(time));
  const job = (name, start, period) => [
    fork(8, 7, start),
    event.comm(name, { pid: 8, time: start + 1, exec: true }),
    event.sample({ pid: 8, time: start + 2, period }),
    event.exit({ pid: 8, time: start + 50 }),
  ];
  const records = [
    event.comm("make", { time: 10, exec: true }),
    ...job("cc", 100, 30),
    ...job("ld", 200, 40),
    event.exit({ time: 310 }),
  ];
  writeFileSync(join(folder, "reused.data"), fileFormat([event], records));
  expect((await top(join(folder, "reused.data"), { by: "process" })).processes).toMatchObject([
    { pid: 8, command: "ld", total: 40, parent: 2, wallNs: 50 },
    { pid: 8, command: "cc", total: 30, parent: 2, wallNs: 50 },
    { pid: 7, command: "make", total: 0, treeTotal: 70, parent: null, wallNs: 300 },
  ]);
});

test("a narrow terminal keeps the file that a compiler worked on", () => {
  const words =
    "/usr/lib/gcc/cc1 -quiet -I /usr/include/a -imultiarch x86_64-linux-gnu -DNDEBUG src/big.c -dumpbase big.c -O2 -o /tmp/cc1.s";
  const processes = [
    { pid: 9, command: words, words: words.split(" "), parent: null, total: 5, treeTotal: 5, wallNs: 7, cpuNs: null },
  ];
  const style = { ...styleFor(process.stdout), tableWidth: 80 };
  const [[, row]] = processBlocks({ processes, unit: "ns", weight: "period" }, 5, 20, style);
  expect(row).toMatch(/ {2}cc1 … src\/big\.c …$/);
});

describe.skipIf(perfRefused)("a recorded shell", () => {
  test("gives each program's command line, which no export holds", () => {
    run("gcc", ["-O2", program("annotated.c"), "-o", join(folder, "job")]);
    const script = "./job 'first secret' 60000000 & env ./job second-secret 150000000; wait";
    expect(stackproof(folder, ["record", "--", "sh", "-c", script]).status).toBe(0);
    const { processes } = JSON.parse(stackproof(folder, ["top", "--by", "process", "--json"]).stdout);
    expect(processes.slice(0, 2).map(({ command }) => command)).toEqual([
      "./job second-secret 150000000",
      "./job 'first secret' 60000000",
    ]);
    const [{ parent, total, cpuNs, wallNs }] = processes;
    expect(processes[parent].words).toEqual(["sh", "-c", script]);
    expect(total / cpuNs).toBeCloseTo(1, 0.5);
    expect(wallNs).toBeGreaterThan(0.95 * cpuNs);
    for (const format of ["firefox", "speedscope", "jsonl", "svg"])
      expect(stackproof(folder, ["stacks", "--format", format]).stdout).toMatch(/^(?!.*secret).*churn/s);
  });
});
