import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { shareOf, shellIn, USERS } from "../cures/shell.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";

const folder = scratchFolder();
const RECORD = "stackproof record --no-bpf-event";
const build = (flags = "") => `gcc -O2 ${flags} -o app $PROGRAMS/cures-work.c`;
const SPIN = "function spinning() { let x = 0; for (let i = 0; i < 1e8; i++) x = (x * 31 + i) | 0; } spinning();";
const stacksOf = (shell, file = "perf.data") => shell.run(`stackproof stacks --format folded ${file}`);

function expectWhole(shell, file) {
  const { samples, verdicts } = shell.check(file);
  expect(verdicts.whole / samples).toBeGreaterThan(0.9);
  expect(stacksOf(shell, file)).toContain("main;crowded;leaf");
}

describe.skipIf(perfRefused).each(USERS)("as %s, a recording stays readable", (user) => {
  test.each([
    ["a build id", ""],
    ["no build id", "-Wl,--build-id=none"],
  ])("after its program, which has %s, is rebuilt in place", (_, flags) => {
    const shell = shellIn(folder, user);
    const rebuild = `mv app before; ${build(`${flags} -O0`)}; cat app > before; mv before app`;
    shell.run(`${build(flags)}; ${RECORD} -- ./app crowded`);
    expectWhole(shell);
    const [verdicts, stacks] = [shell.check().verdicts, stacksOf(shell)];
    shell.run(`stackproof fix -o fixed.data; mv perf.data first.data; ${rebuild}; ${RECORD} -- ./app crowded`);
    expect(shell.check("first.data").verdicts).toEqual(verdicts);
    expect(stacksOf(shell, "first.data")).toBe(stacks);
    expectWhole(shell, "fixed.data");
    expectWhole(shell);
  });

  test("by perf too", () => {
    const shell = shellIn(folder, user);
    shell.run(`${build()}; ${RECORD} -g -- ./app crowded; rm app`);
    expect(shell.run("perf script -F ip,sym")).toContain(" leaf\n");
  });

  test("after the command has deleted its program", () => {
    const shell = shellIn(folder, user);
    shell.run(`${build()}; ${RECORD} -- sh -c './app crowded; ./app crowded; ./app crowded; rm app'`);
    expectWhole(shell);
  });
});

describe.skipIf(perfRefused || !USERS.includes("root"))("record keeps", () => {
  test("the binaries of a container that has ended", () => {
    const shell = shellIn(folder, "root");
    const inside = "mount -t tmpfs none box; cp ours box/app; for turn in 1 2 3; do box/app crowded; done";
    shell.run(`${build()}; mv app ours; ${build("-O0")}; mkdir box; mv app box`);
    shell.run(`${RECORD} -- unshare -m sh -c '${inside}'; rm ours`);
    expectWhole(shell);
  });

  test("the JIT map of a container that has ended, for perf too", () => {
    const shell = shellIn(folder, "root");
    const inside = `mount -t tmpfs none /tmp; cd /tmp; ${process.execPath} --perf-basic-prof -e "${SPIN}"; true`;
    shell.run(`${RECORD} -g -- unshare -mpf --mount-proc sh -c '${inside}'`);
    const printed = shell.run("perf script -F ip,sym,dso");
    const map = /\((\/tmp\/perf-\d+\.map)\)/.exec(printed)[1];
    rmSync(map);
    expect(printed).toContain("spinning");
    expect(stacksOf(shell)).toContain("spinning");
    expect(shareOf(shell.check(), "jit-unmapped")).toBeLessThan(0.05);
  });

  test("the kernel's names, for a reader who may not see them", () => {
    const shell = shellIn(folder, "user");
    shell.run(`${build()}; ${RECORD} --keep-stack-copies -- ./app reads`, "root");
    expect(shareOf(shell.check(), "no-kernel-symbols")).toBe(0);
    expect(stacksOf(shell)).toContain("vfs_read");
    shell.run("rm -r .debug", "root");
    expect(shareOf(shell.check(), "no-kernel-symbols")).toBeGreaterThan(0.05);
  });
});

describe.skipIf(perfRefused)("record", () => {
  test("keeps nothing when perf is told not to", () => {
    const shell = shellIn(folder, USERS[0]);
    shell.run(`${build()}; ${RECORD} -N -- ./app crowded`);
    expect(existsSync(join(shell.folder, ".debug/.stackproof"))).toBe(false);
  });

  test("says so when it cannot keep the files, and still reports", () => {
    const shell = shellIn(folder, "user");
    const { status, stdout, stderr } = shell.attempt(`${build()}; HOME=/nonexistent ${RECORD} -- ./app crowded`);
    expect([status, stdout, stderr]).toEqual([
      0,
      expect.stringContaining("whole"),
      expect.stringContaining("not kept"),
    ]);
  });

  test("--tune gives a runtime that a script starts its settings, and leaves none of its files", () => {
    const shell = shellIn(folder, USERS[0]);
    const script = `echo '${SPIN} console.log(process.pid)' > spin.js; echo 'node spin.js' > start.sh`;
    const pids = shell.run(`${script}; ${RECORD} --perf --stderr --tune -- sh start.sh`).trim().split("\n");
    onTestFinished(() => rmSync(`/tmp/perf-${pids[1]}.map`, { force: true }));
    expect(pids).toHaveLength(2);
    expect(stacksOf(shell)).toContain("spinning");
    expect(readdirSync(shell.folder).filter((name) => /\.(log|dump)$/.test(name))).toEqual([]);
  });
});
