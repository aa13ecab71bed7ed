import { join } from "node:path";
import { launch } from "puppeteer-core";
import { expect, onTestFinished, test } from "vitest";
import { samplesOf } from "../export/support.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { pixelsOf, recordThreads, shareOf, writeReport } from "./support.ts";

const folder = scratchFolder();

/** Puppeteer's profile turns off updates and telemetry, and here no name resolves either. */
const OFFLINE = {
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.captive-portal-service.enabled": false,
  "ui.prefersReducedMotion": 1,
};

test.skipIf(perfRefused)("in Firefox, the report selects, lights, zooms, searches and goes back", async () => {
  recordThreads(folder);
  writeReport(folder, "threads.data");
  const samples = samplesOf(folder, "threads.data", "--event", "cpu-clock").filter(({ comm }) => comm === "json");
  const shareIn = (name) => shareOf(samples, ({ frames }) => frames.some(({ symbol }) => symbol === name));
  const browser = await launch({
    browser: "firefox",
    executablePath: "/usr/bin/firefox-esr",
    extraPrefsFirefox: OFFLINE,
    env: { ...process.env, HOME: folder },
    defaultViewport: { width: 1366, height: 650 },
    timeout: 90_000,
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  const expectText = (selector, text) =>
    expect.poll(() => page.$eval(selector, (found) => found.textContent), { timeout: 20_000 }).toContain(text);
  await page.goto(`file://${join(folder, "threads.data.html")}#event=0`);
  await page.waitForSelector(".flame canvas");

  const json = await page.$$eval(
    "[aria-label=thread] option",
    (all) => all.find(({ text }) => text.startsWith("json")).value,
  );
  await page.select("[aria-label=thread]", json);
  await expectText(".scope", "cpu-clock · json");
  expect(await pixelsOf(page, "refuted")).toBeGreaterThan(50);

  await page.click("button[title=mislead]");
  await page.keyboard.press("Enter");
  await page.click(".panel .actions .control");
  await page.keyboard.press("r");
  await expectText(".switch [aria-pressed=true]", "Repaired");
  await expectText(".status", `zoomed to ${shareIn("mislead")}`);

  await page.type(".search", "/^bot+om$/");
  await expectText(".status", `${shareIn("bottom")} match`);
  expect(await pixelsOf(page, "confirmed")).toBeGreaterThan(50);

  await page.evaluate(() => history.go(-2));
  await expectText(".switch [aria-pressed=true]", "As recorded");
  const track = await (await page.$(".track")).boundingBox();
  await page.mouse.move(track.x + 0.2 * track.width, track.y + 5);
  await page.mouse.down();
  await page.mouse.move(track.x + 0.7 * track.width, track.y + 5);
  await page.mouse.up();
  await expectText(".scope", `${await page.$eval(".range", ({ value }) => value)} s · `);
  expect([await page.evaluate(() => document.documentElement.scrollHeight), complaints]).toEqual([650, []]);
});
