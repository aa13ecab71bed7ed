import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bareEnvironment, perf, perfRefused, scratchFolder, stackproof } from "../support/tools.ts";
import { compile, stackproofUnder, uprobesRefused } from "./support.ts";

const folder = scratchFolder();
const top = (file, ...flags) => JSON.parse(stackproof(folder, ["top", file, ...flags, "--json"]).stdout);
const sitesIn = (file, ...flags) => top(file, "--by", "wait", ...flags).waitSites;
const rowOf = (rows, name) => rows.find((row) => row.function === name);
const namesIn = ({ frames }) => frames.map((frame) => frame.function);
const firstThreadOf = (file) =>
  top(file, "--by", "thread").threads.find((row) => row.comm === "waits" && row.pid === row.tid);

/** Gives what the program measured of itself. */
function recordWaits(file, command, wrapper: string[] = []) {
  const { stdout, stderr, status } = stackproofUnder(folder, wrapper, [
    "record",
    "--blocked",
    "--stderr",
    "-o",
    file,
    "--",
    ...command,
  ]);
  expect(status, stderr).toBe(0);
  return Object.assign(
    {},
    ...stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  );
}

function expectNear(figure, truth, share = 0.1, slack = 0) {
  expect(Math.abs(figure - truth), `${figure} for ${truth}`).toBeLessThanOrEqual(share * truth + slack);
}

function start(...[command, ...args]) {
  const child = spawn(command, args, { cwd: folder, env: bareEnvironment(folder), stdio: "ignore" });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

async function untilAsleep({ pid }, threads) {
  const isAsleep = (tid) => /^State:\sS/m.test(readFileSync(`/proc/${tid}/status`, "utf8"));
  await expect.poll(() => readdirSync(`/proc/${pid}/task`).filter(isAsleep).length, { timeout: 20_000 }).toBe(threads);
}

describe.skipIf(perfRefused)("record --blocked", () => {
  beforeAll(() => {
    compile(folder, "waits", "waits.c", ["gcc", "-O2", "-pthread"]);
    compile(folder, "framed", "waits.c", ["gcc", "-O0", "-pthread"]);
  });

  test.skipIf(uprobesRefused)("a wait for a child is ended by its exit, and not from outside", () => {
    recordWaits("child.data", ["sh", "-c", "sleep 1; echo {}"]);
    const [waker] = sitesIn("child.data").find(({ syscall }) => syscall === "wait4").wakers;
    // Some kernels give the wake-up to the parent's event.
    expect(["exit", "thread"]).toContain(waker.kind);
  });

  describe.skipIf(uprobesRefused)("a lock, a pipe, a timeout and an idle worker", () => {
    let truth: Record<string, number>;
    beforeAll(() => {
      truth = recordWaits("contend.data", ["./waits", "contend"]);
    });

    test("each has its time and its waker", () => {
      const sites = sitesIn("contend.data", "--weight", "wall");
      for (const [name, syscall, waker] of [
        ["read_table", "futex", "update_table"],
        ["await_child", "read", "answer_parent"],
      ]) {
        const site = sites.find((row) => row.function === name && row.syscall === syscall);
        expect(site).toMatchObject({ idle: false });
        expect(site.wakers[0]).toMatchObject({ kind: "thread", function: waker, comm: "waits" });
        expect(site.wakers[0].stacks[0].verdict).toBe("whole");
        expectNear(site.total, truth[name], 0.1, 20e6);
      }
      expect(rowOf(sitesIn("contend.data"), "update_table").wakers[0].kind).toBe("timer");
      expect(rowOf(sitesIn("contend.data"), "next_job").idle).toBe(true);
    });

    test("a filter keeps the waker, and the terminal names it", () => {
      const { stdout } = stackproof(folder, [
        "top",
        "contend.data",
        "--by",
        "wait",
        "--tid",
        `${
          top("contend.data", "--by", "thread")
            .threads.map(({ tid }) => tid)
            .sort((a, b) => a - b)[0]
        }`,
      ]);
      expect(stdout).toMatch(
        /read_table +futex\n.*read_table ← contend ← main\n.*woken by waits: update_table ← writer\n/,
      );
      expect(Math.max(...stdout.split("\n").map((line) => line.length))).toBeLessThanOrEqual(80);
    });

    test("wall time is the same in top and in the exports", () => {
      const { functions } = top("contend.data", "--weight", "wall");
      const exported = (format) =>
        stackproof(folder, ["stacks", "contend.data", "--repair", "--weight", "wall", "--format", format]).stdout;
      const lines = exported("folded")
        .split("\n")
        .filter((line) => line.includes(";read_table"));
      expectNear(
        lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0),
        rowOf(functions, "read_table").total,
        1e-6,
      );
      const profiles = JSON.parse(exported("speedscope")).profiles.filter(({ name }) => name.endsWith("wall time"));
      expectNear(
        profiles
          .flatMap(({ samples, weights }) => weights.filter((_, at) => samples[at].length > 0))
          .reduce((a, b) => a + b),
        top("contend.data", "--weight", "wall").total,
        1e-6,
      );
    });

    test("perf reads the file", () => {
      expect(perf(folder, ["script", "-i", "contend.data"])).toMatch(/sched_waking.*comm=waits pid=\d+/);
    });

    test("in a pid namespace, wake-ups still find their threads", () => {
      recordWaits("contained.data", ["./waits", "contend"], ["unshare", "--pid", "--fork", "--mount-proc"]);
      expect(rowOf(sitesIn("contained.data"), "read_table").wakers[0].function).toBe("update_table");
    });
  });

  test("a flood is thinned, and loses neither its long sleeps nor its time", () => {
    const truth = recordWaits("flood.data", ["./waits", "flood"]);
    const sites = sitesIn("flood.data", "--weight", "wall");
    const rest = sites.find((row) => row.function === "rest" && row.syscall === "clock_nanosleep");
    expect(rest).toMatchObject({ estimated: 0 });
    expectNear(rest.total, truth.rest, 0.1);
    const asks = ["ask_often", "ask_seldom"].map((name) =>
      sites.filter((row) => row.function === name).reduce((sum, row) => sum + row.count, 0),
    );
    expectNear(asks[0] / (asks[0] + asks[1]), 0.75, 0.15);
    expect(top("flood.data", "--event", "context-switches").samples).toBeLessThan(24_000);
    const thread = firstThreadOf("flood.data");
    expectNear(thread.running, truth.running, 0.15, 10e6);
    expectNear(thread.runnable, truth.runnable, 0.15, 30e6);
    expect(thread.running + thread.runnable + thread.blocked).toBe(thread.life);
  });

  test("time behind a busy neighbour is not sleep", () => {
    start("taskset", "-c", "0", "sh", "-c", "while :; do :; done");
    const truth = recordWaits("tick.data", ["taskset", "-c", "0", "chrt", "--batch", "0", "./waits", "tick"]);
    const { waits } = top("tick.data");
    expectNear(waits.runnable, truth.runnable, 0.15, 30e6);
    expectNear(rowOf(sitesIn("tick.data"), "tick").total, 210e6, 0.3);
  });

  test("a sleep after exec from a second thread", () => {
    const truth = recordWaits("exec.data", ["./waits", "exec"]);
    expectNear(rowOf(top("exec.data", "--weight", "wall").functions, "after_exec").total, truth.after_exec, 0.1, 20e6);
  });

  test.each(["waits", "framed"])(
    "%s: threads that hang already have their stacks, and are left alone",
    async (name) => {
      const child = start(`./${name}`, "hang");
      await untilAsleep(child, 2);
      const turns = () => readFileSync(`/proc/${child.pid}/schedstat`, "utf8");
      const before = turns();
      stackproof(folder, ["record", "--blocked", "-o", "hang.data", "-p", `${child.pid}`, "--", "sleep", "0.3"]);
      expect(turns()).toBe(before);
      const [lock, events] = sitesIn("hang.data");
      expect(lock).toMatchObject({
        function: "lock_twice",
        syscall: "futex",
        idle: false,
        wakers: [{ kind: "unfinished" }],
      });
      expect(lock.total).toBeGreaterThan(0.25e9);
      expect(lock.stacks[0].verdict).toBe("whole");
      expect(namesIn(lock.stacks[0]).slice(-3)).toEqual(["lock_twice", "hang", "main"]);
      expect(namesIn(events.stacks[0]).slice(1, 4)).toEqual(["await_event", "in_varying_frame", "listener"]);
    },
  );

  test("a Python program that hangs already shows its own function", async () => {
    const script =
      "import threading\ndef stuck():\n lock = threading.Lock()\n lock.acquire()\n lock.acquire()\nstuck()";
    const child = start("/usr/bin/python3", "-c", script);
    await untilAsleep(child, 1);
    stackproof(folder, ["record", "--blocked", "-o", "python.data", "-p", `${child.pid}`, "--", "sleep", "0.2"]);
    expect(sitesIn("python.data")[0]).toMatchObject({ function: "stuck", syscall: "futex" });
  });

  test("plain record says that the command waited, with a command that shows where", () => {
    const { stdout } = stackproof(folder, ["record", "-o", "plain.data", "--", "./waits", "again"]);
    const [, advice] = /It mostly waited.*\n(?:.*\n)? {2}stackproof (record --blocked .*)/.exec(stdout) ?? [];
    expect(stackproof(folder, advice.split(" ")).stdout).toMatch(/after_exec +clock_nanosleep/);
  });
});
