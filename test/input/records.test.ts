import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  compressed,
  Field,
  fileFormat,
  Marker,
  pipeFormat,
  rawRecord,
  TestEvent,
  u32,
  u64,
} from "../support/perf-data-writer.ts";
import { scratchFolder } from "../support/tools.ts";
import { readBytes } from "./read-all.ts";

const folder = scratchFolder();
const event = new TestEvent();
const read = (records, events = [event]) => readBytes(folder, fileFormat(events, records));

describe("sample fields", () => {
  const layout = fc.record({
    fields: fc.nat(0xffff).map((fields) => fields | Field.identifier),
    readFormat: fc.nat(31),
    branchFormat: fc.constantFrom(0, 1 << 17, 1 << 19, (1 << 17) | (1 << 19)),
  });
  const values = fc.record({
    pid: fc.nat(1 << 22),
    cpu: fc.nat(4095),
    period: fc.maxSafeNat(),
    ip: fc.bigInt(0n, 2n ** 64n - 1n),
    chain: fc.array(fc.bigInt(0n, 2n ** 63n - 1n)),
    raw: fc.nat(5).map((words) => Buffer.alloc(4 + 8 * words, words)),
    branches: fc.nat(4),
    registers: fc.constantFrom([], [11n, 12n, 13n]),
    stack: fc.nat(9).map((words) => Buffer.alloc(8 * words, words)),
    copied: fc.nat(80),
  });

  it("come back from any mix of fields, in either format", async () => {
    const pairs = fc.array(fc.tuple(layout, values), { minLength: 1, maxLength: 4 });
    const property = fc.asyncProperty(pairs, fc.constantFrom(fileFormat, pipeFormat), async (cases, format) => {
      const events = cases.map(([each], index) => new TestEvent({ ...each, id: index + 1, registerMask: 2 ** 40 + 3 }));
      const time = 2n ** 62n + 1n;
      const records = cases.map(([, given], index) => events[index].sample({ ...given, time }));
      const { samples, warnings } = await readBytes(folder, format(events, records));
      const expected = cases.map(([{ fields, readFormat }, given], index) => {
        const counted = fields & Field.read && readFormat & 4 ? 5 : undefined;
        const pick = (field, value, otherwise) => (fields & Field[field] ? value : otherwise);
        return {
          ...{ kind: "sample", event: index, pid: pick("tid", given.pid, -1), tid: pick("tid", given.pid, -1) },
          ...{ cpu: pick("cpu", given.cpu, -1), period: counted ?? pick("period", given.period, 100_000) },
          ...{ time: pick("time", time, 0n), ip: pick("ip", given.ip), chain: pick("chain", given.chain, []) },
          firstRegister: pick("registers", given.registers[0]),
          stack: pick("stack", given.stack.subarray(0, given.copied), Buffer.alloc(0)),
          stackCapacity: pick("stack", given.stack.length, 0),
          raw: pick("raw", given.raw, Buffer.alloc(0)),
        };
      });
      expect(warnings).toEqual([]);
      expect(samples.sort((a, b) => a.event - b.event)).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("that overrun their record cost that sample only, with a warning", async () => {
    const bad = event.sample({ chain: [1n] });
    bad.writeUInt32LE(2, 40);
    const { samples, warnings } = await read([bad, event.sample({ ip: 5 })]);
    expect(samples.map(({ ip }) => ip)).toEqual([5n]);
    expect(warnings).toEqual([expect.stringContaining("skipped 1 sample")]);
  });

  it.each([64, 136, 200])("are read with an attribute of %i bytes", async (attrSize) => {
    const sized = new TestEvent({ attrSize });
    expect((await read([sized.sample({ chain: [9n] })], [sized])).samples[0].chain).toEqual([9n]);
  });
});

describe("compressed records", () => {
  it.each([81, 83])("of type %i may split the records inside anywhere", async (type) => {
    const records = Array.from({ length: 300 }, (_, index) => event.sample({ time: index + 1, chain: [index] }));
    expect((await read(compressed(records, type, 7))).records).toEqual((await read(records)).records);
  });

  it("that are damaged keep what came before", async () => {
    const { samples, warnings } = await read([...compressed([event.sample()], 81), rawRecord(81, 0, u64(1, 2))]);
    expect(samples).toHaveLength(1);
    expect(warnings).toEqual([expect.stringContaining("zstd data is damaged")]);
  });
});

describe("deferred chains", () => {
  const rich = new TestEvent({ fields: event.fields | Field.raw });
  const raw = Buffer.from("data");
  const waiting = (cookie, tid, time) =>
    rich.sample({ tid, time, raw, chain: [Marker.kernel, -9000n, Marker.deferred, cookie] });

  it("are spliced into every sample with the cookie", async () => {
    const { samples, warnings } = await read(
      [
        ...[waiting(100, 1, 1), waiting(200, 2, 2), waiting(100, 1, 3)],
        rich.deferredChain(100, [1n, 2n], { tid: 1, time: 4 }),
        rich.deferredChain(200, [3n], { tid: 2, time: 5 }),
      ],
      [rich],
    );
    expect(warnings).toEqual([]);
    expect(samples).toMatchObject([
      { time: 1n, raw, chain: [Marker.kernel, -9000n, Marker.user, 1n, 2n] },
      { time: 3n, raw, chain: [Marker.kernel, -9000n, Marker.user, 1n, 2n] },
      { time: 2n, raw, chain: [Marker.kernel, -9000n, Marker.user, 3n] },
    ]);
  });

  it("that never arrive still give their sample, before its thread execs or exits", async () => {
    const { records, samples, warnings } = await read(
      [
        ...[waiting(100, 1, 1), rich.comm("next", { tid: 1, time: 2, exec: true })],
        rich.deferredChain(100, [1n], { tid: 1, time: 3 }),
        ...[waiting(200, 2, 4), rich.exit({ tid: 2, time: 5 }), rich.comm("later", { tid: 4, time: 6 })],
        waiting(300, 3, 7),
      ],
      [rich],
    );
    expect(records.map(({ kind }) => kind)).toEqual(["sample", "comm", "sample", "comm", "sample"]);
    for (const sample of samples)
      expect(sample).toMatchObject({ raw, chain: [Marker.kernel, -9000n, Marker.deferred] });
    expect(warnings).toEqual([expect.stringContaining("3 samples")]);
  });

  it("are not seen in a user chain that holds the marker as junk", async () => {
    const chain = [Marker.user, 1n, Marker.deferred, 2n];
    expect((await read([event.sample({ chain })])).samples[0].chain).toEqual(chain);
  });
});

describe("other records", () => {
  it("count a loss once, though perf repeats it as a total", async () => {
    const counting = new TestEvent({ readFormat: 16 });
    const inRing = counting.record(2, 0, { time: 5 }, u64(1, 40));
    const total = counting.record(13, 0, { time: 0 }, u64(42));
    const inHardware = counting.record(13, 0, { time: 6 }, u64(3));
    const filtered = counting.record(13, 1 << 15, { time: 0 }, u64(1000));
    const lost = async (...records) => (await read(records, [counting])).info.lostSamples;
    expect([await lost(inRing), await lost(total), await lost(inRing, total)]).toEqual([40, 42, 42]);
    expect(await lost(inRing, inHardware, total, filtered)).toBe(45);
  });

  it("are counted when unknown, but not when merely of no use", async () => {
    const throttle = event.record(5, 0, { time: 1 }, u64(1, 1, 1));
    const { info, samples } = await read([
      rawRecord(50, 0),
      rawRecord(200, 0, u32(1)),
      rawRecord(200, 0),
      throttle,
      event.sample(),
    ]);
    expect(Object.fromEntries(info.skippedRecords)).toEqual({ 50: 1, 200: 2 });
    expect(samples).toHaveLength(1);
  });

  it("may be followed by trace data that lies outside their size", async () => {
    const trace = Buffer.alloc(700_000, 9);
    const { samples, warnings } = await read([rawRecord(71, 0, u64(trace.length, 0, 0, 0, 0)), trace, event.sample()]);
    expect([samples.length, warnings]).toEqual([1, []]);
  });

  it("give kernel mappings and symbols", async () => {
    const start = 0xffff_ffff_8100_0000n;
    const symbol = (flags) => event.record(17, 0, {}, u64(start), u32(64, 1 | (flags << 16)), Buffer.from("bpf_one\0"));
    const kernel = event.mmap("[kernel.kallsyms]_text", { pid: -1, mode: 1, start, length: 2n ** 64n - 1n - start });
    expect((await read([kernel, symbol(0), symbol(1)])).records).toMatchObject([
      { kind: "mapping", kernel: true, pid: -1, start: -0x7f00_0000, end: 0 },
      { kind: "kernelSymbol", start: -0x7f00_0000, size: 64, name: "bpf_one" },
      { kind: "kernelSymbol", start: -0x7f00_0000, size: 64, name: undefined },
    ]);
  });

  it("give build ids in a pipe", async () => {
    const id = Buffer.concat([Buffer.alloc(8, 0xab), Buffer.alloc(12), u32(8)]);
    const { info } = await readBytes(
      folder,
      pipeFormat([event], [rawRecord(67, 0x8002, u32(-1), id, Buffer.from("/a\0\0"))]),
    );
    expect(info.buildIds).toEqual([{ path: "/a", buildId: "abababababababab", kernel: false }]);
  });
});

describe("events without a description", () => {
  it.each([
    [{ type: 0, config: 0, flags: (1 << 5) | (2 << 15) }, "cycles:upp"],
    [{ type: 1, config: 2 }, "page-faults"],
    [{ type: 3, config: 0x1_0002 }, "LLC-load-misses"],
    [{ type: 4, config: 0x1c4 }, "r1c4"],
    [{ type: 9, config: 16 }, "type-9/config=0x10/"],
  ])("%j is named %s", async (options, name) => {
    const unnamed = new TestEvent(options);
    expect((await read([unnamed.sample()], [unnamed])).info.events[0].name).toBe(name);
  });

  it("survive tracing data that lies inside its record, as simpleperf has written it", async () => {
    const inside = rawRecord(66, 0, u32(60), Buffer.alloc(60, 1));
    const { samples } = await read([inside, event.sample({ time: 1 }), event.sample({ time: 2 })]);
    expect(samples).toHaveLength(2);
  });

  it("take a tracepoint's name from the tracing data", async () => {
    const format = "name: sched_switch\nID: 316\nformat:\n";
    const parts = [
      "\x17\x08Dtracing0.6\0\0\x08",
      u32(4096),
      "header_page\0",
      u64(0),
      "header_event\0",
      u64(0),
      u32(0, 1),
    ];
    const data = Buffer.concat(
      [...parts, "sched\0", u32(1), u64(format.length), format].map((part) => Buffer.from(part)),
    );
    const tracepoint = new TestEvent({ type: 2, config: 316 });
    const { info } = await readBytes(folder, pipeFormat([tracepoint], [rawRecord(66, 0, u32(data.length, 0)), data]));
    expect(info.events[0].name).toBe("sched:sched_switch");
  });
});
