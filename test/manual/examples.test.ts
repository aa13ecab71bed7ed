/** Runs the commands that the manual shows, and holds their output to the shape of what it shows. */
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, statfsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shellCommand } from "../../src/util/text.ts";
import { bareEnvironment, CLI, perfRefused, ROOT, scratchFolder } from "../support/tools.ts";

const scratch = scratchFolder();
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocksIn = (text, kind) =>
  Array.from(text.matchAll(new RegExp(`^\`\`\`${kind}\\n(.*?)^\`\`\``, "gms")), ([, body]) => body);

function examplesIn(text) {
  return blocksIn(text, "console")
    .flatMap((block) => block.split(/^\$ /m).slice(1))
    .map((example) => example.trimEnd().split("\n"))
    .map(([command, ...shown]) => ({ command, shown: shown.filter((line) => line !== "...") }));
}

/** A line without what differs from run to run: figures with their units and margins, bars and padding. */
const shapeOf = (line) =>
  line
    .replace(/[<>+-]?\d[\d.,]*(–[\d.]+)?(%| [mµn]?s\b)?( ±\d+)?/g, "N")
    .replace(/[█\s]+/g, " ")
    .trim()
    // A wait's stack has a share only if there are several.
    .replace(/^N in /, "in ");

/** One shell runs them all, as a reader's would, so `$!` carries over. */
function follow(name, examples, shape = shapeOf) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  symlinkSync(join(ROOT, "demo"), join(folder, "demo"));
  const script = [
    `stackproof() { ${shellCommand([process.execPath, CLI])} "$@"; }`,
    'sudo() { "$@"; }',
    "trap 'kill $(jobs -p) 2> /dev/null' EXIT",
    ...examples.map(({ command }, at) => `exec > ${at}.out 2>&1\n${command}\necho $? > ${at}.status`),
  ];
  writeFileSync(join(folder, "follow.sh"), script.join("\n"));
  const bare = bareEnvironment(folder);
  const env = { ...bare, PATH: `/usr/bin:${bare.PATH}:${join(process.execPath, "..")}` };
  spawnSync("bash", ["follow.sh"], { cwd: folder, env, timeout: 170_000 });
  expect(examples.length).toBeGreaterThan(0);
  return examples.map(({ command, shown }, at) => {
    const [output, status] = ["out", "status"].map((ending) => readFileSync(join(folder, `${at}.${ending}`), "utf8"));
    const lines = output.split("\n").map(shape);
    const missing = shown.map(shape).filter((line) => !lines.includes(line));
    expect({ status, missing }, `$ ${command}\n${output}`).toEqual({ status: "0\n", missing: [] });
    return output;
  });
}

test.each(["README.md", "docs/verification.md"])("what %s shows of the demo is exact", (page) => {
  follow(page.replace("/", "-"), examplesIn(read(page)), (line) => line);
});

test.skipIf(perfRefused)("the README's first commands work", () => {
  const [install, ...rest] = blocksIn(read("README.md"), "sh").join("").trim().split("\n");
  // test/package installs, and the last line runs tests.
  expect(install).toMatch(/^npm ci && npm install -g \. /);
  expect(JSON.parse(read("package.json")).scripts).toHaveProperty([/^npm run (\S+)/.exec(rest.pop())[1]]);
  const [recorded, viewed] = follow(
    "first",
    rest.map((command) => ({ command, shown: [] })),
  );
  expect(recorded).toMatch(/self +total +function/);
  expect(viewed).toContain("perf.data.html");
});

const TMPFS = 0x01021994;
const sections = read("docs/walk-throughs.md").split(/^## /m).slice(1);
for (const [at, section] of sections.entries()) {
  const needsRoot = /^\$ (sudo|perf) /m.test(section) && process.getuid() !== 0;
  const needsDisk = section.includes("fdatasync") && statfsSync(scratch).type === TMPFS;
  test.skipIf(perfRefused || needsRoot || needsDisk)(`walk-through: ${section.split("\n")[0]}`, () => {
    follow(`walk-${at}`, examplesIn(section));
  });
}
