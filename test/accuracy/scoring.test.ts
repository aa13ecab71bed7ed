import fc from "fast-check";
import { expect, test } from "vitest";
import { compare } from "../../bench/twin/compare.ts";
import { percentage } from "../../bench/twin/score.ts";

const START_UP = "/lib/libc.so.6+1 /lib/libc.so.6+2 _start";
const TRUTH = `leaf mid top main ${START_UP}`.split(" ");
const compared = (stack) => compare(stack.split(" "), TRUTH);

test.each([
  [`leaf mid top main ${START_UP}`, { complete: true, rooted: true, whole: true, falseFrames: 0 }],
  ["leaf mid top main", { complete: true, rooted: true, whole: true, falseFrames: 0 }],
  ["leaf mid top main ?", { complete: true, rooted: true, whole: false, falseFrames: 1 }],
  ["leaf top main", { complete: false, rooted: true, whole: false, falseFrames: 0 }],
  ["leaf other top main", { complete: false, rooted: true, whole: false, falseFrames: 1 }],
  ["leaf mid mid top main", { complete: false, rooted: true, whole: false, falseFrames: 1 }],
  ["leaf mid top", { complete: false, rooted: false, whole: false, falseFrames: 0 }],
])("compares %s with the truth", (stack, expected) => {
  expect(compared(stack)).toMatchObject(expected);
});

test("counts as true the most frames that stand in the true order", () => {
  const slowly = ([a, ...as], [b, ...bs]) => {
    if (!a || !b) return 0;
    return a === b ? 1 + slowly(as, bs) : Math.max(slowly(as, [b, ...bs]), slowly([a, ...as], bs));
  };
  const stacks = fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 7 });
  const agrees = (stack, truth) => compare(stack, truth).trueFrames === slowly(stack, truth);
  fc.assert(fc.property(stacks, stacks, agrees), { seed: 1, numRuns: 500 });
});

test("each kind of wrong answer lands in its own figure", () => {
  const answer = (stack, verdict) => ({ stack: stack.split(" "), verdict, ...compared(stack) });
  const outcomes = (count, recorded, verdict, repaired) =>
    Array(count).fill({
      recorded: compared(recorded),
      checked: answer(recorded, verdict),
      repaired: answer(repaired, "whole"),
    });
  const all = [
    ...outcomes(20, "leaf mid top main", "broken", "leaf mid top main"),
    ...outcomes(10, "leaf top main", "whole", "leaf main"),
    ...outcomes(30, "leaf top main", "broken", "leaf other top main"),
    ...outcomes(40, "leaf top main", "broken", "leaf mid top main"),
  ];
  expect(percentage(all, "False alarm")).toBe(20);
  expect(percentage(all, "False trust")).toBe(10);
  expect(percentage(all, "Gaps mended")).toBe(50);
  expect(percentage(all, "Repaired false trust")).toBe(40);
  expect(percentage(all, "False frames")).toBeCloseTo((100 * 30) / 380);
  expect(percentage(all, "Lost frames")).toBeCloseTo((100 * 10) / 320);
  expect(percentage(all.slice(0, 60), "Gaps mended")).toBeUndefined();
});
