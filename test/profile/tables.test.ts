import fc from "fast-check";
import { expect, test } from "vitest";
import { AddressSpace } from "../../src/profile/address-space.ts";
import { SampleLog } from "../../src/profile/sample-log.ts";
import { TupleTable } from "../../src/util/tuple-table.ts";

test("TupleTable numbers triples in the order first seen, as it grows", () => {
  const value = fc.oneof(fc.integer(), fc.integer({ min: -3, max: 3 }));
  const triples = fc.array(fc.tuple(value, value, value), { maxLength: 3000, size: "max" });
  const holds = (list) => {
    const [table, model] = [new TupleTable(), new Map()];
    for (const triple of list) {
      const key = triple.join();
      if (table.find(...triple) !== (model.get(key) ?? -1)) return false;
      if (!model.has(key)) model.set(key, model.size);
      if (table.intern(...triple) !== model.get(key)) return false;
    }
    return [...model].every(([key, id]) => key === [table.first(id), table.second(id), table.third(id)].join());
  };
  fc.assert(fc.property(triples, holds), { seed: 1, numRuns: 20 });
});

test("AddressSpace finds the latest mapping of each address, and a copy keeps its own", () => {
  const ranges = fc.array(fc.tuple(fc.nat(40), fc.nat(40)), { maxLength: 20 });
  const addresses = Array.from({ length: 42 }, (_, address) => address);
  const found = (space) => addresses.map((address) => space.find(address)?.bias ?? -1);
  const model = (list) => addresses.map((at) => list.findLastIndex(([start, end]) => start <= at && at < end));
  const check = (before, after) => {
    const space = new AddressSpace();
    for (const [bias, [start, end]] of before.entries()) space.map({ start, end, bias });
    const copy = space.copy();
    for (const [at, [start, end]] of after.entries()) space.map({ start, end, bias: before.length + at });
    expect(found(copy)).toEqual(model(before));
    expect(found(space)).toEqual(model([...before, ...after]));
  };
  fc.assert(fc.property(ranges, ranges, check), { seed: 1, numRuns: 300 });
});

test.each([0, 1, 2 ** 17, 2 ** 17 + 1, 2 ** 18 + 5])("SampleLog gives back %i rows, twice over", (count) => {
  const rowAt = (at) => ({
    trace: at,
    task: at % 7,
    cpu: (at % 5) - 1,
    timeLow: 2 ** 32 - 1 - at,
    timeHigh: 2 ** 31 + at,
    weight: 1 + (at % 3),
    period: 2 ** 40 + at,
    stackPointer: 2 ** 47 - 8 * at,
  });
  const log = new SampleLog();
  for (let at = 0; at < count; at++) log.append(rowAt(at));
  for (let pass = 0; pass < 2; pass++) {
    let [seen, wrong] = [0, 0];
    for (const row of log.rows()) {
      const expected = rowAt(seen++);
      for (const field in expected) if (row[field] !== expected[field]) wrong++;
    }
    expect({ seen, wrong }).toEqual({ seen: count, wrong: 0 });
  }
  log.close();
});
