import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Payloads } from "../../src/import/capture/payloads.ts";
import { stacks, top } from "../../src/index.ts";
import { styleFor } from "../../src/output/terminal/style.ts";
import { renderTop } from "../../src/output/terminal/top.ts";
import { decodeFields, parseFields } from "../../src/profile/tracepoint-fields.ts";
import {
  Field,
  featureString,
  tracepointField as field,
  fileFormat,
  Marker,
  TestEvent,
  tracingData,
  USUAL_FIELDS,
  u32,
  u64,
} from "../support/perf-data-writer.ts";
import { scratchFolder } from "../support/scratch.ts";

const folder = scratchFolder();
const [SAMPLE_ID_ALL, CONTEXT_SWITCH, OUT, PREEMPTED] = [1 << 18, 1 << 26, 1 << 13, 1 << 14];
const [TRACING_DATA, CPU_COUNT, COMMAND_LINE, EVENT_DESCRIPTIONS] = [1, 7, 11, 12];
let files = 0;

function save(...args) {
  const path = join(folder, `${++files}.data`);
  writeFileSync(path, fileFormat(...args));
  return path;
}

async function samplesIn(path, options) {
  const all = [];
  for await (const sample of stacks(path, options)) all.push(sample);
  return all;
}
const waitsIn = async (path, options) =>
  (await samplesIn(path, options)).map(({ tid, blockedNs, runnableNs }) => [tid, blockedNs, runnableNs]);

const switches = new TestEvent({ config: 3, flags: SAMPLE_ID_ALL | CONTEXT_SWITCH });
const leave = (tid, time, misc = 0) => [
  switches.sample({ tid, time, chain: [Marker.user, 0x5000] }),
  switches.record(14, OUT | misc, { tid, time: time + 1 }),
];
const back = (tid, time) => switches.record(14, 0, { tid, time });

test("a sleep, a preemption, and a sleep that outlasts the recording", async () => {
  const path = save(
    [switches],
    [leave(1, 100), leave(2, 150, PREEMPTED), back(2, 180), back(1, 400), leave(1, 500), back(3, 900)].flat(),
  );
  expect(await waitsIn(path)).toEqual([
    [1, 300, 0],
    [2, 0, 30],
    [1, 400, 0],
  ]);
  expect(await top(path, { weight: "blocked" })).toMatchObject({
    unit: "ns",
    total: 700,
    waits: { blocked: 700, runnable: 30 },
  });
  expect(await top(path, { weight: "blocked", tids: [2] })).toMatchObject({ total: 0 });
  expect((await top(path)).warnings).toEqual([expect.stringContaining("widths count context switches, not time")]);
});

test("a lost return is left out and reported, and a thread that has exited does not wait", async () => {
  const records = [
    leave(1, 100),
    leave(1, 1000),
    back(1, 1010),
    leave(1, 1100),
    back(1, 1120),
    switches.exit({ tid: 1, time: 1200 }),
    leave(1, 1300),
    back(2, 9000),
  ];
  const report = await top(save([switches], records.flat()), { weight: "blocked" });
  expect(report.total).toBe(30);
  expect(report.warnings).toEqual([expect.stringContaining("1 of 3 context switches")]);
});

test("without switch events, blocked time is refused with the cure", async () => {
  const plain = new TestEvent({ config: 3 });
  const path = save(
    [plain],
    [1, 2, 3].map((time) => plain.sample({ time })),
  );
  await expect(top(path, { weight: "blocked" })).rejects.toThrow(/no switch events.*record --blocked/);
});

test("a system-wide recording is timed by the tracepoints' fields, wake-ups included", async () => {
  const formats = [
    `name: sched_switch\nID: 5\nformat:\n${field("pid_t prev_pid", 0, 4)}${field("int prev_state", 4, 4)}${field("pid_t next_pid", 8, 4)}`,
    `name: sched_waking\nID: 6\nformat:\n${field("pid_t pid", 0, 4)}`,
  ];
  const fields = USUAL_FIELDS | Field.raw | Field.identifier;
  const [switched, waking] = [5, 6].map((config) => new TestEvent({ type: 2, config, id: config, fields }));
  const change = (time, tid, state, next) => switched.sample({ time, tid, raw: u32(tid, state, next) });
  const records = [
    change(100, 1, 1, 2),
    waking.sample({ time: 170, tid: 2, raw: u32(1) }),
    change(200, 2, 256, 1),
    change(205, 1, 1, 2),
  ];
  const path = save([switched, waking], records, { [TRACING_DATA]: tracingData("sched", formats) });
  const options = { events: ["sched:sched_switch"] };
  expect((await waitsIn(path, options)).slice(0, 2)).toEqual([
    [1, 70, 30],
    [2, 0, 5],
  ]);
  expect((await samplesIn(path))[2].fields).toEqual({ prev_pid: 2, prev_state: 256, next_pid: 1 });
});

test("each thread's states add up to its life, and --time cuts them", async () => {
  const records = [
    back(1, 1000),
    leave(1, 2000),
    back(1, 5000),
    leave(1, 6000, PREEMPTED),
    back(1, 6500),
    switches.exit({ tid: 1, time: 9000 }),
  ];
  const path = save([switches], records.flat());
  const { threads } = await top(path, { by: "thread" });
  expect(threads).toMatchObject([{ life: 8000, running: 4500, runnable: 500, blocked: 3000, unknown: 0 }]);
  const part = await top(path, { by: "thread", time: "2us-5.2us" });
  expect(part.threads).toMatchObject([{ life: 3200, running: 1000, runnable: 200, blocked: 2000 }]);
});

test("the table of threads' states has room for time with no sample", async () => {
  const records = [back(1, 1000), leave(1, 2000), back(1, 5000), switches.exit({ tid: 1, time: 9000 })];
  const report = await top(save([switches], records.flat()), { by: "thread" });
  const unsampled = [{ reason: "other", total: 1e9, title: "it went elsewhere", cure: "" }];
  const text = renderTop({ ...report, unsampled }, { by: "thread", limit: 20 }, styleFor({}));
  expect(text).toMatch(/running +queued +asleep.*\[unsampled: other\]/s);
});

test("a wait with no sample is time with no stack", async () => {
  const unsampled = switches.record(14, OUT, { tid: 1, time: 500 });
  const records = [leave(1, 100), back(1, 200), leave(1, 300), back(1, 400), unsampled, back(1, 1500)];
  const { waitSites } = await top(save([switches], records.flat()), { by: "wait" });
  expect(waitSites).toMatchObject([
    { function: "[no stack]", count: 1, total: 1000 },
    { count: 2, total: 200, longest: 100 },
  ]);
});

test.each([
  ["0", false],
  ["0,2-3", false],
  ["0-3", true],
])("-C %s of four CPUs times waits: %s", async (list, isTimed) => {
  const words = ["perf", "record", "-C", list, "-e", "cs", "--switch-events"];
  const features = {
    [CPU_COUNT]: u32(4, 4),
    [COMMAND_LINE]: Buffer.concat([u32(words.length), ...words.map(featureString)]),
  };
  const report = top(save([switches], [leave(1, 100), back(1, 400)].flat(), features), { weight: "blocked" });
  if (isTimed) expect((await report).total).toBe(300);
  else await expect(report).rejects.toThrow(/only some CPUs/);
});

test("one process's sched_switch times its bursts but not its long sleep, and is refused", async () => {
  const format = `name: sched_switch\nID: 5\nformat:\n${field("pid_t prev_pid", 0, 4)}${field("int prev_state", 4, 4)}${field("pid_t next_pid", 8, 4)}`;
  const switched = new TestEvent({ type: 2, config: 5, fields: USUAL_FIELDS | Field.raw });
  const change = (time, tid, next) => switched.sample({ time, tid, raw: u32(tid, 1, next) });
  const burst = (start) => Array.from({ length: 100 }, (_, at) => change(start + 10 * at, 1 + (at % 2), 2 - (at % 2)));
  const path = save([switched], [...burst(100), change(1100, 1, 0), ...burst(9e8)], {
    [TRACING_DATA]: tracingData("sched", [format]),
  });
  await expect(top(path, { weight: "blocked" })).rejects.toThrow(/no switch events/);
});

test.each([
  ["in the record", USUAL_FIELDS],
  ["in the raw field", (USUAL_FIELDS & ~Field.chain) | Field.raw],
  ["in the raw field, after a deferred chain", USUAL_FIELDS | Field.raw],
])("perf record --off-cpu, with its sample %s", async (_, fields) => {
  const isRaw = (fields & Field.raw) !== 0;
  const event = new TestEvent({ config: 10, fields });
  const chain = [Marker.user, 0x5000, 0x6000];
  const sample = isRaw
    ? event.sample({
        pid: 0,
        mode: 1,
        ip: -0x7e000000,
        chain: [Marker.kernel, -0x7e000000, Marker.deferred, 1],
        raw: Buffer.concat([u32(8, 9), u64(5e8, chain.length, ...chain, 0), u32(0)]),
      })
    : event.sample({ pid: 8, tid: 9, period: 5e8, chain });
  const descriptions = Buffer.concat([
    u32(1, event.attrSize),
    event.attr(),
    u32(1),
    featureString("offcpu-time"),
    u64(event.id),
  ]);
  const path = save([event], [sample], { [EVENT_DESCRIPTIONS]: descriptions });
  const [read] = await samplesIn(path);
  expect(read).toMatchObject({ pid: 8, tid: 9, period: 5e8, blockedNs: 5e8 });
  expect(read.frames.map(({ address, space }) => `${space} ${address}`)).toEqual(["user 0x5000", "user 0x6000"]);
  expect(await top(path, { weight: "blocked" })).toMatchObject({ unit: "ns", total: 5e8, order: "total" });
});

test("every kind of tracepoint field", () => {
  const format = [
    field("int common_pid", 0, 4),
    field("char comm[4]", 0, 4, 0),
    field("short small", 4, 2),
    field("u8 address[2]", 6, 2, 0),
    field("const char * pointer", 8, 8, 0),
    field("unsigned long huge", 8, 8, 0),
    field("__data_loc char[] path", 16, 4, 0),
    field("__rel_loc char[] near", 20, 4, 0),
    field("long outside", 64, 8),
  ].join("");
  const data = Buffer.concat([
    Buffer.from("ab\0x"),
    u32(0x0201fffe),
    u64(2n ** 63n + 1n),
    u32((3 << 16) | 24, (2 << 16) | 1),
    Buffer.from("/x\0"),
  ]);
  expect(decodeFields(parseFields(format), data)).toEqual({
    comm: "ab",
    small: -2,
    address: [1, 2],
    pointer: "0x8000000000000001",
    huge: "0x8000000000000001",
    path: "/x",
    near: "x",
  });
});

test("payloads come back in any order once they have spilled", () => {
  const payloads = new Payloads();
  const bytesOf = (index) => Buffer.alloc((index * 977) % 40_000, index);
  const ids = Array.from({ length: 200 }, (_, index) => payloads.add(bytesOf(index)));
  const order = [...ids.keys(), ...[...ids.keys()].reverse()];
  expect(order.filter((index) => !bytesOf(index).equals(payloads.get(ids[index])))).toEqual([]);
  payloads.close();
});
