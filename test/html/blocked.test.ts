import { expect, test } from "vitest";
import { amountOf } from "../../src/output/export/amounts.ts";
import { perfRefused, program, run, scratchFolder, stackproof } from "../support/tools.ts";
import { press, reportOpener, rowOf, textOf, topOf, writeReport } from "./support.ts";

const folder = scratchFolder();
const open = await reportOpener(folder);

test.skipIf(perfRefused)("the report weighs by blocked time, and then lists the program's own functions", async () => {
  run("gcc", ["-O1", "-g", "-o", "work", program("questions-work.c")], { cwd: folder });
  stackproof(folder, ["record", "--blocked", "-o", "waits.data", "--", "./work", "sleep"]);
  const { functions } = topOf(folder, "waits.data", "--weight", "blocked");
  const blocked = amountOf(functions.find((row) => row.function === "slow_query").total, "nanoseconds");
  const timeIn = async (page) => {
    await press(page, "Functions");
    return rowOf(page, "slow_query", "work").locator("td").nth(3).innerText();
  };

  writeReport(folder, "waits.data");
  const page = await open("waits.data");
  expect(await textOf(page, ".scope")).toMatch(/^(cpu-clock|cycles)/);
  await page.getByLabel("weight").selectOption("blocked");
  expect([await timeIn(page), await textOf(page, ".headline")]).toEqual([
    blocked,
    expect.stringContaining("by time asleep"),
  ]);
  expect(await textOf(page, ".functions")).not.toContain("kernel");

  writeReport(folder, "waits.data", "--weight", "blocked");
  expect(await timeIn(await open("waits.data"))).toBe(blocked);
});
