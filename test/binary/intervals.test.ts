import fc from "fast-check";
import { expect, test } from "vitest";
import { Intervals } from "../../src/binary/formats/intervals.ts";

test("a query gives exactly the ranges that overlap it, in the order added", () => {
  const range = fc.tuple(fc.integer({ min: -40, max: 40 }), fc.nat(30));
  const property = fc.property(fc.array(range, { maxLength: 40, size: "max" }), range, (ranges, [from, extra]) => {
    const index = new Intervals();
    for (const [value, [start, size]] of ranges.entries()) index.add(start, start + size, value);
    const expected = ranges.flatMap(([start, size], value) =>
      size && start <= from + extra && start + size > from ? value : [],
    );
    expect(index.overlapping(from, from + extra + 1)).toEqual(expected);
    expect(index.lastAt(from)).toBe(index.at(from).at(-1));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
