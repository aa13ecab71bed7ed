import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { COMPILE_SPIN, outputOf, shell, stacksOf, strip, symbolsOf } from "../support/names.ts";
import { perf, perfRefused, ROOT, record, run, scratchFolder, stackproof } from "../support/tools.ts";

const folder = scratchFolder();
const hasInlinedStep = (stacks) => stacks.some(({ frames }) => frames[0].symbol === "step" && frames[0].inlined);

/** Builds `NAME/app` with a script, and records it. */
function recordBuild(name, script, options = ["-g"]) {
  shell(folder, `mkdir ${name}; cd ${name}; ${script}`);
  return record(folder, `${name}.data`, options, [`${name}/app`]);
}

describe.skipIf(perfRefused)("archive", () => {
  const build = `${COMPILE_SPIN} -o app`;

  test.each([
    ["debuglink", `${build}; ${strip("app")}`],
    ["no-build-id", `${build} -Wl,--build-id=none; ${strip("app")}`],
    ["dwz", `${build}; cp app twin; dwz -m shared.debug -r app twin; ${strip("app")}`],
    ["dwo", `${build} -gsplit-dwarf`],
    ["dwp", `${build} -gdwarf-4 -gsplit-dwarf; dwp -o app.dwp *.dwo; rm *.dwo`],
  ])("%s: the stacks are identical once the originals are deleted", (name, script) => {
    const recording = recordBuild(name, script);
    const before = stacksOf(folder, [recording]);
    expect(hasInlinedStep(before)).toBe(true);
    outputOf(folder, ["archive", recording, "-o", `${name}.tar.gz`]);
    shell(folder, `rm -r ${name}`);
    expect(hasInlinedStep(stacksOf(folder, [recording]))).toBe(false);
    expect(stacksOf(folder, [recording, "--archive", `${name}.tar.gz`])).toEqual(before);
  });

  test("unpacked into perf's cache, it serves perf and stackproof alike", () => {
    const recording = recordBuild("cache", `${build}; ${strip("app")}`);
    outputOf(folder, ["archive", recording, "-o", "cache.tar.gz"]);
    shell(folder, "rm -r cache; mkdir unpacked; tar xf cache.tar.gz -C unpacked");
    expect(perf(folder, ["--buildid-dir", "unpacked", "script", "-i", recording])).toMatch(/ spin\+0x/);
    expect(hasInlinedStep(stacksOf(folder, [recording, "--buildid-dir", "unpacked"]))).toBe(true);
    // libc is only a caller here, so perf's own archive would leave it out.
    expect(run("tar", ["tf", join(folder, "cache.tar.gz")])).toMatch(/libc\.so\.6\/\w+\/elf\n/);
  });

  test("--with-recording makes one private file, and warns of stack memory that it is asked to keep", () => {
    const recording = recordBuild("whole", build, ["--call-graph", "dwarf"]);
    const before = stacksOf(folder, [recording]);
    const archive = (...options) => stackproof(folder, ["archive", recording, "--with-recording", ...options]).stderr;
    expect(archive("--keep-stack-copies", "-o", "raw.tar")).toMatch(/stack memory/);
    expect(archive("-o", "whole.tar.gz")).toBe("");
    expect(statSync(join(folder, "whole.tar.gz")).mode & 0o077).toBe(0);
    shell(folder, `rm -r whole ${recording}`);
    expect(stacksOf(folder, ["whole.tar.gz"])).toEqual(before);
    expect(stacksOf(folder, ["raw.tar"])).toEqual(before);
    const piped = stackproof(folder, ["check", "--json", "-"], { input: readFileSync(join(folder, "whole.tar.gz")) });
    expect(JSON.parse(piped.stdout).samples).toBe(before.length);
  });

  test("it lists what it could not find, and says when it holds no recording", () => {
    const recording = recordBuild("lacking", `${build}; ${strip("app")}; rm app.debug`);
    expect(outputOf(folder, ["archive", recording, "-o", "lacking.tar"])).toMatch(/lacking\/app: debug file/);
    shell(folder, "rm -r lacking");
    expect(outputOf(folder, ["archive", recording, "-o", "lacking.tar"])).toMatch(/lacking\/app: binary/);
    expect(stackproof(folder, ["check", "lacking.tar"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--archive"),
    });
  });

  test("it never writes over the recording, and leaves no file after an error", () => {
    const recording = recordBuild("kept", build);
    expect(stackproof(folder, ["archive", recording, "-o", recording]).status).toBe(2);
    expect(symbolsOf(folder, [recording])).toContain("spin");
    expect(stackproof(folder, ["archive", "kept/app", "-o", "none.tar"]).status).toBe(2);
    expect(existsSync(join(folder, "none.tar"))).toBe(false);
  });

  test("perf archive's own file is read", () => {
    shell(folder, `mkdir theirs; cd theirs; ${build}`);
    const home = { env: { PATH: "/usr/bin:/bin", HOME: join(folder, "theirs") } };
    perf(folder, ["record", "-q", "-e", "cpu-clock:u", "-g", "-o", "theirs.data", "theirs/app"], home);
    perf(folder, ["archive", "theirs.data"], home);
    shell(folder, "rm -r theirs");
    expect(symbolsOf(folder, ["theirs.data"])).not.toContain("spin");
    expect(symbolsOf(folder, ["theirs.data", "--archive", "theirs.data.tar.bz2"])).toContain("spin");
  });
});

// Users keep archives, so this file is never remade. A new format version gets a fixture of its own beside it.
test("an archive of format version 1 opens", () => {
  const stacks = stacksOf(folder, [join(ROOT, "test/fixtures/archive-v1.tar.gz")]);
  expect(stacks.length).toBeGreaterThan(10);
  expect(stacks.find(({ frames }) => frames[0].inlined).frames).toMatchObject([
    { symbol: "step", inlined: true },
    { symbol: "spin" },
    { symbol: "run" },
    { symbol: "_start" },
  ]);
});
