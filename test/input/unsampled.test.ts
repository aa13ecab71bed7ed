/** What the records of perf's own files say of the time that has no sample. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Field, featureString, fileFormat, rawRecord, TestEvent, u32, u64 } from "../support/perf-data-writer.ts";
import { scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
const MS = 1e6;
const [INHERIT, EXCLUDE_KERNEL, ON_EXEC, SAMPLE_ID] = [1 << 1, 1 << 5, 1 << 12, 1 << 18];
const flags = INHERIT | ON_EXEC | SAMPLE_ID;
const clock = new TestEvent({ period: MS, flags });

const samples = (count, event = clock, step = MS) =>
  Array.from({ length: count }, (_, index) => event.sample({ time: (index + 1) * step, period: MS }));
const fork = (tid, time) => clock.record(7, 0, { time }, u32(7, 7, tid, 7), u64(time));
const lost = (count, time) => clock.record(2, 0, { time }, u64(1, count));

function ask(command, records, { event = clock, features = {} } = {}) {
  writeFileSync(join(folder, "perf.data"), fileFormat([event], records, features));
  return stackproof(folder, command.split(" "));
}
const top = (...args) => JSON.parse(ask("top --json", ...args).stdout);
const partsOf = ({ unsampled }) => Object.fromEntries(unsampled.map(({ reason, total }) => [reason, total]));

test("lost samples are a row, and widen the intervals", () => {
  const records = [...samples(100), lost(200, 300 * MS)];
  const report = top(records);
  expect([report.total, report.measured, partsOf(report)]).toEqual([100 * MS, null, { lost: 200 * MS }]);
  expect(report.functions[0].totalInterval[1]).toBeGreaterThanOrEqual(300 * MS);
  expect(ask("top", records).stdout).toMatch(
    /about 300 ms of cpu-clock, of which 100 ms.*67% +67% +\[unsampled: lost\]/s,
  );
  expect(ask("stacks --format folded --weight period", records).stdout).toContain("[unsampled: lost] 200000000\n");
  expect(ask("stacks --format folded", records)).toMatchObject({
    stdout: expect.not.stringContaining("unsampled"),
    stderr: expect.stringContaining("66.7% of the run has no sample"),
  });
});

test("a throttled time ends at the next tick, however long the task then sleeps", () => {
  const throttle = (type, time) => clock.record(type, 0, { time }, u64(time, 1, 55));
  const records = [
    ...samples(20),
    throttle(5, 21 * MS),
    throttle(6, 24 * MS),
    throttle(5, 25 * MS),
    throttle(6, 900 * MS),
  ];
  expect(partsOf(top(records))).toEqual({ throttled: 13 * MS });
});

test("tasks that end before their first sample count for their lives", () => {
  const tasks = Array.from({ length: 100 }, (_, index) => [
    fork(100 + index, (30 + index) * MS),
    clock.exit({ tid: 100 + index, time: (30.25 + index) * MS }),
  ]);
  expect(partsOf(top([...samples(20), ...tasks.flat()]))).toEqual({ "short-tasks": 25 * MS });
});

test("an event that had a counter for a quarter of the time stands for a quarter", () => {
  const fields = Field.ip | Field.tid | Field.time | Field.period | Field.read;
  const event = new TestEvent({ type: 0, config: 1, period: 1000, fields, readFormat: 7, flags });
  const records = Array.from({ length: 50 }, (_, index) => {
    const [count, enabled] = [1000 * (index + 1), 4 * MS * (index + 1)];
    return rawRecord(9, 2, u64(0x1000), u32(7, 7), u64(enabled, 1000), u64(count, enabled, enabled / 4, event.id));
  });
  const report = top(records, { event });
  expect([report.total, report.measured, partsOf(report)]).toEqual([50_000, null, { multiplexed: 150_000 }]);
});

test("cycles that record counted are short by the time in which they were not sampled", () => {
  const event = new TestEvent({ type: 0, config: 0, period: MS, flags });
  const counts = [{ value: 100 * MS, runningNs: 50 * MS }];
  const run = { wallNs: 1e9, cpuNs: 125 * MS, systemNs: 0, switches: 0, observedNs: 100 * MS, counts };
  const report = top(samples(100, event), { event, features: { 254: featureString(JSON.stringify({ run })) } });
  expect([report.measured, partsOf(report)]).toEqual([null, { multiplexed: 100 * MS, exit: 50 * MS }]);
});

test("a kernel that was neither sampled nor measured has no share", () => {
  const event = new TestEvent({ period: MS, flags: flags | EXCLUDE_KERNEL });
  const mayLack = (step) =>
    JSON.parse(ask("check --json", samples(50, event, step), { event }).stdout).mayLackKernelTime;
  expect(ask("top", samples(50, event), { event }).stdout).toContain("kernel not sampled");
  expect([mayLack(MS), mayLack(5 * MS)]).toEqual([false, true]);
});
