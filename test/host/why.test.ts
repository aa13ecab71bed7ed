import { spawnSync } from "node:child_process";
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { AS_ORDINARY_USER, CLI, run, scratchFolder, stackproof } from "../support/tools.ts";
import { compile, lineOf, stackproofUnder, started, uprobesRefused, withTracefs } from "./support.ts";

const folder = scratchFolder();
const line = (mark) => lineOf("host-orders.c", mark);
const ITEM = 'a "gear"\n\x1b[31m';
const BUILDS = {
  "gcc-O0": ["gcc", "-O0"],
  "gcc-O2": ["gcc", "-O2"],
  "clang-O0": ["clang", "-O0"],
  "clang-O2": ["clang", "-O2", "-fuse-ld=lld"],
  "gcc-O2-dwarf4-no-pie": ["gcc", "-O2", "-gdwarf-4", "-no-pie", "-fcf-protection"],
  "gcc-O2-i386": ["gcc", "-O2", "-m32", "-I/usr/include/x86_64-linux-gnu"],
};

function calls(binary, name, when, ...command) {
  const result = stackproof(folder, [
    "why",
    binary,
    name,
    "--json",
    ...(when ? ["--when", when] : []),
    "--",
    ...command,
  ]);
  expect(result.status, result.stderr).toBe(0);
  return result.stdout
    .split("\n")
    .filter(Boolean)
    .map((text) => JSON.parse(text));
}
const watch = (build, name, when, mode = "") => calls(build, name, when, `./${build}`, mode);
const linesOf = (call) => call.statements.map((statement) => statement.line);
const probesOf = (pid) => withTracefs(folder, "cat $T/uprobe_events").stdout.includes(`stackproof_why_${pid}_`);
const lingering = () =>
  started(
    folder,
    [process.execPath, CLI, "why", "gcc-O2", "place_order", "--when", "ret < 0", "--", "./gcc-O2", "linger"],
    "ready",
  );

beforeAll(() => {
  chmodSync(folder, 0o755);
  for (const [name, command] of Object.entries(BUILDS))
    compile(folder, name, "host-orders.c", [...command, "-g", "-pthread"]);
});

describe.skipIf(uprobesRefused)("why", () => {
  test.each(Object.keys(BUILDS))("shows the failing calls and their lines: %s", (build) => {
    const failed = watch(build, "place_order", "ret < 0");
    expect(failed.map(({ call, ret, args }) => [call, ret, args.amount])).toEqual([
      [4, -34, 4],
      [6, -2, 6],
      [8, -34, 8],
    ]);
    expect(failed[1].args.item).toBe("0x0");
    if (!build.includes("i386")) expect(failed[0].args.item).toBe(ITEM);
    expect(failed[0].statements[0].file).toMatch(/test\/programs\/host-orders\.c$/);
    const marks = ["bad-amount", "good-amount", "no-item", "accepted"];
    const ran = failed.map((call) => marks.filter((mark) => linesOf(call).includes(line(mark))));
    expect(ran).toEqual([["bad-amount"], ["good-amount", "no-item"], ["bad-amount"]]);
  });

  test("says where failing calls part ways, and keeps control characters off the terminal", () => {
    const { stdout } = stackproof(folder, ["why", "gcc-O0", "place_order", "--when", "ret < 0", "--", "./gcc-O0"]);
    expect(stdout).toContain("3 of 8 calls to place_order met `ret < 0`");
    expect(stdout).toContain("call 6: place_order(amount=6, item=NULL) returned -2");
    expect(stdout).toMatch(new RegExp(`calls 4 and 8 part ways with the others after .*:${line("test-amount")}\n`));
    expect(stdout).toMatch(new RegExp(`call 6 parts ways with the others after .*:${line("test-item")}\n`));
    expect(stdout).toMatch(/good-amount +<- 5 other calls/);
    expect(stdout).not.toContain("\x1b");
  });

  test("keeps threads apart", () => {
    const failed = watch("gcc-O2", "place_order", "ret < 0", "threads");
    expect(failed).toHaveLength(200);
    expect(new Set(failed.map(({ tid, args }) => `${tid} ${Math.floor(args.amount / 1000)}`)).size).toBe(4);
    expect(new Set(failed.map(({ tid }) => tid)).size).toBe(4);
    expect(new Set(failed.map((call) => `${call.args.amount % 4} ${linesOf(call)}`)).size).toBe(1);
  });

  test.each(["gcc-O0", "clang-O2"])("follows recursion deeper than return probes go: %s", (build) => {
    const all = watch(build, "descend", undefined, "recurse");
    const depths = Array.from({ length: 101 }, (_, index) => 100 - index);
    expect(all.map(({ args, ret }) => [args.depth, ret])).toEqual(depths.map((n) => [n, (n * (n + 1)) / 2]));
    expect(all.filter((call) => linesOf(call).includes(line("bottom"))).map(({ args }) => args.depth)).toEqual([0]);
  });

  test("gets the result of a tail call", () => {
    expect(watch("gcc-O2", "forward", undefined, "forward").map(({ ret }) => ret)).toEqual([-1, -20, -3, 40]);
  });

  test("gives no result to a call that longjmp leaves", () => {
    expect(watch("gcc-O2", "may_jump", undefined, "jump").map(({ ret }) => ret)).toEqual([1, null, 3]);
    const { stderr } = stackproof(folder, ["why", "gcc-O2", "may_jump", "--when", "ret < 0", "--", "./gcc-O2", "jump"]);
    expect(stderr).toContain("could not be tested in 1 call,");
  });

  test("keeps fibers apart", () => {
    const seen = watch("gcc-O2", "take_turns", undefined, "fibers").map((call) => [
      call.ret,
      linesOf(call).includes(line("second-fiber")),
    ]);
    expect(seen).toEqual([
      [10, false],
      [11, true],
    ]);
  });

  test.each(["gcc-O0", "gcc-O2", "clang-O2"])(
    "reads narrow types and enumerations, and counts a loop as one call: %s",
    (build) => {
      expect(watch(build, "drain", undefined, "types").map(({ ret, args }) => [ret, args.step])).toEqual([
        [200, -1],
        [200, -2],
        [200, -3],
      ]);
      expect(
        watch(build, "classify", "ret == BROKEN && value > 2", "types").map(({ ret, args }) => [ret, args]),
      ).toEqual([[-1, { value: 3, weight: null }]]);
    },
  );

  test("lets exceptions pass, and follows a tail call without a return probe", () => {
    compile(folder, "throws", "host-throws.cpp", ["g++", "-O2", "-g"]);
    const all = calls("throws", "Till::charge(int)", undefined, "./throws");
    expect(all.map(({ args, ret }) => [args.amount, ret])).toEqual([
      [1, 1],
      [2, -2],
      [3, null],
      [4, -4],
    ]);
    expect(stackproof(folder, ["why", "throws", "charge", "--", "./throws"]).stderr).toMatch(
      /give one of: .*charge\(int\).*charge\(char const\*\)/,
    );
  });

  test("follows a function that GCC split, a locked instruction, and a fork", () => {
    compile(folder, "split", "host-split.c", ["gcc", "-O2", "-g"]);
    const marks = ["declared", "head", "locked", "cold"];
    const marked = (call) => linesOf(call).flatMap((at) => marks.filter((mark) => lineOf("host-split.c", mark) === at));
    expect(run("nm", [join(folder, "split")])).toContain("report.part.0");
    expect(calls("split", "report", undefined, "./split").map((call) => [call.ret, marked(call).length])).toEqual([
      [0, 2],
      [1, 3],
      [-5, 4],
      [3, 3],
    ]);
  });

  test("follows child processes, in a binary with any name", () => {
    copyFileSync(join(folder, "gcc-O2"), join(folder, "odd name#1"));
    const failed = calls("odd name#1", "place_order", "item == NULL", "sh", "-c", "'./odd name#1'; './odd name#1'");
    expect(failed.map(({ call }) => call)).toEqual([6, 14]);
  });

  test("reports only its own command, leaves other runs alone, and cleans up on Ctrl-C", async () => {
    const mounts = readFileSync("/proc/self/mounts", "utf8");
    const { child, ended } = await lingering();
    expect(watch("gcc-O2", "place_order").map(({ args }) => args.amount)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    expect(probesOf(child.pid)).toBe(true);
    process.kill(-child.pid, "SIGINT");
    expect((await ended).stdout).toMatch(
      /1 of \d+ calls .*\n\ncall 1: place_order\(amount=400, item="washer"\) returned -34/,
    );
    expect(probesOf(child.pid)).toBe(false);
    expect(readFileSync("/proc/self/mounts", "utf8")).toBe(mounts);
  });

  test("cleans up on SIGTERM", async () => {
    const { child, ended } = await lingering();
    child.kill("SIGTERM");
    expect((await ended).status).toBe(0);
    expect(probesOf(child.pid)).toBe(false);
  });

  test("leaves no probe when it is killed", async () => {
    const { child, ended } = await lingering();
    expect(probesOf(child.pid)).toBe(true);
    // Only `why` itself: perf and the command have to be stopped for it.
    child.kill("SIGKILL");
    await ended;
    await expect.poll(() => probesOf(child.pid), { timeout: 60_000 }).toBe(false);
  });

  test("clears the probes that a run which is gone has left", () => {
    const gone = spawnSync("true").pid;
    const offset = stackproof(folder, ["probe", "gcc-O2", "negate", "--format", "tracefs"]).stdout.split(" ")[1];
    withTracefs(folder, 'echo "p:stackproof_why_$1_left/reached $2" >> $T/uprobe_events', String(gone), offset.trim());
    watch("gcc-O2", "negate");
    expect(probesOf(gone)).toBe(false);
  });

  test("watches a running process with -p, until it ends", async () => {
    const script = "echo ready; read -r line; exec ./gcc-O2";
    const target = await started(folder, ["sh", "-c", script], "ready");
    const args = ["why", "gcc-O2", "place_order", "--when", "ret < 0", "--json", "-p", String(target.child.pid)];
    const { ended } = await started(folder, [process.execPath, CLI, ...args], "Ctrl-C stops sooner");
    run("./gcc-O2", [], { cwd: folder });
    target.child.stdin.end("go\n");
    const { status, stdout, stderr } = await ended;
    expect(status, stderr).toBe(0);
    const failed = stdout.trim().split("\n").map(JSON.parse);
    expect(failed.map(({ call, tid }) => [call, tid])).toEqual([4, 6, 8].map((call) => [call, target.child.pid]));
  });

  test("leaves a process running when Ctrl-C ends -p", async () => {
    const target = await started(folder, ["./gcc-O2", "linger"], "ready");
    const args = ["why", "gcc-O2", "place_order", "-p", String(target.child.pid)];
    const { child, ended } = await started(folder, [process.execPath, CLI, ...args], "Ctrl-C stops sooner");
    process.kill(-child.pid, "SIGINT");
    expect(await ended).toMatchObject({ status: 0, stdout: expect.stringContaining("place_order") });
    expect(probesOf(child.pid)).toBe(false);
    expect(target.child.kill("SIGTERM")).toBe(true);
    await target.ended;
  });

  test("gives no list when hits were lost", () => {
    const flood = ["sh", "-c", "kill -STOP $PPID; ./gcc-O2 threads; kill -CONT $PPID; sleep 1; ./gcc-O2"];
    const result = stackproof(folder, ["why", "gcc-O2", "place_order", "--json", "--mmap-pages", "1", "--", ...flood]);
    expect(result).toMatchObject({ status: 2, stdout: "" });
    expect(result.stderr).toMatch(/lost [\d,]+ probe hits/);
  });

  test("does not take a failure of perf for a function that was not called", () => {
    const result = stackproof(folder, ["why", "gcc-O2", "place_order", "--mmap-pages", "900G", "--", "./gcc-O2"]);
    expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("perf did not record") });
  });

  test.each(["gcc", "clang"])("warns that %s may have dropped a result that nobody uses", (compiler) => {
    const source = "volatile int v; static __attribute__((noinline)) int f(int n) { v = n; return 3 * n; }";
    writeFileSync(join(folder, "unused.c"), `${source} int main(int n, char **a) { f(n); }`);
    run(compiler, ["-O2", "-g", "unused.c", "-o", "unused"], { cwd: folder });
    expect(stackproof(folder, ["why", "unused", "f", "--", "./unused"]).stderr).toContain("ret is meaningless");
  });

  test("tells a user without privilege what to do", () => {
    const result = stackproofUnder(folder, AS_ORDINARY_USER, ["why", "gcc-O2", "place_order", "--", "./gcc-O2"]);
    expect(result).toMatchObject({ status: 2, stdout: "" });
    expect(result.stderr).toContain("sudo");
  });
});

test.each([
  [["validate", "--", "./gcc-O2"], /only ever inlined.*no return value.*(main, place_order|place_order, main)/],
  [["place_order", "--when", "amont > 1", "--", "./gcc-O2"], /amont is not among .*amount, item, ret/],
  [["place_order", "--when", "process.exit(0)", "--", "./gcc-O2"], /bad --when condition/],
  [["fiber", "--when", "ret < 0", "--", "./gcc-O2"], /no ret to test/],
  [["drain", "--when", "ret < 0", "--", "./gcc-O2"], /unsigned char, which is never negative/],
  [["place_order"], /give a command to run after --, or a process with -p/],
  [["place_order", "--", "gcc-O2"], /not on the PATH; write \.\/gcc-O2/],
])("refuses %j before running anything", (args, message) => {
  const result = stackproof(folder, ["why", "gcc-O2", ...args]);
  expect(result).toMatchObject({ status: 2, stdout: "" });
  expect(result.stderr).toMatch(message);
});
