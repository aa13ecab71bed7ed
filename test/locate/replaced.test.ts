import { copyFileSync, readFileSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { perfRefused, run, scratchFolder, stackproof } from "../support/tools.ts";
import { build, DWARF, FP, recordQuickly } from "../verify/support.ts";

const folder = scratchFolder();

/** For each run of `app`, in order: the verdict and causes that most of its samples have. */
function runsOf(args, options) {
  const { stdout } = stackproof(folder, ["stacks", "--no-inline", "--format", "jsonl", ...args], options);
  const samples = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ comm, frames }) => comm === "app" && frames[0].module.endsWith("/app"));
  return [...new Set(samples.map(({ pid }) => pid))].map((pid) => {
    const own = samples.filter((sample) => sample.pid === pid);
    if (own.every(({ causes, frames }) => causes.includes("wrong-binary") && frames[0].symbol === null)) return "wrong";
    return own.some(({ causes }) => causes.includes("wrong-binary")) ? "mixed" : "right";
  });
}

describe.skipIf(perfRefused)("a binary that is replaced while it is recorded", () => {
  beforeAll(() => {
    build(folder, "first", ["core-starts.c"]);
    build(folder, "second", ["core-starts.c"], "gcc -O1");
  });

  // File times are compared with some slack, which the pause outlasts.
  const recorded = (mode, script) =>
    recordQuickly(folder, mode, "sh", "-c", `rm -f app; cp first app; ./app; sleep 1; ${script}`);

  test.each([
    ["by a new file", DWARF, "rm app; cp second app; ./app", ["wrong", "right"]],
    ["in place", FP, "cp second app; ./app", ["wrong", "right"]],
    ["and not run again", FP, "mv app old; cp second app; ./old", ["wrong"]],
    ["or is not", FP, "./app", ["right", "right"]],
  ])("%s", (_, mode, script, runs) => {
    expect(runsOf([recorded(mode, script)])).toEqual(runs);
  });

  test("is known in a copy of the recording, in a pipe and in an archive, whatever has become of the file", () => {
    const file = recorded(FP, "ln app held; rm app; cp second app; ./app");
    copyFileSync(file, join(folder, "copy.data"));
    stackproof(folder, ["archive", file, "--with-recording", "-o", "kept.tar.gz"]);
    // A pipe has no date, so a change within this slack of the last sample may have been made while recording.
    run("sleep", [String(1.2 + uptime() / 10_000)]);
    run("touch", ["app"], { cwd: folder });
    expect(runsOf(["copy.data"])).toEqual(["wrong", "right"]);
    expect(runsOf(["-"], { input: readFileSync(file) })).toEqual(["wrong", "right"]);
    expect(runsOf(["kept.tar.gz"])).toEqual(["wrong", "right"]);
  });
});
