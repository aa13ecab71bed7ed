/** Findings, history, the keyboard and links, on stacks whose truth is drawn. */
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { drawingBoard } from "../support/drawn/index.ts";
import { scratchFolder } from "../support/tools.ts";
import { clickBox, pointAt, reportOpener, rowsOf, textOf, writeReport, writeStacks, writeView } from "./support.ts";

const folder = scratchFolder();
const open = await reportOpener(folder);
const program = drawingBoard()(`
  main:  frame, call left, call right, call wide, call dirty
  left:  frame, call leaf
  right: frame, call wild, work
  wide:  frame, call rare, work
  wild:  reuse, work
  dirty: reuse, work
  leaf:  work
  rare:  work
`);

function write(name, writePage, ...samples) {
  const recording = program.walked(...samples);
  copyFileSync(recording.path, join(folder, name));
  writePage(folder, name);
}
const SAMPLES = [
  { stack: "leaf left main", times: 40 },
  { stack: "wide main", times: 600 },
  { stack: "rare wide main", times: 1 },
  { stack: "wild right main", times: 2 },
  { chain: "dirty 0 0", times: 2 },
];
write("check.data", writeReport, ...SAMPLES);
write("view.data", writeView, ...SAMPLES);
writeStacks(folder, "plain.txt", { "main;a": 30, "main;b": 30, "main;c": 30 });
writeView(folder, "plain.txt");

const finding = (page, cause) => page.locator(".finding", { has: page.locator(".tag", { hasText: cause }) });

test("a profile's page folds away the findings that repair mends, and those under 1%", async () => {
  const page = await open("view.data");
  expect([await page.locator(".finding:visible").count(), await textOf(page, ".minor summary")]).toEqual([
    0,
    expect.stringMatching(/^\d findings that repair mends/),
  ]);
});

test("only a finding whose stacks end up whole is said to be mended", async () => {
  const page = await open("check.data");
  const labels = await page.$$eval(".finding", (all) =>
    all.map((each) => [".tag", ".left"].map((part) => each.querySelector(part).textContent)),
  );
  expect(labels.filter(([, label]) => label === "repair mends it")).toEqual([["skipped-caller", "repair mends it"]]);
  expect(labels).toContainEqual(["zero-frames", "still broken after repair"]);
});

test("a finding and a search say what they have in common, and Enter goes to the main culprit", async () => {
  const page = await open("check.data", { fragment: "#view=repaired" });
  await finding(page, "skipped-caller").locator(".head").click();
  await page.keyboard.press("Enter");
  expect(await textOf(page, ".panel h3")).toMatch(/^(left|leaf)$/);
  for (const [search, words] of [
    ["left", "6.2% in common"],
    ["wild", "none in common"],
  ]) {
    await page.getByLabel("Search").fill(search);
    expect(await textOf(page, ".status")).toContain(words);
  }
});

test("each click and each search is a step, and a double click is one", async () => {
  const page = await open("plain.txt", { fragment: "#view=recorded" });
  for (const name of ["a", "b", "c"]) await clickBox(page, 2, name);
  await page.goBack();
  await expect.poll(() => textOf(page, ".panel h3")).toBe("b");
  await clickBox(page, 2, "a", 2);
  await page.goBack();
  await expect.poll(() => textOf(page, ".panel h3")).toBe("b");
  expect(await textOf(page, ".status")).not.toContain("zoomed");
  for (const search of ["main", "b"]) await page.getByLabel("Search").fill(search);
  await page.goBack();
  await expect.poll(() => page.getByLabel("Search").inputValue()).toBe("main");
});

test("a heading keeps the focus as it sorts, and Esc leaves the search box", async () => {
  const page = await open("plain.txt");
  await page.getByRole("button", { name: "Function", exact: true }).focus();
  const firstAfterEnter = async () => {
    await page.keyboard.press("Enter");
    return (await rowsOf(page, ".functions"))[0][0];
  };
  expect([await firstAfterEnter(), await firstAfterEnter()]).toEqual(["aapp", "mainapp"]);
  for (const key of ["/", "a", "Escape", "i"]) await page.keyboard.press(key);
  expect([await page.getByLabel("Search").inputValue(), await textOf(page, ".toolbar [aria-pressed=true]")]).toEqual([
    "a",
    "Inverted",
  ]);
});

test("at 800 px, a frame's evidence is in view, and next for the Tab key", async () => {
  const page = await open("check.data", { width: 800, height: 700 });
  await page.locator(".explorer").scrollIntoViewIfNeeded();
  await clickBox(page, 3, "main");
  const { y } = await page.locator(".panel .spot header").first().boundingBox();
  expect([y > 0, y < 680]).toEqual([true, true]);
  await page.keyboard.press("Tab");
  expect(await page.evaluate(() => document.activeElement.closest(".panel") !== null)).toBe(true);
});

test("a link to a scrolled graph shows the same rows", async () => {
  writeStacks(folder, "deep.txt", { [Array.from({ length: 200 }, (_, depth) => `f${depth}`).join(";")]: 3 });
  writeView(folder, "deep.txt");
  const page = await open("deep.txt");
  await clickBox(page, 5, "f3", 2);
  await page.$eval(".flame", (flame) => flame.scrollBy(0, -17 * 100));
  await expect.poll(() => page.url()).toContain("scroll=102");
  const linked = await open("deep.txt", { fragment: new URL(page.url()).hash });
  expect([await pointAt(page, 0, 0.5), await pointAt(linked, 0, 0.5)]).toEqual(["f100", "f100"]);
});

test("Show more adds the same number of rows each time", async () => {
  writeStacks(folder, "wide.txt", Object.fromEntries(Array.from({ length: 2000 }, (_, at) => [`f${at}`, 1])));
  writeView(folder, "wide.txt");
  const page = await open("wide.txt");
  for (let time = 0; time < 3; time++) await page.locator(".rest").click();
  expect([await page.locator(".functions tbody tr").count(), await textOf(page, ".rest")]).toEqual([
    700,
    "Show more: 1,300 left",
  ]);
});
