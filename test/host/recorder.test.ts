import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ZstdDecompressor } from "../../src/util/zstd.ts";
import { shellIn, USERS } from "../cures/shell.ts";
import { CLI, perfRefused, scratchFolder } from "../support/tools.ts";
import { compile, started } from "./support.ts";

const folder = scratchFolder();
let app: string;
beforeAll(() => {
  app = compile(folder, "app", "host-recorded.c", ["gcc", "-O2", "-pthread"]);
});

const topOf = (shell, file = "perf.data") => JSON.parse(shell.run(`stackproof top --json ${file}`));
const selfShare = ({ functions, total }, name) => functions.find((row) => row.function === name).self / total;

/** A file with the contents of its compressed records. */
function withUnpacked(file) {
  const pieces = [file];
  const zstd = new ZstdDecompressor();
  const isPipe = file.readUInt32LE(8) === 16;
  const start = isPipe ? 16 : file.readUInt32LE(40);
  const end = isPipe ? file.length : start + file.readUInt32LE(48);
  for (let at = start; at + 8 <= end; at += file.readUInt16LE(at + 6)) {
    if (file.readUInt32LE(at) !== 81) continue;
    for (const piece of zstd.push(file.subarray(at + 8, at + file.readUInt16LE(at + 6)))) pieces.push(piece.slice());
  }
  expect(pieces.length).toBeGreaterThan(1);
  return Buffer.concat(pieces);
}

const canariesIn = (path) =>
  ["canary-stack-secret", "canary-environment"].filter((canary) => withUnpacked(readFileSync(path)).includes(canary));

async function until(holds) {
  while (!holds()) await setTimeout(50);
}

describe.skipIf(perfRefused)("record", () => {
  test.each(USERS)("needs no perf as %s, goes on after a stop, and writes a file on which perf agrees", (user) => {
    const shell = shellIn(folder, user);
    const stdout = shell.run(
      `PATH=$(dirname $(command -v stackproof)) TMPDIR=/absent stackproof record -- ${app} stops 100`,
    );
    expect(stdout).toMatch(/^\d+ ms of c.*\n.*\n *self .*\n.* after /m);
    const ours = topOf(shell);
    expect(selfShare(ours, "after") / selfShare(ours, "before")).toBeGreaterThan(2.4);
    expect(selfShare(ours, "after") / selfShare(ours, "before")).toBeLessThan(3.8);
    const theirs = /([\d.]+)% .* after$/m.exec(shell.run("perf report --stdio -g none --no-children"))[1];
    expect(Number(theirs)).toBeCloseTo(100 * selfShare(ours, "after"), 1);
  });

  test.skipIf(availableParallelism() < 2)("keeps off a busy command's CPU, and leaves the command all of them", () => {
    const script = `
import os
allowed = os.sched_getaffinity(0)
own = max(allowed)
os.sched_setaffinity(0, {own})
isShared = True
while isShared and os.times().user < 10: isShared = own in os.sched_getaffinity(os.getppid())
print("allowed", len(allowed), "shared", isShared)`;
    const stdout = shellIn(folder, USERS[0]).run(`stackproof record -- python3 -c '${script}'`);
    expect(stdout).toContain(`allowed ${availableParallelism()} shared False\n`);
  });

  test("puts stack memory into a file or an archive only if asked", () => {
    const shell = shellIn(folder, USERS[0]);
    const at = (name) => join(shell.folder, name);
    for (const [name, option] of [
      ["own", ""],
      ["piped", "--perf --no-bpf-event"],
      ["raw", "--keep-stack-copies"],
    ])
      shell.run(`TOKEN=canary-environment stackproof record ${option} -o ${name} -- ${app} secret 60`);
    shell.run("stackproof archive raw --with-recording -o all.tar; tar xf all.tar .stackproof/recording");
    expect(canariesIn(at("raw"))).toHaveLength(2);
    for (const name of ["own", "piped", ".stackproof/recording"]) expect(canariesIn(at(name)), name).toEqual([]);
    expect(shell.attempt("grep -rl 'canary-[se]' .debug").stdout).toBe("");
    expect(shell.run("perf script -i raw -F ip,sym")).toContain(" with_secret\n");
    expect(shell.attempt(`stackproof record --overwrite -- ${app} secret 1`)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("--keep-stack-copies"),
    });
  });

  test("names a process whose first thread has ended", async () => {
    const shell = shellIn(folder, USERS[0]);
    onTestFinished(await shell.start(`${app} leaderless 60000`));
    await until(() => readFileSync(`/proc/${shell.env.PID}/maps`).length === 0);
    shell.run("stackproof record -p $PID -- sleep 0.5");
    const { samples, verdicts } = shell.check();
    expect(verdicts.whole / samples).toBeGreaterThan(0.95);
    expect(selfShare(topOf(shell), "worker")).toBeGreaterThan(0.8);
  });

  test("loses no sample of large, changing stacks, and finds a dated file", () => {
    const shell = shellIn(folder, USERS[0]);
    shell.run(`stackproof record --timestamp-filename -e task-clock -c 1000000 -- ${app} noise 300`);
    const { samples, lostSamples, verdicts } = shell.check(
      readdirSync(shell.folder).find((name) => /^perf.data.\d{16}$/.test(name)),
    );
    expect(lostSamples).toBe(0);
    // Until the program has first filled its array, the kernel's copy stops at a page that is not there yet.
    expect(verdicts.broken).toBeLessThanOrEqual(2);
    expect(samples).toBeGreaterThan(280);
  });

  test("when killed, leaves what it had beside the earlier file, and no secret", async () => {
    const shell = shellIn(folder, USERS[0]);
    shell.run("echo earlier > perf.data");
    onTestFinished(await shell.start(`${app} leaderless 60000`));
    const args = ["record", "-v", "-p", shell.env.PID];
    const { child } = await started(shell.folder, [process.execPath, CLI, ...args], "timers");
    const spool = join(shell.folder, `perf.data.${child.pid}.unfinished`);
    await until(() => existsSync(spool) && statSync(spool).size > 3000);
    child.kill("SIGKILL");
    await once(child, "exit");
    expect(shell.run("cat perf.data")).toBe("earlier\n");
    const { samples, verdicts } = shell.check(spool);
    expect(verdicts.whole / samples).toBeGreaterThan(0.95);
    expect(withUnpacked(readFileSync(spool)).includes(`HOME=${shell.folder}`)).toBe(false);
  });

  test("takes perf with it when it is killed", async () => {
    const shell = shellIn(folder, USERS[0]);
    const command = [
      process.execPath,
      CLI,
      "record",
      "--perf",
      "--no-bpf-event",
      "--",
      "sh",
      "-c",
      "echo $$ $PPID > pids; echo started; exec sleep 600",
    ];
    const { child, ended } = await started(shell.folder, command, "started");
    const [sleeper, recorder] = readFileSync(join(shell.folder, "pids"), "utf8").split(" ").map(Number);
    const stateOf = (pid) => shell.attempt(`cat /proc/${pid}/stat`).stdout;
    expect(stateOf(recorder)).toContain("(perf");
    child.kill("SIGKILL");
    await expect.poll(() => stateOf(recorder)).toMatch(/^$|\) Z /);
    // perf ends its command unless the closed pipe ends perf first. The command is the user's, and may run on.
    shell.attempt(`kill ${sleeper}`);
    expect(await ended).toMatchObject({ stdout: "started\n" });
  });

  test("reports its own program when another writes to the same file, and finishes for a reader that has left", () => {
    const shell = shellIn(folder, USERS[0]);
    const first = `stackproof record -- sh -c '${app} split 30; touch ready; until [ -e done ]; do sleep 0.1; done'`;
    const second = `until [ -e ready ]; do sleep 0.1; done; stackproof record -- ${app} noise 50 2>&1 | true; touch done`;
    expect(shell.run(`${first} & ${second}; wait $!`)).toMatch(/ after /);
    expect(selfShare(topOf(shell, "perf.data.old"), "with_noise")).toBeGreaterThan(0.5);
    expect(readdirSync(shell.folder).filter((name) => name.startsWith("perf.data"))).toEqual([
      "perf.data",
      "perf.data.old",
    ]);
  });

  test("starts the command with the signals that a shell would give it", () => {
    const shell = shellIn(folder, USERS[0]);
    const command = "grep -E '^Sig(Ign|Blk)' /proc/self/status";
    expect(shell.run(`stackproof record --stderr -- ${command}`)).toBe(shell.run(command));
  });
});
