import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stacks } from "../../src/index.ts";
import { program, run, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();

test("--exe finds C++ functions by the names that another demangler gives them, and never the wrong one", async () => {
  const [exe, text] = [join(folder, "names"), join(folder, "names.txt")];
  run("g++", ["-O0", "-fPIE", "-pie", "-o", exe, program("text-names.cpp")]);
  const functions = [...run("nm", ["-C", exe]).matchAll(/^0*([0-9a-f]+) [tTW] (.*\(.*)$/gm)];
  writeFileSync(text, functions.map(([, , name]) => `@[\n    ${name}+0\n]: 1\n`).join(""));
  const found = [];
  for await (const { frames } of stacks(text, { exes: [exe], inline: false })) found.push(frames[0].address);

  expect(found).toHaveLength(functions.length);
  expect(
    functions.filter(([, address], at) => found[at] && found[at] !== `0x${address}`).map(([line]) => line),
  ).toEqual([]);
  expect(found.filter(Boolean).length / found.length).toBeGreaterThan(0.9);
});
