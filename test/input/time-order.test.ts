import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compressed, Field, fileFormat, finishedRound, TestEvent, USUAL_FIELDS } from "../support/perf-data-writer.ts";
import { scratchFolder } from "../support/tools.ts";
import { readBytes } from "./read-all.ts";

const folder = scratchFolder();
const event = new TestEvent();

describe("time order", () => {
  it("is a stable sort of whatever the rounds allow", async () => {
    const rounds = fc.array(fc.array(fc.tuple(fc.nat(19), fc.boolean()), { maxLength: 30 }), { minLength: 1 });
    const property = fc.asyncProperty(rounds, fc.constantFrom(1n, 2n ** 32n - 20n, 2n ** 63n), async (all, epoch) => {
      const written = [];
      // A round reaches back into the times of the one before, but not of the one before that.
      const records = all.flatMap((round, index) => [
        ...round.map(([step, isSample]) => {
          const where = { pid: written.length, time: epoch + BigInt(10 * index + step) };
          written.push(where);
          return isSample ? event.sample(where) : event.comm("name", where);
        }),
        finishedRound(),
      ]);
      const read = await readBytes(folder, fileFormat([event], records));
      const expected = written.sort((a, b) => Number(a.time - b.time));
      expect(read.records.map(({ pid }) => pid)).toEqual(expected.map(({ pid }) => pid));
    });
    await fc.assert(property, { seed: 2, numRuns: 150 });
  });

  it("is file order when mappings carry no time", async () => {
    const old = new TestEvent({ flags: 0 });
    const { records } = await readBytes(
      folder,
      fileFormat([old], [old.sample({ time: 9 }), old.comm("a"), old.sample({ time: 3 })]),
    );
    expect(records.map(({ time }) => time)).toEqual([9n, undefined, 3n]);
  });

  it.each([
    ["plain", (records) => records],
    ["compressed", (records) => compressed(records, 83)],
  ])("holds for %s runs that are too many and too long to keep in memory", async (_, pack) => {
    const [cpus, each] = [900, 30];
    const dumping = new TestEvent({ fields: USUAL_FIELDS | Field.stack });
    const records = Array.from({ length: cpus * each }, (_, index) => {
      const time = 1 + (index % each) * cpus + Math.floor(index / each);
      return dumping.sample({ time, stack: Buffer.alloc(time % 97 === 0 ? 65_000 : 8 + 8 * (time % 700), time) });
    });
    const intactTime = ({ view, timeLow, stackAt, stackSize }) =>
      view.getUint8(stackAt + stackSize - 1) === timeLow % 256 ? timeLow : -1;
    const { samples, warnings } = await readBytes(folder, fileFormat([dumping], pack(records)), intactTime);
    expect(warnings).toEqual([]);
    expect(samples).toEqual(records.map((_, index) => index + 1));
  });

  it("gives way, with a warning and no loss, when there are more runs than it remembers", async () => {
    const count = 300_000;
    const template = event.sample();
    const data = Buffer.alloc(count * template.length, template);
    for (let index = 0; index < count; index++) data.writeUInt32LE(count - index, index * template.length + 24);
    const { samples, warnings } = await readBytes(folder, fileFormat([event], [data]), ({ timeLow }) => timeLow);
    expect([samples.length, new Set(samples).size]).toEqual([count, count]);
    expect(warnings).toEqual([expect.stringContaining("too far out of order")]);
  });
});
