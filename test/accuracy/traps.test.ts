import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeMisses } from "../../bench/twin/misses.ts";
import { outcomesOf, percentage } from "../../bench/twin/score.ts";
import { recordTwins } from "../../bench/twin/twins.ts";
import { buildWorkload, TRAPS } from "../../bench/workloads.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
/** These spend about half their time in code whose frame-pointer chain allows no other stack. */
const HALF_CERTAIN = ["handler-table", "handler-far"];

describe.skipIf(perfRefused)("traps, against libdw", () => {
  test.each(Object.keys(TRAPS))("only what is true is called whole in %s", async (name) => {
    const outcomes = await outcomesOf(recordTwins([buildWorkload(name, folder)], join(folder, name), 4999));
    for (const figure of ["False trust", "Repaired false trust", "8 KiB false trust"]) {
      expect(percentage(outcomes, figure), describeMisses(outcomes, figure)).toBe(0);
    }
    // Calling nothing whole would pass all that, so the stacks that leave no doubt must be.
    const unwound = outcomes.filter(({ fullCopy }) => fullCopy.whole && fullCopy.verdict === "whole");
    expect(unwound.length / outcomes.length).toBeGreaterThan(0.9);
    if (HALF_CERTAIN.includes(name)) expect(percentage(outcomes, "Repaired trusted")).toBeGreaterThan(25);
    // A stray sample has too few like it to be told from its donors.
    expect(percentage(outcomes, "8 KiB wrong"), describeMisses(outcomes, "8 KiB wrong")).toBeLessThan(1);
  });
});
