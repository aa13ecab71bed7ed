import { linkSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { fixRecording } from "../../src/judge/fix/fix.ts";
import { InputError } from "../../src/util/errors.ts";
import { readAll } from "../input/read-all.ts";
import { Field, fileFormat, Marker, pipeFormat, rawRecord, TestEvent, u64 } from "../support/perf-data-writer.ts";
import { bareEnvironment, CLI, perf, run, scratchFolder, stackproof } from "../support/tools.ts";
import { samplesOf } from "../text/support.ts";
import { fix, stacksOf } from "./support.ts";

const folder = scratchFolder();
const event = new TestEvent();
const CODE = 0x10_0000n;
const code = (of) => of.mmap("//anon", { start: CODE, length: 0x1000 });
const userChain = (length) => Array.from({ length }, (_, index) => CODE + 1n + BigInt(index % 4000));

function save(name, bytes) {
  writeFileSync(join(folder, name), bytes);
  return join(folder, name);
}

const small = fileFormat([event], [code(event), event.sample({ chain: [Marker.user, ...userChain(3)] })]);

describe("fix", () => {
  it("keeps every field of any sample but its registers and stack", async () => {
    const cases = fc.tuple(fc.nat(0x1fff), fc.nat(3), fc.nat(31), fc.constantFrom(fileFormat, pipeFormat));
    const property = fc.asyncProperty(cases, async ([low, high, readFormat, format]) => {
      const any = new TestEvent({ fields: low | (high << 14) | Field.tid, readFormat });
      const values = { chain: [Marker.kernel, -9000n, Marker.user, ...userChain(3)], mode: 1, branches: 2, time: 5 };
      const input = save("any.data", format([any], [code(any), any.sample({ ...values, registers: [] })]));
      await fixRecording(input, `${input}.fixed`);
      const expected = new TestEvent({ fields: any.fields & ~Field.registers, readFormat }).sample(values);
      const tag = Buffer.from(any.fields & Field.chain ? "\0\0\0\0SPfx" : "");
      expected.writeUInt16LE(expected.length + tag.length, 6);
      expect(readFileSync(`${input}.fixed`).includes(Buffer.concat([expected, tag]))).toBe(true);
      expect((await readAll(`${input}.fixed`)).records).toEqual((await readAll(input)).records);
    });
    await fc.assert(property, { seed: 4, numRuns: 60 });
  });

  it("joins deferred chains, so that a perf from before them shows both parts", () => {
    const deferring = new TestEvent({ flags: 2 ** 18 + 2 ** 38 + 2 ** 39, attrSize: 136 });
    const waiting = (tid, time) =>
      deferring.sample({ tid, time, mode: 1, chain: [Marker.kernel, -9000n, Marker.deferred, tid] });
    const records = [
      ...[code(deferring), waiting(7, 1), deferring.sample({ tid: 8, time: 2, chain: [Marker.user, CODE] })],
      ...[deferring.deferredChain(7, userChain(2), { time: 3 }), waiting(9, 4)],
    ];
    const { path } = fix(folder, save("deferred.data", fileFormat([deferring], records)));
    const shown = perf(folder, ["script", "-i", path, "-F", "tid,ip"]).trim().split("\n\n");
    expect(shown.map((sample) => sample.trim().split(/\s+/).length - 1)).toEqual([3, 1, 1]);
  });

  it("says so when a chain outgrows a record, and keeps all of it in the profile", () => {
    const sample = event.sample({ mode: 1, chain: [Marker.kernel, ...Array(100).fill(-9000n), Marker.deferred, 1n] });
    const records = [code(event), sample, event.deferredChain(1, userChain(8150), { time: 2 })];
    const { path, stderr } = fix(folder, save("long.data", fileFormat([event], records)));
    expect(stderr).toContain("1 sample had more frames than a record holds");
    expect(stacksOf(folder, path)).toEqual(stacksOf(folder, join(folder, "long.data"), "--repair"));
    expect(stacksOf(folder, path)[0].frames).toHaveLength(8250);
  });

  it("keeps unknown records, and processor trace with a true index", () => {
    const unknown = rawRecord(200, 0, u64(0x1234_5678));
    const trace = Buffer.concat([rawRecord(71, 0, u64(16, 0, 0, 0, 0)), Buffer.alloc(16, 7)]);
    const fixed = readFileSync(
      fix(folder, save("trace.data", pipeFormat([event], [unknown, trace, event.sample()]))).path,
    );
    expect(fixed.includes(Buffer.concat([unknown, trace]))).toBe(true);
    expect(fixed.includes(u64(1, fixed.indexOf(trace), 48))).toBe(true);
  });
});

describe("the notes of a fixed file", () => {
  const withNote = (line, version = 1) => {
    const tagged = Buffer.concat([
      event.sample({ chain: [Marker.user, ...userChain(3)] }),
      Buffer.from("\0\0\0\0SPfx"),
    ]);
    tagged.writeUInt16LE(tagged.length, 6);
    const footer = [u64(Buffer.byteLength(line) + 1 + version * 2 ** 32), Buffer.from("stackproof notes")];
    return Buffer.concat([fileFormat([event], [code(event), tagged]), Buffer.from(`${line}\n`), ...footer]);
  };
  const LINE = "broken root=-1 frames=1rcc,1isd,1jun causes=skipped-caller:1:broken:gap\t2";

  it("of version 1 stay readable", () => {
    expect(stacksOf(folder, save("v1.data", withNote(LINE)))).toMatchObject([
      {
        verdict: "broken",
        causes: ["skipped-caller"],
        frames: [
          { origin: "recorded", evidence: "confirmed" },
          { origin: "inferred", evidence: "consistent" },
          { origin: "joined", evidence: "unchecked" },
        ],
      },
    ]);
  });

  it("of a later version are refused", () => {
    const { status, stderr } = stackproof(folder, ["stacks", save("v2.data", withNote(LINE, 3))]);
    expect([status, stderr]).toEqual([2, expect.stringContaining("newer version")]);
  });

  it("that do not fit their sample make it unknown", () => {
    expect(stacksOf(folder, save("misfit.data", withNote("whole root=3 frames=4rcc causes=")))[0].verdict).toBe(
      "unknown",
    );
  });

  it("give a result or an InputError after any mutation, and so does fixing again", async () => {
    const seed = withNote(LINE);
    const edits = fc.array(
      fc.tuple(fc.noBias(fc.nat(seed.length - 1)), fc.oneof(fc.nat(255), fc.integer({ min: 44, max: 58 }))),
    );
    const property = fc.asyncProperty(edits, async (changes) => {
      const bytes = Buffer.from(seed);
      for (const [at, value] of changes) bytes[at] = value;
      try {
        const { profile } = await fixRecording(save("mutant.data", bytes), join(folder, "mutant.fixed"));
        expect(await samplesOf(join(folder, "mutant.fixed"), true)).toHaveLength(profile.samples.length);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 150 });
  });
});

describe("the output", () => {
  const refusal = (...args) => {
    const { status, stderr } = stackproof(folder, ["fix", ...args]);
    expect(status).toBe(2);
    return stderr;
  };

  it("is never the input, under any name", () => {
    const input = save("input.data", small);
    symlinkSync(input, join(folder, "soft"));
    linkSync(input, join(folder, "hard"));
    mkdirSync(join(folder, "threads"));
    save("threads/data", small);
    save("threads/data.0", event.sample());
    for (const output of [input, "soft", "hard"]) expect(refusal(input, "-o", output)).toContain("is the input");
    for (const output of ["threads/data", "threads/data.0"])
      expect(refusal("threads", "-o", output)).toContain("is the input");
    const redirected = () => run("sh", ["-c", '"$0" "$1" fix - -o "$2" < "$2"', process.execPath, CLI, input]);
    expect(redirected).toThrow("is the input");
    expect(readFileSync(input)).toEqual(small);
  });

  it("is never a pipe, and is not made from text", () => {
    expect(refusal(save("piped.data", small), "-o", "-")).toContain("cannot write to a pipe");
    const text = save("script.txt", "app 7 1.000001: 1 cpu-clock:\n\t1139 leaf+0x10 (/bin/app)\n\n");
    expect(refusal(text, "-o", "out.data")).toContain("needs a perf.data");
  });

  it("is left as it was when writing fails", () => {
    mkdirSync(join(folder, "full"));
    const output = save("full/out.data", "earlier");
    const input = save("large.data", fileFormat([event], Array(2000).fill(event.sample())));
    const script = 'trap "" XFSZ; ulimit -f 16; exec "$0" "$1" fix "$2" -o "$3"';
    const attempt = () =>
      run("sh", ["-c", script, process.execPath, CLI, input, output], { env: bareEnvironment(folder) });
    expect(attempt).toThrow("file too large");
    expect([readdirSync(join(folder, "full")), readFileSync(output, "utf8")]).toEqual([["out.data"], "earlier"]);
  });
});
