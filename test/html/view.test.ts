import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { top } from "../../src/index.ts";
import { amountOf } from "../../src/output/export/amounts.ts";
import { briefName } from "../../src/output/export/brief-names.ts";
import { wholeOf } from "../../src/query/accounting.ts";
import { counted, percent } from "../../src/util/text.ts";
import { CLI, perfRefused, program, run, scratchFolder, stackproof } from "../support/tools.ts";
import {
  cellsOf,
  chooseThread,
  dragTime,
  findBox,
  pointAt,
  press,
  reportOpener,
  rowOf,
  rowsOf,
  textOf,
  topOf,
  writeView,
} from "./support.ts";

const folder = scratchFolder();
const open = await reportOpener(folder);
const topWith = (options) => top(join(folder, "perf.data"), options);
const dataOf = (page) =>
  gunzipSync(Buffer.from(/octet-stream">(.*?)</s.exec(readFileSync(join(folder, page), "utf8"))[1], "base64")).toString(
    "latin1",
  );

describe.skipIf(perfRefused)("view", () => {
  let hasWakers: boolean;
  beforeAll(() => {
    run("gcc", ["-O2", "-g", "-pthread", "-o", "service", program("page-service.c")], { cwd: folder });
    const words = "record --blocked --html -e cpu-clock -e page-faults -- ./service --password=hunter2".split(" ");
    expect(stackproof(folder, words).stdout).toContain("Wrote perf.data.html");
    hasWakers = topOf(folder, "--by", "wait").warnings.every((warning) => !warning.includes("sched_waking"));
    writeView(folder, "perf.data", "--source", "-o", "source.html");
  });

  test("opens on the repaired profile, with all its time", async () => {
    const [page, report] = [await open("perf.data"), topOf(folder)];
    expect([await textOf(page, ".switch [aria-pressed=true]"), await textOf(page, ".headline strong")]).toEqual([
      "Repaired",
      amountOf(wholeOf(report), unitOf(report)),
    ]);
    expect(await textOf(page, ".verdicts")).toMatch(/% user.*% running.*% asleep/s);
    expect(await page.locator(".labels > *").allInnerTexts()).toEqual([
      "All threads",
      ...Array(2).fill(expect.stringMatching(/^(service|writer) \d+$/)),
    ]);
  });

  const unitOf = ({ unit }) => (unit === "ns" ? "nanoseconds" : unit);

  test("every figure is top's, whatever the thread, event, weight and time", async () => {
    const page = await open("perf.data");
    const choices = fc.record({
      thread: fc.constantFrom(undefined, "service", "writer"),
      event: fc.constantFrom("cpu-clock", "page-faults"),
      weight: fc.constantFrom("period", "samples", "blocked", "wall"),
      drag: fc.option(fc.tuple(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 55, max: 99 }))),
      repair: fc.boolean(),
    });
    for (const { thread, event, weight, drag, repair } of fc.sample(choices, { seed: 30, numRuns: 12 })) {
      const isWait = weight === "blocked" || weight === "wall";
      const fragment = `event=${event === "cpu-clock" ? 0 : 1}&weight=${weight}&table=functions${repair ? "" : "&view=recorded"}`;
      await page.goto(`${page.url().split("#")[0]}#${fragment}`);
      await page.reload();
      await page.waitForSelector(".flame canvas");
      if (thread) await chooseThread(page, thread);
      if (drag) await dragTime(page, drag[0] / 100, drag[1] / 100);
      // `page.url()` hears of a change only some time later.
      const time = new URLSearchParams(await page.evaluate(() => location.hash.slice(1))).get("time") ?? undefined;
      expect(time === undefined).toBe(!drag);
      const selection = { time, comms: thread && [thread], repair };
      const report = await topWith({ ...selection, weight, events: isWait ? undefined : [event] });
      const about = JSON.stringify({ thread, event, weight, time, repair });

      expect(await textOf(page, ".scope"), about).toContain(counted(report.samples, "sample"));
      if (report.total === 0) continue;
      expect(await textOf(page, ".headline strong"), about).toBe(amountOf(wholeOf(report), unitOf(report)));
      const isOwn = ([name]) => name.endsWith("service") && !/^(_start|main)/.test(name);
      const expected = report.functions.map((row) => [
        briefName(row.function) + basename(row.module),
        ...cellsOf(report, row),
      ]);
      const rows = (await rowsOf(page, ".functions")).map((cells) => cells.slice(0, 3));
      expect(rows.filter(isOwn).sort(), about).toEqual(expected.filter(isOwn).sort());
      await press(page, "Modules");
      expect((await rowsOf(page, ".modules")).map((cells) => [cells[0], cells[4], cells[5]]).sort(), about).toEqual(
        report.modules.map((row) => [basename(row.module), ...cellsOf(report, row)]).sort(),
      );
      await press(page, "Waits");
      const { waitSites } = await topWith({ ...selection, by: "wait", weight: isWait ? weight : "blocked" });
      expect(
        (await rowsOf(page, ".waits")).map((cells) => cells.slice(1, 3)),
        about,
      ).toEqual(waitSites.map(({ total, count }) => [amountOf(total, "nanoseconds"), String(count)]));
    }
  });

  test("the timeline zooms, takes a typed range, and chooses a thread", async () => {
    const page = await open("perf.data");
    await page.getByLabel("Time range").fill("0.1-0.2");
    await page.keyboard.press("Enter");
    await press(page, "Zoom in");
    await dragTime(page, 0.5, 1);
    expect(await page.getByLabel("Time range").inputValue()).toMatch(/^0\.1(49|50)\d*-0\.200/);
    await press(page, "All time");
    await page.locator(".labels button", { hasText: "writer" }).click();
    const { tid } = topOf(folder, "--by", "thread").threads.find(({ comm }) => comm === "writer");
    expect(await textOf(page, ".scope")).toContain(
      `writer: ${tid} · ${counted(topOf(folder, "--tid", `${tid}`).samples, "sample")}`,
    );
  });

  test("a function shows its callers and callees summed, and the inverted graph starts at it", async () => {
    const page = await open("perf.data");
    const report = topOf(folder, "--callers", "hash");
    await rowOf(page, "hash", "service").click();
    const listed = (direction) =>
      page.$$eval(`.${direction} .relative`, (rows) => rows.map(({ textContent }) => textContent));
    const asListed = ({ function: name, total }) => name + percent(total, wholeOf(report));
    expect(await listed("callers")).toEqual(report.callers.children.map(asListed));
    await page.locator(".callers .twisty").first().click();
    expect((await listed("callers"))[1]).toBe(asListed(report.callers.children[0].children[0]));
    await press(page, "Inverted");
    expect([await pointAt(page, 1, 0.01, true), await pointAt(page, 1, 0.99, true)]).toEqual(["hash", "hash"]);
    await findBox(page, 2, "render", true);
    await page.locator(".callers").getByRole("button", { name: "render" }).click();
    expect((await listed("callees"))[0]).toMatch(/^hash/);
  });

  test("source and instructions are annotate's, and are there only on request", async () => {
    const annotation = JSON.parse(stackproof(folder, ["annotate", "hash", "--asm", "--json"]).stdout);
    const sharesOf = (rows) =>
      rows.filter(({ total }) => total > 0).map(({ total }) => percent(total, annotation.total));
    const page = await open("source");
    const shown = async () => (await rowsOf(page, ".source")).filter((cells) => cells[1]);
    await rowOf(page, "hash", "service").click();
    await press(page, "Show source");
    expect((await shown()).map((cells) => cells[1])).toEqual(sharesOf(annotation.lines));
    expect(await textOf(page, ".hottest")).toContain("the hot line");
    await press(page, "Instructions");
    expect((await shown()).map((cells) => cells[1])).toEqual(sharesOf(annotation.instructions));
    expect([dataOf("source.html").includes("the hot line"), dataOf("perf.data.html").includes("the hot line")]).toEqual(
      [true, false],
    );
  });

  test("one click leads from a wait to its waker", async ({ skip }) => {
    if (!hasWakers) skip("wake-ups need tracefs");
    const page = await open("perf.data", { fragment: "#weight=blocked" });
    await page
      .locator(".waits tr", { has: page.locator(".name", { hasText: /^query/ }) })
      .first()
      .getByRole("button", { name: "commit" })
      .click();
    expect(await textOf(page, ".panel")).toMatch(
      /waits in query were ended here, by writer.*commit\s+service\s+writer/s,
    );
  });

  test("a search for an inlined function lists it", async () => {
    const page = await open("perf.data");
    await page.getByLabel("Search").fill("stir");
    const report = topOf(folder, "--inline");
    const row = report.functions.find((each) => each.function === "stir");
    expect((await rowsOf(page, ".functions")).map((cells) => cells.slice(0, 3))).toEqual([
      ["stirinlined · service", ...cellsOf(report, row)],
    ]);
  });

  test("a page holds no arguments, and nothing that a filter left out; its times stay those of --time", async () => {
    expect(dataOf("perf.data.html")).not.toContain("hunter2");
    writeView(folder, "perf.data", "--comm", "writer", "--time", "0.1-", "-o", "part.html");
    expect(["render", "parse"].map((name) => dataOf("part.html").includes(`"${name}"`))).toEqual([true, false]);
    const page = await open("part", { fragment: "#time=0.2-0.3" });
    expect(await textOf(page, ".scope")).toContain(
      counted(topOf(folder, "--comm", "writer", "--time", "0.2-0.3").samples, "sample"),
    );
  });

  test("starts the user's browser, and replaces no file of the user's", async () => {
    writeFileSync(join(folder, "browser"), '#!/bin/sh\necho "$1" > opening && mv opening opened', { mode: 0o755 });
    const env = { PATH: process.env.PATH, HOME: folder, BROWSER: join(folder, "browser") };
    expect(run(process.execPath, [CLI, "view"], { cwd: folder, env })).toBe(`${join(folder, "perf.data.html")}\n`);
    await expect.poll(() => existsSync(join(folder, "opened")), { timeout: 20_000 }).toBe(true);
    expect(readFileSync(join(folder, "opened"), "utf8")).toBe(`file://${join(folder, "perf.data.html")}\n`);
    writeFileSync(join(folder, "other.data.html"), "mine");
    expect(stackproof(folder, ["view", "other.data"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("no page of ours"),
    });
    expect(stackproof(folder, ["record", "--html", "./service", "true"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--html"),
    });
  });
});
