import { describe, expect, test } from "vitest";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import { shellIn, USERS } from "./shell.ts";

const folder = scratchFolder();
const RECORD = "stackproof record --no-bpf-event";

const NAPS = `#include <time.h>
#include <unistd.h>
__attribute__((noinline)) static void work(void) { for (volatile int j = 0; j < 15000; j++); }
int main(void) { while (clock() < 150000) { work(); usleep(1); } }`;

describe.skipIf(perfRefused)("after stackproof record", () => {
  test.skipIf(!USERS.includes("root"))("context switches do not drown the note on a stripped program", () => {
    const shell = shellIn(folder, "root");
    shell.run(`echo '${NAPS}' | gcc -xc - -O1 -s -rdynamic -o app`);
    expect(shell.run(`${RECORD} --blocked -- ./app`)).toContain("note[no-symbols]:");
    const noteIn = (options) => shell.check(options).findings.find(({ cause }) => cause === "no-symbols");
    expect(noteIn("perf.data").share).toBeCloseTo(noteIn("--event cpu-clock").share, 5);
  });

  test("the cure for a short copy still compresses", () => {
    const shell = shellIn(folder, USERS[0]);
    shell.run(`gcc -O2 -o app $PROGRAMS/cures-work.c; ${RECORD} --call-graph dwarf,64 -- ./app crowded`);
    const [{ command }] = shell.check().findings.find(({ cause }) => cause === "short-dump").cures;
    expect(command).toMatch(/^stackproof record /);
    shell.run(command);
    expect(shell.run("perf report --header-only -i perf-2.data")).toMatch(/compressed : Zstd/);
    expect(shell.check("perf-2.data").verdicts.whole).toBeGreaterThan(0);
  });
});
