import { renameSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { bareEnvironment, perfRefused, program, run, scratchFolder } from "../support/tools.ts";
import { build, FP, findingOf, recordQuickly, reportOf, samplesOf, stackAt } from "../verify/support.ts";

const folder = scratchFolder();
const WHOLE = "whole: leaf crowded main";
const paste = (script) => run("bash", ["-ec", script], { cwd: folder, env: bareEnvironment(folder) });
const commandsFor = (file, cause) => findingOf(reportOf(folder, file), cause).cures.map(({ command }) => command);

describe.skipIf(perfRefused)("pasting the printed cure", () => {
  test("for no-frame-pointer gives whole stacks, by either route", () => {
    const binary = build(folder, "it's mine", ["core-frameless.c"], "gcc -g -fomit-frame-pointer");
    const file = recordQuickly(folder, FP, binary, "an argument", "$HOME");
    expect(stackAt(samplesOf(folder, file), "leaf")).toBe("broken no-frame-pointer: leaf crowded");
    expect(findingOf(reportOf(folder, file), "no-frame-pointer").culprits[0].function).toBe("crowded");
    const [flags, copyStacks] = commandsFor(file, "no-frame-pointer");

    paste(copyStacks);
    expect(stackAt(samplesOf(folder, file), "leaf")).toBe(WHOLE);

    paste(`${flags}; gcc -O2 $CFLAGS -o rebuilt '${program("core-frameless.c")}'`);
    expect(stackAt(samplesOf(folder, recordQuickly(folder, FP, "./rebuilt")), "leaf")).toBe(WHOLE);
  });

  test("for no-callchains gives callers", () => {
    const file = recordQuickly(folder, [], build(folder, "plain", ["core-frameless.c"]));
    expect(stackAt(samplesOf(folder, file), "leaf")).toBe("unknown no-callchains: leaf");
    paste(commandsFor(file, "no-callchains")[0]);
    expect(stackAt(samplesOf(folder, file), "leaf")).toBe(WHOLE);
  });

  test("for an event's own depth limit lifts it", () => {
    const options = ["-g", "-e", "cpu-clock/max-stack=2/u"];
    const file = recordQuickly(folder, options, build(folder, "limited", ["core-frameless.c"]));
    expect(stackAt(samplesOf(folder, file), "leaf")).toBe("broken max-stack: leaf crowded");
    paste(commandsFor(file, "max-stack")[0]);
    expect(stackAt(samplesOf(folder, file), "leaf")).toBe(WHOLE);
  });
});

describe.skipIf(perfRefused)("a binary that is not the one that ran", () => {
  const NO_CACHE = ["--buildid-dir", "absent"];
  const expectUnknown = (file, cause, binary) => {
    const report = reportOf(folder, file, ...NO_CACHE);
    expect(findingOf(report, cause).culprits[0].module).toBe(binary);
    expect(findingOf(report, cause).advice).toContain(binary);
    const own = samplesOf(folder, file, ...NO_CACHE).filter(({ frames }) => frames[0].module === binary);
    expect(new Set(own.map(({ verdict, frames }) => `${verdict} ${frames[0].symbol} ${frames[0].evidence}`))).toEqual(
      new Set(["unknown null unchecked"]),
    );
  };

  test("is missing, until --symfs finds it", () => {
    const binary = build(folder, "moved", ["core-frameless.c"]);
    const file = recordQuickly(folder, FP, binary);
    run("mkdir", ["-p", `${folder}/root${folder}`]);
    renameSync(binary, `${folder}/root${binary}`);
    expectUnknown(file, "missing-binary", binary);
    expect(stackAt(samplesOf(folder, file, ...NO_CACHE, "--symfs", "root"), "leaf")).toBe(WHOLE);
  });

  test("is refused after a rebuild", () => {
    const binary = build(folder, "replaced", ["core-frameless.c"]);
    const file = recordQuickly(folder, FP, binary);
    build(folder, "replaced", ["core-frameless.c"], "gcc -O1");
    expectUnknown(file, "wrong-binary", binary);
  });
});
