import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { briefName, fitted } from "../../src/output/export/brief-names.ts";
import { printable } from "../../src/util/text.ts";
import { AWKWARD_NAMES, writeAwkwardText } from "../export/support.ts";
import { scratchFolder } from "../support/tools.ts";
import {
  clickHere,
  expectText,
  pointAt,
  press,
  reportOpener,
  rowsOf,
  textOf,
  towerAt,
  writeReport,
} from "./support.ts";

const folder = scratchFolder();
const open = await reportOpener(folder);
writeAwkwardText(folder);

function writeText(name, stacksByTid) {
  const frame = (symbol) => `\t${"1001".padStart(16)} ${symbol}+0x1 (/nowhere/app)\n`;
  const sample = (stack, tid) => `app ${tid + 1} 1.000001: 1 cpu-clock: \n${stack.map(frame).join("")}\n`;
  writeFileSync(join(folder, name), stacksByTid.map(sample).join(""));
  return writeReport(folder, name);
}

test("names that look like markup are shown as text", async () => {
  const input = "<img src=x onerror=alert(1)>&.txt";
  copyFileSync(join(folder, "awkward.txt"), join(folder, input));
  writeReport(folder, input);
  copyFileSync(join(folder, `${input}.html`), join(folder, "awkward.html"));
  const page = await open("awkward");
  const shown = [];
  for (const across of [0.1, 0.3, 0.5, 0.7, 0.9]) {
    await pointAt(page, 2, across);
    await clickHere(page);
    shown.push(await textOf(page, ".panel h3"));
  }
  expect(shown).toEqual(AWKWARD_NAMES.map(printable).sort());
  expect([await page.title(), await textOf(page, "h1")]).toEqual([`${input} · stackproof`, input]);
  expect(await page.locator("img").count()).toBe(0);
});

test("one sample fills the graph", async () => {
  writeText("one.txt", [["inner", "outer"]]);
  const page = await open("one.txt");
  expect(await towerAt(page, 0.5)).toEqual(["all", "outer", "inner"]);
  expect(await textOf(page, ".status")).toBe("1 sample");
});

test("no samples make a page that says so", async () => {
  writeReport(folder, "awkward.txt", "--tid", "1");
  const page = await open("awkward.txt");
  await press(page, "Inverted");
  expect(await textOf(page, ".headline")).toBe("No samples");
});

test("a deep stack scrolls to its leaf", async () => {
  writeText("deep.txt", [Array.from({ length: 3000 }, (_, depth) => `f${depth}`)]);
  const page = await open("deep.txt");
  await expect.poll(() => textOf(page, ".more")).toMatch(/^↑ 2,9\d\d more rows$/);
  await page.$eval(".flame", (flame) => flame.scrollTo(0, 0));
  expect(await pointAt(page, 0, 0.5, true)).toBe("f0");
});

test("threads beyond those listed still count", async () => {
  writeText("threads.txt", Array(250).fill(["work"]));
  const page = await open("threads.txt");
  expect(await textOf(page, ".status")).toBe("250 samples");
  expect(await page.getByLabel("thread").locator("option").count()).toBe(201);
});

test("widths follow the period, until samples are chosen", async () => {
  const sample = (name, period) => `app 1 1.000001: ${period} page-faults: \n\t1001 ${name}+0x1 (/nowhere/app)\n\n`;
  writeFileSync(join(folder, "uneven.txt"), sample("burst", 997) + sample("trickle", 1).repeat(3));
  writeReport(folder, "uneven.txt");
  const page = await open("uneven.txt");
  const seen = async () => [
    await pointAt(page, 2, 0.5),
    await textOf(page, ".status"),
    (await rowsOf(page, ".functions"))[0][3],
  ];
  await press(page, "Repaired");
  expect(await seen()).toEqual(["burst", "1,000 events in 4 samples", "997 events"]);
  await page.getByLabel("weight").selectOption("samples");
  expect(await seen()).toEqual(["trickle", "4 samples", "3 samples"]);
});

test("no regular expression stalls the page", async () => {
  const long = (at) => `json::basic<${"json::value, ".repeat(300)}>::dump${at}`;
  writeText("long.txt", [
    ...Array.from({ length: 98 }, (_, at) => [long(at)]),
    ["json::parse"],
    [`${"a".repeat(60)}!`],
  ]);
  const page = await open("long.txt");
  await page.getByLabel("Search").fill("/.*json.*parse.*/");
  await expectText(page, ".status", "1.0% match");
  await page.clock.install();
  await page.getByLabel("Search").fill("/^(a+)+$/");
  await press(page, "Repaired");
  expect(await textOf(page, ".status b")).toBe("searching…");
  await page.clock.fastForward(15_000);
  await expectText(page, ".status", "takes too long");
  await page.getByLabel("Search").fill("/dump\\d$/");
  await expectText(page, ".status", "10.0% match");
});

test("a long table lists the rest on request, and always the lit function", async () => {
  writeText(
    "wide.txt",
    Array.from({ length: 300 }, (_, at) => [`f${1000 + at}`]),
  );
  const page = await open("wide.txt");
  await press(page, "Function");
  await press(page, "Function");
  await press(page, "f1299");
  await press(page, "Function");
  expect((await rowsOf(page, ".functions")).map(([name]) => name).slice(99)).toEqual(["f1099app", "f1299app"]);
  await press(page, "Show more: 199 left");
  expect((await rowsOf(page, ".functions")).map(([name]) => name)).toEqual(
    Array.from({ length: 300 }, (_, at) => `f${1000 + at}app`),
  );
});

test.each([
  ["std::vector<int, std::allocator<int> >::push_back(int const&)", "std::vector::push_back"],
  [
    "(anonymous namespace)::Order<long>::operator<(Order<long> const&) const",
    "(anonymous namespace)::Order::operator< const",
  ],
  ["<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", "<alloc::vec::Vec as core::ops::drop::Drop>::drop"],
  ["parse<int>(char)", "parse<int>(char)"],
])("%s is shown as %s", (name, brief) => expect(briefName(name)).toBe(brief));

test("a fitted name never exceeds its room", () => {
  const names = fc.string({ unit: fc.constantFrom("a", "::", "<", ">", "(", ")", " ", "operator"), maxLength: 80 });
  const fits = (name, room) => expect(fitted(briefName(name), room).length).toBeLessThanOrEqual(room);
  fc.assert(
    fc.property(names, fc.integer({ min: 3, max: 60 }), (name, room) => void fits(name, room)),
    { seed: 7 },
  );
});
