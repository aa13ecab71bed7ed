import { readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { perfRefused, program, ROOT, record, run, scratchFolder, stackproof } from "../support/tools.ts";

const library = createRequire(import.meta.url)(ROOT);
const { check, stacks, InputError } = library;
const folder = scratchFolder();
const buildIdDir = join(folder, "cache");
const openFiles = () => readdirSync("/proc/self/fd").length;

async function collect(samples) {
  const all = [];
  for await (const sample of samples) all.push(sample);
  return all;
}

test("exports no more than is promised", () => {
  expect(Object.keys(library).sort()).toEqual(["InputError", "check", "diff", "stacks", "top"]);
});

test("rejects unreadable input with an InputError", async () => {
  writeFileSync(join(folder, "empty"), "");
  for (const file of [join(folder, "absent"), join(folder, "empty"), join(folder, "empty/below")]) {
    await expect(check(file)).rejects.toBeInstanceOf(InputError);
    await expect(collect(stacks(file))).rejects.toBeInstanceOf(InputError);
  }
});

describe.skipIf(perfRefused)("on a recording", () => {
  let file = "";
  const command = (...args) => stackproof(folder, [...args, "--buildid-dir", buildIdDir, file]).stdout;

  beforeAll(() => {
    const flags = ["-O2", "-g", "-fno-omit-frame-pointer"];
    run("gcc", [...flags, program("hostile-target.c"), "-o", join(folder, "target")]);
    file = record(folder, "fp.data", ["-g"], ["./target"]);
  });

  test("check gives what --json prints, advice included", async () => {
    const report = await check(file, { buildIdDir, events: ["cpu-clock"] });
    expect(report.findings.map(({ cause }) => cause)).toContain("skipped-caller");
    expect(report).toEqual(JSON.parse(command("check", "--json", "--event", "cpu-clock")));
  });

  test.each([
    [{}, []],
    [{ repair: true, inline: false }, ["--repair", "--no-inline"]],
    [{ tailCalls: true }, ["--tail-calls"]],
  ])("stacks with %j gives what jsonl prints", async (options, flags) => {
    const lines = command("stacks", ...flags)
      .trim()
      .split("\n");
    expect(await collect(stacks(file, { buildIdDir, ...options }))).toEqual(lines.map((line) => JSON.parse(line)));
  });

  test("passes on warnings", async () => {
    const warnings = [];
    const report = await check(file, { pids: [1], onWarning: (message) => warnings.push(message) });
    expect(report.samples).toBe(0);
    expect(warnings).toEqual([expect.stringContaining("the filters match none")]);
  });

  test("releases its files however it ends", async () => {
    const before = openFiles();
    await check(file);
    await expect(check(file, { events: ["absent"] })).rejects.toThrow("no event called absent");
    for await (const _ of stacks(file, { repair: true })) {
      expect(openFiles()).toBe(before);
      break;
    }
    expect(openFiles()).toBe(before);
  });
});
