import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, expect } from "vitest";
import { shareWordsFor } from "../../src/output/export/shares.ts";
import { percent } from "../../src/util/text.ts";
import { launchChromium, sum } from "../export/support.ts";
import { program, record, run, stackproof } from "../support/tools.ts";

const ROW_HEIGHT = 17;

/** As a page weighs them unless told to count. A timer that was late gives its sample a longer period. */
export function shareOf(samples, counts, weightOf = ({ period }) => period) {
  return percent(sum(samples.filter(counts).map(weightOf)), sum(samples.map(weightOf)));
}

/** Writes the report of `input` beside it, and gives what `--json` says of it. */
export function writeReport(folder, input, ...args) {
  const { status, stdout, stderr } = stackproof(folder, ["check", input, "--json", "--html", `${input}.html`, ...args]);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** Writes the page that `view` would open, beside the input. */
export function writeView(folder, input, ...args) {
  const { status, stderr } = stackproof(folder, ["view", input, ...args]);
  expect(status, stderr).toBe(0);
}

export const topOf = (folder, ...args) => JSON.parse(stackproof(folder, ["top", ...args, "--json"]).stdout);

/** A row of `top --json` as the page's table has it. */
export function cellsOf(report, row) {
  const words = shareWordsFor(report);
  return [words(row.self, row.selfInterval), words(row.total, row.totalInterval, row.totalRange)];
}

/** Between two fractions of the timeline's width. */
export async function dragTime(page, from, to) {
  const { x, y, width } = await page.locator(".track").boundingBox();
  await page.mouse.move(x + from * width, y + 5);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 5);
  await page.mouse.up();
}

/** `perf script` text with a sample each millisecond. Stacks are spelled from the root. */
export function writeStacks(folder, name, counts) {
  const frames = (stack) =>
    stack
      .split(";")
      .reverse()
      .map((symbol) => `\t1001 ${symbol}+0x1 (/nowhere/app)\n`)
      .join("");
  const stacks = Object.entries(counts).flatMap(([stack, count]) => Array(count).fill(frames(stack)));
  writeFileSync(
    join(folder, name),
    stacks.map((stack, at) => `app 1 ${(1 + at / 1000).toFixed(6)}: 1000000 cpu-clock: \n${stack}\n`).join(""),
  );
}

/** Makes `threads.data`: two events, threads called `work` and `json`, and a function `work` in each of two modules. */
export function recordThreads(folder) {
  const flags = ["-O2", "-g", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", "-mno-red-zone"];
  const library = join(folder, "libtwin.so");
  run("gcc", [...flags, "-shared", "-fPIC", "-o", library, program("page-twin.c")]);
  run("g++", [...flags, "-pthread", "-o", join(folder, "threads"), program("page-threads.cpp"), library]);
  record(folder, "threads.data", ["-g", "--user-callchains", "-e", "page-faults"], ["./threads"]);
}

/** Gives a function that opens a report. A console message, an error, a dialog or a request fails the test. */
export async function reportOpener(folder) {
  const browser = await launchChromium();
  const complaints = [];
  afterAll(() => browser.close());
  afterEach(async () => {
    for (const context of browser.contexts()) await context.close();
    expect(complaints.splice(0)).toEqual([]);
  });
  return async (input, { fragment = "", width = 1440, height = 1000, ...settings } = {}) => {
    const url = `file://${join(folder, input)}.html`;
    const page = await browser.newPage({ viewport: { width, height }, reducedMotion: "reduce", ...settings });
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(error.stack));
    page.on("dialog", (dialog) => complaints.push(dialog.message()));
    page.on("request", (request) => request.url().split("#")[0] === url || complaints.push(request.url()));
    await page.goto(url + fragment);
    await page.waitForSelector(".flame canvas");
    return page;
  };
}

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

export const textOf = (page, selector) => page.locator(selector).first().innerText();

/** Waits for an element's text to hold something. */
export const expectText = (page, selector, text) =>
  expect.poll(() => textOf(page, selector), { timeout: 20_000 }).toContain(text);

export async function chooseThread(page, name) {
  const options = await page.getByLabel("thread").locator("option").allTextContents();
  await page.getByLabel("thread").selectOption({ index: options.findIndex((label) => label.startsWith(`${name}:`)) });
}

/** The row of a function in the open table. */
export const rowOf = (page, name, module) =>
  page.locator(".tables tr", { has: page.getByRole("button", { name, exact: true }) }).filter({ hasText: module });

/** Looks along a row for a box, leaves the pointer on it, and says how far across that is. */
export async function findBox(page, row, name, inverted = false) {
  for (const step of [0.1, 0.02]) {
    for (let across = step / 2; across < 1; across += step) {
      if ((await pointAt(page, row, across, inverted)) === name) return across;
    }
  }
  throw new Error(`no box in row ${row} is called ${name}`);
}

export async function clickBox(page, row, name, clicks = 1) {
  await findBox(page, row, name);
  await clickHere(page, clicks);
}

export const rowsOf = (page, selector) =>
  page.$$eval(`${selector} tbody tr`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

const painted = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));

/** Moves the pointer to a row, counted from the root, at a fraction of the width. Gives the name in the tooltip. */
export async function pointAt(page, row, across, inverted = false) {
  await painted(page);
  const { x, y, width, height } = await page.locator(".flame canvas").boundingBox();
  const fromRoot = (row + 0.5) * ROW_HEIGHT;
  await page.mouse.move(x + across * width, inverted ? y + fromRoot : y + height - fromRoot);
  return (await page.isVisible(".tooltip")) ? textOf(page, ".tooltip h3") : undefined;
}

/** The names from the root outwards, at a fraction of the width. */
export async function towerAt(page, across, inverted = false) {
  const names = [];
  for (;;) {
    const name = await pointAt(page, names.length, across, inverted);
    if (name === undefined) return names;
    names.push(name);
  }
}

export async function clickHere(page, clicks = 1) {
  for (let clickCount = 1; clickCount <= clicks; clickCount++) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
  }
}

/** How many of the canvas's pixels have one of the style sheet's colours, undimmed. */
export async function pixelsOf(page, colour) {
  await painted(page);
  return page.$eval(
    ".flame canvas",
    (canvas, name) => {
      const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
      const wanted = [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
      // Reading the page's own canvas twice makes Chromium print advice.
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      let count = 0;
      for (let at = 0; at < data.length; at += 4)
        if (data[at + 3] > 200 && wanted.every((value, channel) => Math.abs(data[at + channel] - value) < 4)) count++;
      return count;
    },
    colour,
  );
}
