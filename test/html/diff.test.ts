import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { SHADES } from "../../src/output/export/changes.ts";
import { scratchFolder, stackproof } from "../support/tools.ts";
import {
  clickBox,
  findBox,
  pixelsOf,
  pointAt,
  press,
  reportOpener,
  rowOf,
  rowsOf,
  textOf,
  writeStacks,
} from "./support.ts";

const folder = scratchFolder();
const open = await reportOpener(folder);
const MARKUP = "<img src=x onerror=alert(1)>";

const writeText = (name, counts) => writeStacks(folder, name, counts);
const diff = (...args) => stackproof(folder, ["diff", ...args]);

/** Each graph's boxes, by name. */
function boxesIn(svg) {
  const box = /<title>(.*?) \((.*)\)<\/title><rect [^>]*width="([\d.]+)"[^>]*fill="(.*?)"/g;
  const shadeOf = (fill) => Object.keys(SHADES).find((shade) => SHADES[shade] === fill) ?? fill;
  return readFileSync(join(folder, svg), "utf8")
    .split(/>(?:Before|After): /)
    .slice(1)
    .map((graph) =>
      Object.fromEntries(
        [...graph.matchAll(box)].map(([, name, words, width, fill]) => [
          name,
          { words, width: Number(width), shade: shadeOf(fill) },
        ]),
      ),
    );
}

beforeAll(() => {
  const steady = { "main;render": 500, [`main;${MARKUP}`]: 100 };
  writeText("before.txt", { ...steady, "main;load;parse": 900, "main;legacy": 200, "main;log": 100 });
  writeText("after.txt", { ...steady, "main;load;parse": 300, "main;cache": 150, "main;log": 110 });
  expect(diff("before.txt", "after.txt", "--html", "diff.html", "-o", "diff.svg").status).toBe(0);
});

test("the SVG draws both recordings at one scale, and colours only what changed", () => {
  const [before, after] = boxesIn("diff.svg");
  expect([before.parse.shade, after.parse.shade, after.parse.words]).toEqual([
    "less-3",
    "less-3",
    "900 ms → 300 ms, -67%, faster",
  ]);
  expect([before.legacy.shade, after.legacy, before.cache, after.cache.shade]).toEqual([
    "less-3",
    undefined,
    undefined,
    "more-3",
  ]);
  expect(after.log).toMatchObject({ shade: "same", words: "100 ms → 110 ms, +10%, not shown to have changed" });
  // Without their binaries, these stacks cannot be shown to be whole.
  expect(after.load).toMatchObject({ shade: "url(#less-unsure)", words: expect.stringContaining("incomplete stacks") });
  expect(after.render).toEqual(before.render);
  expect(readFileSync(join(folder, "diff.svg"), "utf8")).not.toContain("<img");
});

test("a caller that only one recording has makes nothing above it look new", () => {
  writeText("short.txt", { "main;render": 500, "main;parse": 900 });
  writeText("long.txt", { "_start;main;render": 500, "_start;main;parse": 300 });
  diff("short.txt", "long.txt", "-o", "moved.svg");
  const [, after] = boxesIn("moved.svg");
  expect([after.render.shade, after.parse.shade]).toEqual(["same", "less-3"]);
  expect(after.parse.words).toMatch(/^300 ms under these callers, only after; .*everywhere 900 ms → 300 ms/);
});

test("a picture never replaces an input, and its name must say what it is", () => {
  for (const [args, message] of [
    [["--html", "after.txt"], "after.txt"],
    [["-o", "out.png"], "must end in .svg"],
  ]) {
    expect(diff("before.txt", "after.txt", ...args)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
  }
  expect([existsSync(join(folder, "out.png")), readFileSync(join(folder, "after.txt"), "utf8").slice(0, 3)]).toEqual([
    false,
    "app",
  ]);
});

test("the page leads with the real changes, and shows code that is gone", async () => {
  const page = await open("diff");
  expect(await textOf(page, ".headline strong")).toBe("36% faster");
  expect(await textOf(page, ".sure")).toBe("95% sure that the change in cpu-clock is -46% to -25%.");
  expect((await rowsOf(page, ".self")).slice(0, 4).map((row) => row.slice(0, 5).join())).toEqual([
    "parseapp,900 ms,300 ms,-67%,faster",
    "legacyapp,200 ms,0,gone,faster",
    "cacheapp,0,150 ms,new,slower",
    "logapp,100 ms,110 ms,+10%,undecided",
  ]);
  expect([(await pixelsOf(page, "less-3")) > 0, (await pixelsOf(page, "more-3")) > 0]).toEqual([true, true]);
  await clickBox(page, 1, "main");
  expect(await textOf(page, ".panel")).toMatch(/legacy 200 ms → 0 ns, gone/);
  await press(page, "legacy");
  expect([await textOf(page, ".switch [aria-pressed=true]"), await textOf(page, ".status b")]).toEqual([
    "Before",
    "11.1% in legacy",
  ]);
  expect(await page.locator("img").count()).toBe(0);
});

test("the page keeps a zoom through a flip, and inverts", async () => {
  const page = await open("diff");
  await clickBox(page, 2, "load", 2);
  await page.keyboard.press("r");
  expect(await textOf(page, ".status b")).toBe("zoomed to 50.0%");
  await press(page, "Inverted");
  await findBox(page, 1, "parse", true);
  expect(await textOf(page, ".tooltip .change")).toBe("900 ms → 300 ms, -67%, faster");
});

test("the page says which side is drawn, draws both at one scale, and lists new and gone code", async () => {
  const page = await open("diff");
  const ends = async () => [await textOf(page, ".status"), await pointAt(page, 0, 0.62), await pointAt(page, 0, 0.67)];
  expect(await ends()).toEqual(["Drawn: After, 1.16 s", "all", undefined]);
  await page.locator(".switch").getByText("Before").click();
  expect(await ends()).toEqual(["Drawn: Before, 1.80 s", "all", "all"]);
  for (const [tab, name] of [
    ["New", "cacheapp"],
    ["Gone", "legacyapp"],
  ]) {
    await press(page, tab);
    expect((await rowsOf(page, ".tables")).map(([first]) => first)).toEqual([name]);
  }
});

test("a row with no time of its own after stays on After, and a search for what is gone points to Before", async () => {
  writeText("own.txt", { "main;load": 300, "main;legacy": 100 });
  writeText("moved.txt", { "main;load;parse": 300 });
  diff("own.txt", "moved.txt", "--html", "moved.html");
  const page = await open("moved", { fragment: "#table=self" });
  await rowOf(page, "load", "app").click();
  expect(await textOf(page, ".status")).toMatch(/100% in load\s+Drawn: After/);
  await page.getByLabel("Search").fill("legacy");
  await press(page, "only in Before: 100 ms");
  expect(await textOf(page, ".status")).toMatch(/25.0% match\s+Drawn: Before/);
});
