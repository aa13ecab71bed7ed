/** Every figure on the page is held to sums over `stacks --format jsonl`, for the selected samples. */
import { basename } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { briefName } from "../../src/output/export/brief-names.ts";
import { counted, percent } from "../../src/util/text.ts";
import { samplesOf } from "../export/support.ts";
import { perfRefused, scratchFolder, stackproof } from "../support/tools.ts";
import {
  cellsOf,
  chooseThread,
  clickBox,
  expectText,
  pixelsOf,
  pointAt,
  press,
  recordThreads,
  reportOpener,
  rowOf,
  rowsOf,
  shareOf,
  textOf,
  topOf,
  writeReport,
} from "./support.ts";

const folder = scratchFolder();
const openFile = await reportOpener(folder);
const open = (fragment = "", settings = {}) =>
  openFile("threads.data", { fragment: `#event=0&${fragment}`, ...settings });
const LAPTOP = { width: 1366, height: 650 };
const all = {};

const select = ({ event = "cpu-clock", thread, view = "recorded" } = {}) =>
  all[view].filter((sample) => sample.event === event && (thread ?? sample.comm) === sample.comm);
const isIn = (name, module) => (frame) => frame.symbol === name && basename(frame.module) === module;
const has =
  (name, module = "threads") =>
  ({ frames }) =>
    frames.some((frame) => frame.evidence !== "refuted" && isIn(name, module)(frame));
const had =
  (cause) =>
  ({ causes }) =>
    causes.includes(cause);
const finding = (page, cause) => page.locator(".finding", { has: page.locator(".tag", { hasText: cause }) });

async function expectLitInView(page) {
  const { y, height } = await page.locator(".flame canvas").boundingBox();
  expect([y >= 0, y + height <= page.viewportSize().height]).toEqual([true, true]);
  expect(await pixelsOf(page, "confirmed")).toBeGreaterThan(50);
}

describe.skipIf(perfRefused)("one selection drives the report", () => {
  beforeAll(() => {
    recordThreads(folder);
    writeReport(folder, "threads.data");
    all.recorded = samplesOf(folder, "threads.data", "--no-inline");
    all.repaired = samplesOf(folder, "threads.data", "--no-inline", "--repair");
  });

  test("a row lights its own function, not a thread or another module's function of that name", async () => {
    const page = await open("view=repaired");
    const samples = select({ view: "repaired" });
    const [own, twin] = [shareOf(samples, has("work")), shareOf(samples, has("work", "libtwin.so"))];
    expect(own).not.toBe(twin);
    await rowOf(page, "work", "libtwin.so").click();
    expect(await textOf(page, ".status b")).toBe(`${twin} in work`);
    await press(page, "What repair changed");
    await rowOf(page, "work", "threads").click();
    expect(await textOf(page, ".status b")).toBe(`${own} in work`);
    expect(await rowOf(page, "work", "threads").locator("td").nth(2).innerText()).toBe(own);
    expect([await pixelsOf(page, "confirmed"), (await pixelsOf(page, "added")) > 50]).toEqual([0, true]);
  });

  test.each([
    { view: "recorded" },
    { view: "repaired" },
    { view: "repaired", thread: "json" },
    { view: "repaired", event: "page-faults" },
  ])("the table has the rows of top for %o", async ({ view, thread, event = "cpu-clock" }) => {
    const page = await open(`view=${view}`);
    await page.getByLabel("event").selectOption(event === "cpu-clock" ? "0" : "1");
    if (thread) await chooseThread(page, thread);
    const flags = [view === "recorded" && "--no-repair", ...(thread ? ["--comm", thread] : [])].filter(Boolean);
    const report = topOf(folder, "threads.data", "--event", event, ...flags);
    const expected = report.functions.map((row) => [
      briefName(row.function) + basename(row.module),
      ...cellsOf(report, row),
    ]);
    const isOwn = ([name]) => /(threads|libtwin\.so)$/.test(name);
    const rows = (await rowsOf(page, ".functions")).map((cells) => cells.slice(0, 3));
    expect(rows.filter(isOwn).sort()).toEqual(expected.filter(isOwn).sort());
    expect(rows.filter(isOwn).length).toBeGreaterThan(1);
  });

  test("the table sorts, doubts a refuted function, and marks the chosen frame's", async () => {
    const page = await open();
    const column = async (at) =>
      page.$$eval(`.functions td:nth-child(${at + 1}) > span`, (cells) =>
        cells.map(({ title }) => Number.parseFloat(title) * ({ s: 1e3, ms: 1 }[/ (\S+);/.exec(title)[1]] ?? 0)),
      );
    for (const [heading, at, sign] of [
      [undefined, 1, -1],
      ["Total", 2, -1],
      ["Total", 2, 1],
    ]) {
      if (heading) await page.locator("th", { hasText: heading }).getByRole("button").click();
      const shares = await column(at);
      expect(shares).toEqual(shares.toSorted((a, b) => sign * (a - b)));
    }
    expect(await rowOf(page, "decoy", "threads").locator("td").nth(2).innerText()).toMatch(/^0–/);
    await clickBox(page, 3, "mislead");
    expect(await textOf(page, ".tables .here")).toBe("mislead");
  });

  test("a finding lights the share that it states, in each event", async () => {
    const page = await open();
    for (const [index, event] of ["cpu-clock", "page-faults"].entries()) {
      await page.getByLabel("event").selectOption(String(index));
      if (index === 0) await finding(page, "skipped-caller").locator(".head").click();
      const share = shareOf(select({ event }), had("skipped-caller"));
      expect(await finding(page, "skipped-caller").locator(".share").innerText()).toBe(share);
      expect(await textOf(page, ".status b")).toBe(`${share} had skipped-caller`);
    }
  });

  test("each event has its own cures", async () => {
    const page = await open();
    for (const [index, event] of ["cpu-clock", "page-faults"].entries()) {
      const { findings } = JSON.parse(stackproof(folder, ["check", "threads.data", "--json", "--event", event]).stdout);
      const { cures } = findings.find(({ cause }) => cause === "skipped-caller");
      await page.goto(page.url().replace(/#.*/, `#event=${index}&weight=samples&finding=skipped-caller`));
      await expectText(page, ".scope", event);
      expect(await finding(page, "skipped-caller").locator(".cure").allInnerTexts()).toEqual(
        cures.map(({ text }) => text),
      );
    }
  });

  test("a finding that the selected samples lack says so, and leads to those that have it", async () => {
    const page = await open("finding=no-frame-pointer");
    await chooseThread(page, "json");
    await page.getByLabel("event").selectOption("1");
    expect(select({ event: "page-faults", thread: "json" }).filter(had("no-frame-pointer"))).toEqual([]);
    expect(await textOf(page, ".status b")).toBe("none of these had no-frame-pointer");
    await page.locator(".elsewhere").getByText("no-frame-pointer").click();
    expect(await textOf(page, ".status b")).toMatch(/^[<\d.]+% had no-frame-pointer$/);
  });

  test("a thread has its own verdicts, findings, modules and depths, under its name", async () => {
    const page = await open("weight=samples");
    const countedShareOf = (samples, counts) => shareOf(samples, counts, () => 1);
    // Which of the thread's two loops takes longer depends on the processor.
    const inLoop = (name) => select({ thread: "work" }).filter(({ frames }) => frames[0].symbol === name).length;
    for (const [thread, cause, culprit] of [
      ["json", "no-frame-pointer", "mislead"],
      ["work", "skipped-caller", inLoop("leaf") > inLoop("work") ? "leaf" : "work"],
    ]) {
      await chooseThread(page, thread);
      const samples = select({ thread });
      const isWhole = ({ verdict }) => verdict === "whole";
      expect(await textOf(page, ".scope")).toBe(
        `cpu-clock · ${thread}: ${samples[0].tid} · ${counted(samples.length, "sample")}`,
      );
      expect(await textOf(page, ".headline strong")).toBe(
        countedShareOf(samples, ({ verdict }) => verdict === "broken"),
      );
      expect(await textOf(page, ".view:last-child")).toContain(
        `${countedShareOf(select({ thread, view: "repaired" }), isWhole)} whole`,
      );
      expect(await finding(page, cause).locator(".share").innerText()).toBe(countedShareOf(samples, had(cause)));
      expect(await finding(page, cause).locator(".culprits code").first().innerText()).toBe(culprit);
      const causes = new Set(samples.flatMap((sample) => sample.causes));
      expect(new Set(await page.locator(".finding .share + .tag").allInnerTexts())).toEqual(causes);
      await press(page, "Modules");
      const inTwin = countedShareOf(samples, ({ frames }) =>
        frames.some(({ module }) => module?.endsWith("libtwin.so")),
      );
      const report = topOf(
        folder,
        "threads.data",
        "--event",
        "cpu-clock",
        "--comm",
        thread,
        "--no-repair",
        "--weight",
        "samples",
      );
      const twin = report.modules.find(({ module }) => module.endsWith("libtwin.so"));
      expect([
        percent(twin?.total ?? 0, report.total),
        (await rowsOf(page, ".modules")).find(([name]) => name === "libtwin.so")?.slice(4, 6),
      ]).toEqual([inTwin, twin && cellsOf(report, twin)]);
      await press(page, "Stack depths");
      expect(await textOf(page, ".depths")).toContain(
        `has ${Math.max(...samples.map(({ frames }) => frames.length))} frames`,
      );
    }
  });

  test("Back undoes each choice, and a typed search at once", async () => {
    const page = await open();
    const seen = async () => [await page.locator("body").innerText(), await page.getByLabel("Search").inputValue()];
    const steps = [
      () => press(page, "Repaired"),
      () => chooseThread(page, "json"),
      () => finding(page, "no-frame-pointer").locator(".head").click(),
      () => page.getByLabel("Search").pressSequentially("steady"),
      () => page.getByLabel("event").selectOption("1"),
      () => page.getByLabel("weight").selectOption("samples"),
    ];
    const views = [];
    for (const step of steps) {
      views.push(await seen());
      await step();
    }
    for (const view of views.reverse()) {
      await page.goBack();
      await expect.poll(seen, { timeout: 20_000 }).toEqual(view);
    }
  });

  test("a zoom above a refuted frame keeps its function and its samples through a flip", async () => {
    const page = await open();
    await clickBox(page, 3, "mislead");
    await page.keyboard.press("ArrowUp");
    await page.keyboard.press("Enter");
    const share = shareOf(select(), (sample) => has("mislead")(sample) && has("steady")(sample));
    for (const view of ["Repaired", "As recorded"]) {
      await press(page, view);
      expect([await textOf(page, ".status b"), await textOf(page, ".panel h3")]).toEqual([
        `zoomed to ${share}`,
        "steady",
      ]);
    }
    await press(page, "Reset");
    await clickBox(page, 2, "decoy", 2);
    await press(page, "Repaired");
    expect(await textOf(page, ".status b")).toBe("not zoomed: decoy is not there in this view");
  });

  test("a search finds code by the name that the page prints, and no thread", async () => {
    const page = await open();
    const share = shareOf(select(), ({ frames }) => frames.some(({ symbol }) => symbol?.includes("json_lookup")));
    await page.getByLabel("Search").fill("json");
    await page.keyboard.press("Enter");
    const printed = await textOf(page, ".panel h3");
    expect([printed, await textOf(page, ".status b")]).toEqual(["store::Table::json_lookup const", `${share} match`]);
    await page.getByLabel("Search").fill(printed);
    expect(await textOf(page, ".status b")).toBe(`${share} match`);
    expect((await rowsOf(page, ".functions")).map(([name]) => name)).toEqual([`${printed}threads`]);
  });

  test("in a low window, a search, a finding and a link each bring their result into view", async () => {
    const page = await open("", LAPTOP);
    await clickBox(page, 1, "work", 2);
    await page.getByLabel("Search").fill("bottom");
    await expectLitInView(page);
    await page.keyboard.press("Enter");
    const linked = await open(new URL(page.url()).hash.slice(1).replace("search=bottom", ""), LAPTOP);
    expect(await textOf(linked, ".panel h3")).toBe("bottom");
    expect(await pixelsOf(linked, "text")).toBeGreaterThan(100);
    await finding(page, "no-frame-pointer").locator(".head").click();
    await expectLitInView(page);
    await page.keyboard.press("Enter");
    expect(await textOf(page, ".panel h3")).toBe("mislead");
    await press(page, "Repaired");
    await finding(page, "skipped-caller").locator(".head").click();
    await page.keyboard.press("Enter");
    expect(await textOf(page, ".panel .legend")).toContain("added by repair");
    expect(await page.evaluate(() => document.documentElement.scrollHeight)).toBe(LAPTOP.height);
  });

  test("Enter steps through the matches, widest first", async () => {
    const page = await open("", LAPTOP);
    await page.getByLabel("Search").fill("steady");
    const shares = [];
    for (let step = 1; step <= 4; step++) {
      await page.keyboard.press("Enter");
      await expectText(page, ".position", `${step} of `);
      await expectLitInView(page);
      shares.push(Number.parseFloat(await textOf(page, ".panel .size b")));
    }
    expect(shares).toEqual(shares.toSorted((a, b) => b - a));
    await page.keyboard.press("Shift+Enter");
    await expectText(page, ".position", "3 of ");
  });

  test("a flip leaves no tooltip behind", async () => {
    const page = await open();
    expect(await pointAt(page, 0, 0.5)).toBe("all");
    await page.keyboard.press("r");
    expect(await page.isVisible(".tooltip")).toBe(false);
  });
});
