import { expect, test } from "vitest";
import { CAUSE_IDS } from "../../src/profile/causes.ts";
import { CASES, NOT_FOLLOWED } from "./cases.ts";

test("every cause has a case whose cures are followed, or else a reason why not, in cases.ts", () => {
  const followed = new Set(CASES.map(({ cause }) => cause));
  expect([...followed, ...Object.keys(NOT_FOLLOWED)].sort()).toEqual([...CAUSE_IDS].sort());
});
