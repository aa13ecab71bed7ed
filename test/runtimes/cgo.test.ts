/** Go programs with C code, built by the oldest and the newest Go at hand. */
import { describe, expect, test } from "vitest";
import { shellIn } from "../cures/shell.ts";
import { findingOf, stacksOf } from "../support/names.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { isTrusted } from "./chains.ts";
import { GO, GO_CACHE, source } from "./installed.ts";

const parent = scratchFolder();
const INTO_C = "runtime.asmcgocall runtime.cgocall";
const TRUE_STACKS = [
  `checksum wrapper ${INTO_C} main._Cfunc_checksum main.verify main.main runtime.main runtime.goexit`,
  `field_mul ec_op wrapper ${INTO_C} main._Cfunc_ec_op main.sign main.main runtime.main runtime.goexit`,
];

const namesOf = ({ frames }) =>
  frames
    .filter(({ space }) => space === "user")
    .map(({ symbol }) => symbol?.replace(/\.abi0$/, "").replace(/^_cgo_.*_Cfunc_.*/, "wrapper"))
    .join(" ");
const distinct = (items) => [...new Set(items)].sort();

describe.skipIf(perfRefused).each(["go", ...(GO ? [GO] : [])])("cgo, with %s", (go) => {
  function newShell() {
    const shell = shellIn(parent, process.getuid() === 0 ? "root" : "user");
    Object.assign(shell.env, { GOCACHE: GO_CACHE, GOTOOLCHAIN: "local", CGO_ENABLED: "1", CC: "gcc" });
    shell.run(`ln -s "$(command -v ${go})" go`);
    const build = (settings, flags = "") =>
      shell.run(`PATH=$PWD:$PATH; ${settings}\ngo build ${flags} -o app ${source("cgo-callers.go")}`);
    const repairedIn = (file, leaf) =>
      stacksOf(shell.folder, ["--repair", "--no-inline", file]).filter((sample) => leaf.test(namesOf(sample)));
    return { ...shell, build, repairedIn };
  }
  const IN_C = /^(field_mul|checksum) /;

  test("C code without frame pointers is trusted in neither mode, and the cures give every caller", () => {
    const { run, check, build, repairedIn } = newShell();
    build("");
    run("stackproof record -o copied.data -- ./app; rec -g -o walked.data ./app");
    const walked = repairedIn("walked.data", IN_C);
    expect(walked.length).toBeGreaterThan(10);
    expect(walked.filter(isTrusted).map(namesOf)).toEqual([]);

    const [rebuild] = findingOf(check("walked.data"), "skipped-caller").cures;
    const [{ text, command }] = findingOf(check("copied.data"), "unread-stack").cures;
    const flags = /CGO_CFLAGS="(.*?)"/.exec(text)?.[1];
    expect(run(`PATH=$PWD:$PATH; ${rebuild.command}; echo $CGO_CFLAGS`).trim().split(" ").sort()).toEqual(
      flags.split(" ").sort(),
    );
    build(rebuild.command);
    run(command);
    const cured = repairedIn(/ -o (\S+)/.exec(command)[1], IN_C);
    expect(cured.filter((sample) => !isTrusted(sample)).map(namesOf)).toEqual([]);
    expect(distinct(cured.map(namesOf))).toEqual(TRUE_STACKS);
  });

  test("stripped and position-independent, a leaf gets a caller that no sample shows", () => {
    const { run, build, repairedIn } = newShell();
    build("", "-buildmode=pie -ldflags='-s -w'");
    run("rec -g ./app spin");
    const samples = repairedIn("perf.data", /^main\.spin /);
    expect(distinct(samples.map((sample) => `${sample.verdict} ${namesOf(sample)}`))).toEqual([
      "plausible main.spin main.main runtime.main runtime.goexit",
    ]);
  });
});
