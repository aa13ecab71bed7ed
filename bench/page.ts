/** How long the page of a large profile takes to write and to open, and how long each step keeps it busy. */

import { existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import type { Page } from "playwright-core";
import { measure } from "./timing/measure.ts";
import { readOptions } from "./timing/options.ts";
import { distinctRecording, framePointerRecording, type Recording } from "./timing/recordings.ts";
import { grouped, markdownTable, run, STACKPROOF } from "./tools.ts";

const { chromium } = createRequire(import.meta.url)("playwright-core") as typeof import("playwright-core");
const options = readOptions("page", "Times the page of 500,000 samples, and of 100,000 distinct stacks, in Chromium.", [
  "runs",
]);

const click = (selector: string) => (page: Page) => page.locator(selector).first().click();
const STEPS: Record<string, (page: Page) => Promise<unknown>> = {
  "choose a function": click(".tables .lights"),
  invert: click("text=Inverted"),
  reset: click("text=Reset"),
  upright: click("text=Inverted"),
  search: (page) => page.getByLabel("Search").fill("e"),
  "clear the search": click("text=Reset"),
  "drag a range": async (page) => {
    const { x, y, width } = (await page.locator(".track").boundingBox()) ?? { x: 0, y: 0, width: 0 };
    await page.mouse.move(x + 0.1 * width, y + 5);
    await page.mouse.down();
    await page.mouse.move(x + 0.9 * width, y + 5);
    await page.mouse.up();
  },
  flip: click("text=As recorded"),
  "sort by name": click("th >> text=Function"),
  "show more": (page) => page.$eval(".rest", (more: HTMLElement) => more.click()),
  modules: click(".tabs >> text=Modules"),
  shifts: click("text=What repair changed"),
  depths: click("text=Stack depths"),
};

const painted = (page: Page): Promise<number> =>
  page.evaluate(
    () => new Promise<number>((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())))),
  );

async function rowFor(title: string, { path, samples }: Recording): Promise<string[]> {
  const [stored, html] = [`${path}.fixed`, `${path}.html`];
  if (!existsSync(stored)) run([...STACKPROOF, "fix", path, "-o", stored]);
  const stacks = run([...STACKPROOF, "stacks", stored, "--format", "folded"]).split("\n").length - 1;
  const [{ seconds }] = measure([[...STACKPROOF, "view", stored, "--no-open", "-o", html]], options.runs);
  const browser = await chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: ["--host-resolver-rules=MAP * ~NOTFOUND"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
    await page.goto(`file://${html}`);
    await page.waitForSelector(".flame canvas");
    const opened = await painted(page);
    await page.evaluate(() => {
      const stalls: number[] = [];
      Object.assign(window, { stalls });
      new PerformanceObserver((list) => stalls.push(...list.getEntries().map(({ duration }) => duration))).observe({
        type: "longtask",
      });
    });
    const stalls: [string, number][] = [];
    for (const [name, step] of Object.entries(STEPS)) {
      await step(page);
      await painted(page);
      await painted(page);
      stalls.push([
        name,
        await page.evaluate(() => Math.max(0, ...(window as unknown as { stalls: number[] }).stalls.splice(0))),
      ]);
    }
    console.error(stalls.map(([name, ms]) => `${name} ${ms}`).join(", "));
    const [slowest, ms] = stalls.sort((a, b) => b[1] - a[1])[0];
    const figures = [statSync(html).size / 1e6, seconds, opened / 1000].map((figure) => figure.toFixed(1));
    return [title, grouped(samples), grouped(stacks), ...figures, `${(ms / 1000).toFixed(2)} (${slowest})`];
  } finally {
    await browser.close();
  }
}

const cases = {
  "Frame pointers": framePointerRecording(options.folder, 500_000),
  "Distinct stacks": distinctRecording(options.folder, 100_000),
};
const rows = [["Recording", "Samples", "Distinct stacks", "Page MB", "Written in s", "Opens in s", "Longest stall s"]];
for (const [title, recording] of options.prepareOnly ? [] : Object.entries(cases))
  rows.push(await rowFor(title, recording));
console.log(markdownTable(rows));
