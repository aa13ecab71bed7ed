import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { openInput } from "../../src/import/open.ts";
import { FormatError, InputError } from "../../src/util/errors.ts";
import { xzDecompress } from "../../src/util/xz.ts";
import { zstdDecompress } from "../../src/util/zstd.ts";
import {
  compressed,
  Field,
  featureString,
  fileFormat,
  finishedRound,
  Marker,
  pipeFormat,
  rawRecord,
  TestEvent,
  USUAL_FIELDS,
  u32,
  u64,
} from "../support/perf-data-writer.ts";
import { run, scratchFolder } from "../support/tools.ts";
import { readAll, readBytes } from "./read-all.ts";

const folder = scratchFolder();
const text = Buffer.from(Array.from({ length: 60_000 }, (_, index) => `line ${index * index}\n`).join(""));
const pack = (tool, input) => run(tool, ["-1c"], { input: Buffer.from(input), encoding: "buffer" });

async function readOther(bytes) {
  const warnings = [];
  const chunks = [];
  writeFileSync(join(folder, "perf.data"), bytes);
  const input = await openInput(join(folder, "perf.data"), (message) => warnings.push(message));
  try {
    for await (const chunk of input.chunks()) chunks.push(chunk);
    return { head: input.head, text: Buffer.concat(chunks).toString(), warnings };
  } finally {
    input.close();
  }
}

describe.each(["gzip", "xz", "zstd"])("%s around a file", (tool) => {
  it("is taken off, however many streams follow each other", async () => {
    const read = await readOther(Buffer.concat([pack(tool, text), pack(tool, "end")]));
    expect(read).toMatchObject({ text: `${text}end`, warnings: [] });
    expect(read.head.length).toBeGreaterThanOrEqual(4096);
  });

  it("gives what there is when cut, with a warning", async () => {
    const packed = pack(tool, text);
    const read = await readOther(packed.subarray(0, packed.length * 0.9));
    expect(read.warnings).toEqual([expect.stringContaining(`${tool} data is cut short`)]);
    expect(read.text.length).toBeGreaterThan(text.length * 0.7);
    expect(text.toString().startsWith(read.text)).toBe(true);
  });

  it("is refused when damaged", async () => {
    const attempt = readOther(pack(tool, text).fill(0x55, 50_000, 50_100));
    await expect(attempt).rejects.toThrow(InputError);
    await expect(attempt).rejects.toThrow(`${tool} data is damaged`);
  });
});

it.each([
  ["zstd", zstdDecompress],
  ["xz", xzDecompress],
])("%s decompresses whole buffers up to a limit", (tool, decompress) => {
  const packed = pack(tool, text);
  expect(text.equals(decompress(packed, text.length))).toBe(true);
  expect(() => decompress(packed, text.length - 1)).toThrow(FormatError);
  expect(() => decompress(packed.subarray(0, -1), text.length)).toThrow("cut short");
});

describe("bad input", () => {
  const event = new TestEvent();
  const good = fileFormat([event], [event.sample()]);

  it.each([
    ["is empty", Buffer.alloc(0)],
    ["is empty", pack("gzip", "")],
    ["big-endian", Buffer.concat([Buffer.from("2ELIFREP"), good.subarray(8)])],
    ["ends inside its perf.data header", good.subarray(0, 60)],
    ["ends inside its perf.data header", good.subarray(0, 150)],
    ["describes no event", pipeFormat([], [])],
    ["describes no event", Buffer.from(good).fill(0, 16, 24)],
  ])("%s", async (message, bytes) => {
    const attempt = readBytes(folder, bytes);
    await expect(attempt).rejects.toThrow(InputError);
    await expect(attempt).rejects.toThrow(message);
  });

  it("names a missing file and a foreign directory", async () => {
    await expect(readAll(join(folder, "no\x1bne"))).rejects.toThrow(/^cannot read .*no\\x1bne: no such file/);
    await expect(readAll(folder)).rejects.toThrow("is a directory");
  });

  it("never opens a FIFO inside a directory", async () => {
    const directory = join(folder, "threads");
    mkdirSync(directory);
    writeFileSync(join(directory, "data"), good);
    run("mkfifo", [join(directory, "data.0")]);
    await expect(readAll(directory)).rejects.toThrow("data.0 is not a regular file");
  });

  it("stops at a record of size zero, and says how much is left", async () => {
    const { samples, warnings } = await readBytes(folder, fileFormat([event], [event.sample(), Buffer.alloc(64)]));
    expect(samples).toHaveLength(1);
    expect(warnings).toEqual([expect.stringContaining("the last 64 bytes")]);
  });

  it("gives a result or an InputError after any mutation", async () => {
    const fields = USUAL_FIELDS | Field.identifier;
    const rich = fields | Field.read | Field.raw | Field.branches | Field.registers | Field.stack;
    const events = [new TestEvent({ fields }), new TestEvent({ id: 2, fields: rich, readFormat: 15, registerMask: 1 })];
    const records = [
      ...[events[0].comm("a"), events[0].mmap("/a", { start: 4096, length: 4096 }), finishedRound()],
      events[0].sample({ chain: [Marker.kernel, -9000n, Marker.deferred, 5n] }),
      events[0].deferredChain(5, [4100n], { time: 2 }),
      events[1].sample({ time: 3, branches: 1, registers: [1n], stack: Buffer.alloc(16) }),
      ...[rawRecord(80, 0, u64(6), featureString("x86_64")), rawRecord(78, 0, u64(2, 1), Buffer.from("name\0\0\0\0"))],
    ];
    const features = { 2: rawRecord(0, 2, Buffer.alloc(36, 65)), 11: Buffer.concat([u32(1), featureString("perf")]) };
    const plain = [fileFormat(events, records, features), pipeFormat(events, records)];
    const packed = ["gzip", "xz", "zstd"].map((tool) => pack(tool, plain[0]));
    const seeds = [...plain, ...plain, ...packed, fileFormat(events, compressed(records, 83, 50))];
    const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 8, 9, 64, 66, 71, 81, 83, 255));
    const changes = fc.array(fc.tuple(fc.noBias(fc.nat(1 << 16)), byte), { maxLength: 8 });
    const property = fc.asyncProperty(fc.constantFrom(...seeds), changes, fc.nat(6000), async (seed, edits, length) => {
      const bytes = Buffer.from(seed);
      for (const [at, value] of edits) bytes[at % bytes.length] = value;
      await readBytes(folder, bytes.subarray(0, length), () => 0).catch((error) =>
        expect(error).toBeInstanceOf(InputError),
      );
    });
    await fc.assert(property, { seed: 3, numRuns: 1500 });
  });
});
