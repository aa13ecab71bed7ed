import { expect, test } from "vitest";
import { amountOf } from "../../src/output/export/amounts.ts";
import { perfRefused, program, run, scratchFolder, stackproof } from "../support/tools.ts";
import { reportOpener, rowOf, textOf, writeReport } from "./support.ts";

const folder = scratchFolder();
const open = await reportOpener(folder);

test.skipIf(perfRefused)("the report weighs by blocked time, and says when it counts switches instead", async () => {
  run("gcc", ["-O1", "-g", "-o", "work", program("questions-work.c")], { cwd: folder });
  stackproof(folder, ["record", "--blocked", "-o", "waits.data", "--", "./work", "sleep"]);
  const { functions } = JSON.parse(stackproof(folder, ["top", "waits.data", "--weight", "blocked", "--json"]).stdout);
  const blocked = amountOf(functions.find((row) => row.function === "slow_query").total, "nanoseconds");
  const timeIn = (page) => rowOf(page, "slow_query", "work").locator("td").last().innerText();

  writeReport(folder, "waits.data");
  const page = await open("waits.data");
  expect(await textOf(page, ".scope")).toMatch(/^(cpu-clock|cycles)/);
  await page.getByLabel("weight").selectOption("blocked");
  expect([await timeIn(page), await textOf(page, ".headline")]).toEqual([
    blocked,
    expect.stringContaining("by time blocked"),
  ]);
  await page.getByLabel("weight").selectOption("samples");
  expect(await textOf(page, ".warning")).toContain("count context switches, not time");

  writeReport(folder, "waits.data", "--weight", "blocked");
  expect(await timeIn(await open("waits.data"))).toBe(blocked);
});
