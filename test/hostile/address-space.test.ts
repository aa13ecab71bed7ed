import { expect, test } from "vitest";
import { AddressSpace } from "../../src/import/capture/address-space.ts";
import { times } from "./handmade.ts";
import { randomFrom } from "./mutate.ts";

const SIZE = 20_000;

test("thousands of overlapping mappings resolve as if painted over each other, and a fork keeps its own", () => {
  const { below } = randomFrom("mappings");
  const space = new AddressSpace();
  const painted = Array(SIZE).fill(undefined);
  const forks = [];
  for (let bias = 0; bias < 12_000; bias++) {
    const start = below(SIZE);
    const end = Math.min(SIZE, start + below(below(1000) ? 8 : 5000));
    space.map({ start, end, bias });
    painted.fill(bias, start, end);
    if (bias % 1500 === 1499) forks.push([space.copy(), painted.slice()]);
  }
  for (const [fork, expected] of forks) {
    expect(times(SIZE, (address) => fork.find(address)?.bias)).toEqual(expected);
    expect(fork.top).toBe(expected.findLastIndex((bias) => bias !== undefined) + 1);
  }
});
