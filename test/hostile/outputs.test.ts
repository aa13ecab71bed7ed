/** A full disk, an interrupt or a closed pipe, for each command that writes. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bareEnvironment, CLI, scratchFolder } from "../support/tools.ts";
import { buildProgram, recordingOf, sampleOf, times } from "./handmade.ts";

const folder = scratchFolder();
const { path, start, after } = buildProgram(folder);
const callers = [after("recurse", "leaf"), ...times(20, () => after("recurse", "recurse")), after("step", "recurse")];
const samples = times(30_000, (time) =>
  sampleOf([start("leaf") + (time % 30), ...callers], { time: time * time, tid: time % 50 }),
);
const recording = recordingOf(path, samples);
writeFileSync(join(folder, "perf.data"), recording);
writeFileSync(join(folder, "cut.data"), recording.subarray(0, 100_000));

const WRITERS = [
  ["check --html"],
  ["fix -o"],
  ["archive -o"],
  ["stacks --format jsonl -o"],
  ["stacks --format pprof -o"],
];
const options = { cwd: folder, env: bareEnvironment(folder), encoding: "utf8" };
const inShell = (wrapper, script) => {
  const [command, ...args] = [...wrapper, "bash", "-c", `sp() { "$0" '${CLI}' "$@"; }; ${script}`, process.execPath];
  return spawnSync(command, args, options);
};
const PRIVATE_MOUNTS = ["unshare", "-rm"];
const onSmallDisk = (script) =>
  inShell(PRIVATE_MOUNTS, `mkdir -p small; mount -t tmpfs -o size=4k none small && ${script}`);

describe.skipIf(onSmallDisk("true").status !== 0)("on a full disk", () => {
  test.each(WRITERS)("%s keeps the earlier file", (writer) => {
    const { stdout, stderr } = onSmallDisk(
      `echo good > small/out; sp ${writer} small/out; echo $?; ls -A small; cat small/out`,
    );
    expect(stderr).toBe("error: cannot write small/out: no space left on device\n");
    expect(stdout).toBe("2\nout\ngood\n");
  });

  test.each([
    "sp stacks > small/out",
    "sp check -v --json perf.data{,,,} > small/out",
    "cat perf.data | TMPDIR=small sp check -",
    "TMPDIR=small sp demo",
  ])("%s says so", (script) => {
    const { status, stderr } = onSmallDisk(script);
    expect(stderr).toMatch(/^error: .*no space left on device.*\n$/);
    expect(status).toBe(2);
  });
});

test.each(WRITERS)("an interrupt leaves %s no partial file", async (writer) => {
  const target = mkdtempSync(join(folder, "out-"));
  const output = join(target, "out");
  writeFileSync(output, "good");
  const child = spawn(process.execPath, [CLI, ...writer.split(" "), output], {
    ...options,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const watcher = watch(target).once("change", () => child.kill("SIGINT"));
  const [, signal] = await once(child, "close");
  watcher.close();
  expect(readdirSync(target)).toEqual(["out"]);
  const left = readFileSync(output, "latin1");
  if (left === "good") return expect(signal).toBe("SIGINT");
  // The writing had finished by the time the signal was seen.
  inShell([], `sp ${writer} ${output}`);
  expect(left).toBe(readFileSync(output, "latin1"));
});

const INTO_CLOSED_PIPE = "exec 3> >(:); wait $!;";

test.each([
  "check",
  "check --json",
  "explain",
  "stacks",
  "stacks --format svg",
  "fix -o out",
  "archive -o out",
  "demo",
  "--help",
])("%s ends quietly when its reader has gone", (command) => {
  const { status, stderr } = inShell([], `${INTO_CLOSED_PIPE} sp ${command} >&3`);
  expect([status, stderr]).toEqual([0, ""]);
});

test("a closed pipe does not pass a gate that fails", () => {
  expect(inShell([], `${INTO_CLOSED_PIPE} sp check --fail-under 100 >&3`).status).toBe(1);
});

test("warnings into a closed pipe do not cost the result", () => {
  const { status, stdout } = inShell([], `${INTO_CLOSED_PIPE} sp check --json cut.data 2>&3`);
  expect(status).toBe(0);
  expect(JSON.parse(stdout).samples).toBeGreaterThan(0);
});
