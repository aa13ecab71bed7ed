import fc from "fast-check";
import { expect, test } from "vitest";
import { AddressSpace } from "../../src/import/capture/address-space.ts";
import { FrameList } from "../../src/import/capture/frame-list.ts";
import { PendingStacks } from "../../src/import/capture/pending-stacks.ts";
import { NOT_RECENT, RecentChains } from "../../src/import/capture/recent-chains.ts";
import { SampleLog } from "../../src/import/capture/sample-log.ts";
import { Ending, Method, NO_SEGMENTS } from "../../src/import/capture/segments.ts";
import { NO_STACK, StackTable } from "../../src/import/capture/stacks.ts";
import { Key, kindOf, TraceTable } from "../../src/import/capture/traces.ts";
import { nextHash } from "../../src/util/hash-index.ts";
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

const WALKED = kindOf(1, Method.Walk, Ending.Unstated);
const pairs = fc.array(fc.tuple(fc.nat(5), fc.nat(2)), { minLength: 1, maxLength: 7 });
const manyStacks = fc.array(pairs, { maxLength: 2000, size: "max" });
const pushAll = (stacks, leafFirst) => leafFirst.reduceRight((parent, pair) => stacks.push(parent, ...pair), NO_STACK);
function pairsOf(stacks, stack) {
  return stack === NO_STACK
    ? []
    : [[stacks.frame(stack), stacks.packedStep(stack)], ...pairsOf(stacks, stacks.parent(stack))];
}

test("StackTable gives a stack one id, whether it is built frame by frame or from a list", () => {
  const list = new FrameList();
  const check = (all) => {
    const stacks = new StackTable();
    const ids = all.map((leafFirst, index) => {
      list.length = 0;
      for (const pair of leafFirst) list.add(...pair);
      return index % 2 ? stacks.intern(list, 0) : pushAll(stacks, leafFirst);
    });
    expect(ids.map((stack) => pairsOf(stacks, stack))).toEqual(all);
    expect(new Set(ids).size).toBe(new Set(all.map(String)).size);
  };
  fc.assert(fc.property(manyStacks, check), { seed: 1, numRuns: 10 });
});

test("PendingStacks gives each stack the id that it has frame by frame", () => {
  const list = new FrameList();
  const batches = fc.array(
    fc.array(fc.array(fc.nat(2), { maxLength: 60, size: "max" }), { maxLength: 200, size: "max" }),
  );
  const check = (all) => {
    const stacks = new StackTable();
    const pending = new PendingStacks(stacks, 200);
    for (const batch of all) {
      const walked = batch.map((frames) => frames.map((frame) => [frame, 0]));
      const tickets = walked.map((leafFirst) => {
        list.length = 0;
        for (const pair of leafFirst) list.add(...pair);
        return pending.add(list);
      });
      pending.internAll();
      const ids = tickets.map((ticket) => pending.idOf(ticket));
      expect(ids.map((stack) => pairsOf(stacks, stack).join())).toEqual(walked.map(String));
      expect(walked.map((leafFirst) => pushAll(stacks, leafFirst))).toEqual(ids);
    }
  };
  fc.assert(fc.property(batches, check), { seed: 1, numRuns: 10 });
});

test("TraceTable gives a trace one id, whether its user stack comes whole or in parts", () => {
  const [key, found] = [new Int32Array(Key.Size), new Int32Array(1)];
  const check = (all) => {
    const stacks = new StackTable();
    const traces = new TraceTable(stacks);
    const ids = all.map(([leaf, ...callers], index) => {
      if (index % 2) return traces.intern(WALKED, NO_SEGMENTS, pushAll(stacks, [leaf, ...callers]));
      key.set([WALKED, NO_SEGMENTS, pushAll(stacks, callers), ...leaf]);
      traces.internAll(key, 1, found);
      return found[0];
    });
    expect(ids.map((trace) => pairsOf(stacks, traces.user(trace)))).toEqual(all);
    expect(traces.size).toBe(new Set(all.map(String)).size);
  };
  fc.assert(fc.property(manyStacks, check), { seed: 1, numRuns: 10 });
});

/** Two different pairs that take a hash to the same value, since it depends only on `a ^ imul(b, constant)`. */
const COLLIDING = [
  [5, 0],
  [5 ^ Math.imul(2, 0x2c1b3c6d), 2],
];

test("stacks and traces with the same hash stay apart", () => {
  expect(nextHash(7, ...COLLIDING[0])).toBe(nextHash(7, ...COLLIDING[1]));
  const all = COLLIDING.flatMap((outer) => COLLIDING.map((inner) => [inner, outer]));
  const [stacks, list] = [new StackTable(), new FrameList()];
  // The first row under a parent is found without its hash.
  pushAll(stacks, [[9, 9]]);
  const listed = all.map((leafFirst) => {
    list.length = 0;
    for (const pair of leafFirst) list.add(...pair);
    return stacks.intern(list, 0);
  });
  expect(listed.map((stack) => pairsOf(stacks, stack))).toEqual(all);
  expect(all.map((leafFirst) => pushAll(stacks, leafFirst))).toEqual(listed);
  const traces = new TraceTable(stacks);
  expect([...listed, ...listed].map((stack) => traces.intern(WALKED, NO_SEGMENTS, stack))).toEqual([
    0, 1, 2, 3, 0, 1, 2, 3,
  ]);
});

test("a recent chain is not taken for another with the same hash", () => {
  const recent = new RecentChains();
  // Only the low half of an address is hashed.
  const chain = (high) => [new DataView(Int32Array.of(5, high).buffer), 0, 8, 2];
  expect(recent.get(...chain(0))).toBe(NOT_RECENT);
  recent.keep(...chain(0), 11);
  expect([recent.get(...chain(1)), recent.get(...chain(0))]).toEqual([NOT_RECENT, 11]);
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
    wait: at - 1,
    payload: 3 * at - 1,
  });
  const log = new SampleLog();
  for (let at = 0; at < count; at++) log.append(rowAt(at));
  for (let pass = 0; pass < 2; pass++) {
    let [seen, wrong] = [0, 0];
    const compare = (row) => {
      const expected = rowAt(seen++);
      for (const field in expected) if (row[field] !== expected[field]) wrong++;
    };
    if (pass === 0) log.visit(compare);
    else for (const row of log.rows()) compare(row);
    expect({ seen, wrong }).toEqual({ seen: count, wrong: 0 });
  }
  log.close();
});
