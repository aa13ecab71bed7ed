import { beforeAll, describe, expect, test } from "vitest";
import { counted } from "../../src/util/text.ts";
import { recordShapes, samplesOf, sum, tally } from "../export/support.ts";
import { perfRefused, record, scratchFolder, stackproof } from "../support/tools.ts";
import {
  clickHere,
  findBox,
  pixelsOf,
  pointAt,
  press,
  reportOpener,
  rowsOf,
  shareOf,
  textOf,
  towerAt,
  writeReport,
} from "./support.ts";

const folder = scratchFolder();
const open = await reportOpener(folder);
const reports = {};
const has = (name) => (sample) => sample.frames.some(({ symbol }) => symbol === name);

/** A status line with no note in it. */
const only = (samples) => new RegExp(`^[\\d.]+ m?s in ${counted(samples, "sample")}$`);

const pointAtTop = (page) => findBox(page, 3, "top");

describe.skipIf(perfRefused)("the report in Chromium", () => {
  beforeAll(() => {
    recordShapes(folder);
    record(folder, "many.data", ["-g"], ["sh", "-c", "./shapes; ./shapes deep"]);
    record(folder, "cut.data", ["-e", "task-clock/max-stack=8/", "-g"], ["./shapes", "deep"]);
    for (const file of ["fp.data", "two.data", "many.data", "deep.data"]) reports[file] = writeReport(folder, file);
  });

  test("leads with the verdicts and the findings, and copies a cure", async () => {
    const { findings } = reports["fp.data"];
    const shareThat = (is, ...flags) =>
      shareOf(samplesOf(folder, "fp.data", ...flags), ({ verdict }) => verdict === is);
    const page = await open("fp.data", { permissions: ["clipboard-read", "clipboard-write"] });
    expect(await textOf(page, ".headline")).toMatch(`${shareThat("broken")}\nof stacks are broken`);
    expect(await textOf(page, ".view:last-child")).toContain(`${shareThat("whole", "--repair")} whole`);
    const causes = await page.locator(".finding .tag").allInnerTexts();
    expect(causes.toSorted()).toEqual(findings.map(({ cause }) => cause).sort());
    expect(causes[0]).toBe(findings[0].cause);
    for (const { cause, cures } of findings) {
      const finding = page.locator(".finding", { has: page.locator(".tag", { hasText: cause }) });
      await finding.locator(".head").click();
      expect(await finding.locator(".body").innerText()).toContain(cures[0].text);
      const commands = cures.flatMap(({ command }) => command ?? []);
      expect(await finding.locator(".copy").count()).toBe(commands.length);
      if (commands.length === 0) continue;
      await finding.locator(".copy").first().click();
      await finding.getByText("Copied").waitFor();
      const copied = await page.evaluate(() => navigator.clipboard.readText());
      expect(copied).toBe(commands[0].replace(/ -- .*/, " -- YOUR_COMMAND"));
    }
  });

  test("flips between recorded and repaired stacks, coloured by evidence", async () => {
    const page = await open("fp.data");
    expect(await textOf(page, ".explorer > .legend")).toMatch(/Confirmed\s+Added by repair\s+Unchecked\s+Refuted/);
    expect((await towerAt(page, await pointAtTop(page))).slice(2, 5)).toEqual(["main", "top", "leaf"]);
    const [addedBefore, gapsBefore] = [await pixelsOf(page, "added"), await pixelsOf(page, "gap")];
    await press(page, "Repaired");
    expect((await towerAt(page, await pointAtTop(page))).slice(2, 7)).toEqual([
      "main",
      "top",
      "mid",
      "wrapper",
      "leaf",
    ]);
    expect([addedBefore, (await pixelsOf(page, "added")) > 1000]).toEqual([0, true]);
    expect(await pixelsOf(page, "gap")).toBeLessThan(gapsBefore);
    expect((await towerAt(page, await findBox(page, 2, "derail"))).slice(0, 3)).toEqual([
      "all",
      "[broken: no-frame-pointer]",
      "derail",
    ]);
    await press(page, "As recorded");
    expect(await pixelsOf(page, "added")).toBe(0);
  });

  test("a finding highlights its stacks and dims the rest", async () => {
    const samples = samplesOf(folder, "fp.data");
    const page = await open("fp.data", { fragment: "#view=repaired" });
    const all = await pixelsOf(page, "added");
    for (const [cause, least, most] of [
      ["skipped-caller", 0.9 * all, 1.1 * all],
      ["no-frame-pointer", 0, 0.1 * all],
    ]) {
      await page.locator(".head", { hasText: cause }).click();
      const share = shareOf(samples, ({ causes }) => causes.includes(cause));
      expect(await textOf(page, ".status")).toContain(`${share} had ${cause}`);
      expect(await pixelsOf(page, "added")).toSatisfy((count) => count >= least && count <= most);
    }
    await page.locator(".head", { hasText: "no-frame-pointer" }).click();
    expect(await pixelsOf(page, "added")).toBe(all);
  });

  test("a frame shows the evidence that explain gives", async () => {
    const page = await open("fp.data");
    await pointAtTop(page);
    await clickHere(page);
    const explained = stackproof(folder, ["explain", "fp.data", "--cause", "skipped-caller"]).stdout;
    const [, call, rule] = /#1 +top .*\n.*\n +call +(.*)\n +rule +(.*)\n/.exec(explained);
    const panel = await textOf(page, ".panel");
    for (const fact of [call, rule, "export-shapes.c:24", "shapes +0x", "but not the caller"])
      expect(panel).toContain(fact);
    expect(panel).toContain(counted(samplesOf(folder, "fp.data").filter(has("top")).length, "sample"));
  });

  test("zooms, goes back and resets", async () => {
    const page = await open("fp.data", { reducedMotion: "no-preference" });
    const edges = async () => [await pointAt(page, 3, 0.02), await pointAt(page, 3, 0.98)];
    await pointAtTop(page);
    await clickHere(page, 2);
    await expect.poll(edges, { timeout: 20_000 }).toEqual(["top", "top"]);
    await page.goBack();
    await expect.poll(edges, { timeout: 20_000 }).not.toEqual(["top", "top"]);
    await pointAtTop(page);
    await clickHere(page);
    await press(page, "Zoom");
    await press(page, "Repaired");
    expect(await textOf(page, ".status")).toContain("zoomed to");
    expect(await edges()).toEqual(["top", "top"]);
    await press(page, "Reset");
    expect(await textOf(page, ".status")).toMatch(only(reports["fp.data"].samples));
  });

  test("search counts each matching stack once", async () => {
    const samples = samplesOf(folder, "deep.data", "--repair");
    const page = await open("deep.data", { fragment: "#view=repaired" });
    const all = await pixelsOf(page, "confirmed");
    for (const [search, result] of [
      ["DESCEND", `${shareOf(samples, has("descend"))} match`],
      ["/^(main)$/", `${shareOf(samples, has("main"))} match`],
      ["/^MAIN$/i", `${shareOf(samples, has("main"))} match`],
      ["/(/", "not a valid regular expression"],
      ["absent(", "0% match"],
    ]) {
      await page.getByLabel("Search").fill(search);
      await expect.poll(() => textOf(page, ".status b"), { timeout: 20_000 }).toBe(result);
    }
    expect([all > 0, await pixelsOf(page, "confirmed")]).toEqual([true, 0]);
  });

  test("inverts", async () => {
    const page = await open("fp.data", { fragment: "#view=repaired" });
    await press(page, "Inverted");
    const towers = [];
    for (const leaf of ["derail", "leaf"]) towers.push(await towerAt(page, await findBox(page, 1, leaf, true), true));
    expect(towers[0]).toEqual(["all", "derail", "[broken: no-frame-pointer]"]);
    expect(towers[1].slice(0, 6)).toEqual(["all", "leaf", "wrapper", "mid", "top", "main"]);
  });

  test("shows one event at a time", async () => {
    const page = await open("two.data");
    for (const [index, { samples }] of reports["two.data"].events.entries()) {
      await page.getByLabel("event").selectOption(String(index));
      expect(await textOf(page, ".status")).toMatch(only(samples));
    }
  });

  test("shows one thread, or all that share a name", async () => {
    const all = samplesOf(folder, "many.data");
    const samples = all.filter(({ comm }) => comm === "shapes");
    const page = await open("many.data");
    const threads = tally(samples.map(({ tid }) => [tid, 1]));
    expect(threads.size).toBe(2);
    for (const [tid, count] of threads) {
      await page
        .getByLabel("thread")
        .selectOption({ label: `shapes: ${tid} (${shareOf(all, (sample) => sample.tid === tid)})` });
      expect(await textOf(page, ".status")).toMatch(only(count));
    }
    const together = `all-${await page.getByLabel("thread").inputValue()}`;
    await page.evaluate((value) => {
      location.hash = `thread=${value}`;
    }, together);
    await expect.poll(() => textOf(page, ".status")).toMatch(only(samples.length));
  });

  test("works from the keyboard", async () => {
    const page = await open("fp.data");
    const after = async (keys, selector) => {
      for (const key of keys) await page.keyboard.press(key);
      return textOf(page, selector);
    };
    expect(await after(["r"], ".switch [aria-pressed=true]")).toBe("Repaired");
    await page.locator(".flame").focus();
    await page.keyboard.press("ArrowUp");
    // Causes sort before functions, and a stray sample may add another.
    await after(Array(9).fill("ArrowLeft"), ".panel h3");
    expect(await textOf(page, ".panel h3")).toMatch(/^\[(broken|unknown): /);
    for (let left = 9; left > 0 && !/libc/.test(await after(["ArrowRight"], ".panel h3")); ) left--;
    expect(await after(["ArrowUp", "ArrowUp"], ".panel h3")).toBe("top");
    expect(await after(["ArrowDown"], ".panel h3")).toBe("main");
    expect(await after(["Enter"], ".status")).toContain("zoomed to");
    expect(await after(["Backspace", "Backspace"], ".status")).not.toContain("zoomed to");
    expect(await after(["Enter", "Escape"], ".panel h3")).toBe("Which frames are true");
    expect(await after(["i"], ".control[aria-pressed=true]")).toBe("Inverted");
    expect(await after(["t"], ".theme")).toBe("Light theme");
    await after(["/", "t", "r"], ".status");
    expect(await page.getByLabel("Search").inputValue()).toBe("tr");
  });

  test("follows the system's theme until one is chosen", async () => {
    const page = await open("fp.data", { colorScheme: "dark", fragment: "#view=repaired" });
    const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 99);
    expect([await isDark(), (await pixelsOf(page, "added")) > 0]).toEqual([true, true]);
    await press(page, "Light theme");
    expect([await isDark(), (await pixelsOf(page, "heading")) > 0]).toEqual([false, true]);
  });

  test("keeps the view in the fragment, and ignores nonsense there", async () => {
    const page = await open("fp.data");
    await page.locator(".head", { hasText: "skipped-caller" }).click();
    for (const name of ["Repaired", "Inverted", "Dark theme"]) await press(page, name);
    await page.getByLabel("Search").fill("mi d&");
    await pointAt(page, 2, 0.85, true);
    await clickHere(page, 2);
    await expect.poll(() => page.url()).toContain("zoom=");
    const seen = (from) => Promise.all([".status", ".panel", ".theme"].map((part) => textOf(from, part)));
    expect(await seen(await open("fp.data", { fragment: await page.evaluate(() => location.hash) }))).toEqual(
      await seen(page),
    );
    const odd = await open("fp.data", {
      fragment:
        "#event=9&thread=x&zoom=a.99999&frame=..&finding=%zz&view=7&function=99999&sort=-&table=x&weight=constructor",
    });
    expect(await textOf(odd, ".status")).toMatch(only(reports["fp.data"].samples));
  });

  test("tables list what repair changes and each module", async () => {
    const { repair } = reports["fp.data"];
    const page = await open("fp.data", { fragment: "#weight=samples" });
    const share = shareOf(samplesOf(folder, "fp.data", "--repair"), has("mid"), () => 1);
    await press(page, "What repair changed");
    const [name, recorded, repaired] = (await rowsOf(page, ".shifts"))[0];
    expect([name, recorded, repaired]).toEqual(["midshapes", "0%", share]);
    expect(Math.abs(Number.parseFloat(repaired) - repair.shifts[0].repaired)).toBeLessThan(0.06);
    await press(page, "mid");
    expect(await textOf(page, ".status b")).toBe(`${share} in mid`);
    await press(page, "Modules");
    const own = (await rowsOf(page, ".modules")).find(([name]) => name === "shapes");
    expect(own.slice(1, 4)).toEqual([expect.stringMatching(/^\d+%$/), "yes", "debug information"]);
  });

  test("the histogram holds every sample, and marks the limit", async () => {
    writeReport(folder, "cut.data", "--event", "task-clock");
    const page = await open("cut.data", { fragment: "#table=depths&weight=samples" });
    const titles = await page.$$eval(".bin", (bins) => bins.map(({ title }) => title));
    const bins = titles.map((title) => title.replace(",", "").match(/\d+/g).map(Number)).filter(([, count]) => count);
    const expected = tally(
      samplesOf(folder, "cut.data", "--event", "task-clock", "--no-inline").map(({ frames }) => [frames.length, 1]),
    );
    expect(new Map(bins)).toEqual(expected);
    expect(sum([...expected.values()])).toBeGreaterThan(10);
    expect(await textOf(page, ".limit b")).toBe("limit 8");
  });

  test("fits a narrow window", async () => {
    const page = await open("two.data", { width: 800 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(800);
  });
});
