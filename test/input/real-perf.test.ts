import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { beforeAll, describe, expect, it } from "vitest";
import { bareEnvironment, perf, perfRefused, program, record, run, scratchFolder } from "../support/tools.ts";
import { readAll, readBytes } from "./read-all.ts";

const folder = scratchFolder();
const busy = join(folder, "busy");
const plain = join(folder, "plain.data");
const FAST = ["-F", "5000", "-m", "64"];

function perfSamples(path) {
  const text = perf(folder, ["script", "-i", path, "--ns", "-G", "-F", "pid,tid,time,period,event,ip"]);
  return text.match(/\S.*/g).map((line) => line.replace(/\s+/g, " ").trim());
}

function ourSamples({ samples, info }) {
  return samples.map(({ pid, tid, time, period, event, ip }) => {
    const seconds = `${time / 1_000_000_000n}.${String(time % 1_000_000_000n).padStart(9, "0")}`;
    return `${pid}/${tid} ${seconds}: ${period} ${info.events[event].name}: ${ip.toString(16)}`;
  });
}

async function expectSameAsPerf(path) {
  const read = await readAll(path);
  const times = read.samples.map((sample) => sample.time);
  expect(read.warnings).toEqual([]);
  expect(times.length).toBeGreaterThan(20);
  expect(ourSamples(read).sort()).toEqual(perfSamples(path).sort());
  expect(times).toEqual(times.toSorted((a, b) => Number(a - b)));
  expect(read.info.skippedRecords.size).toBe(0);
  return read;
}

describe.skipIf(perfRefused)("recordings made by perf", () => {
  beforeAll(() => {
    run("gcc", ["-O1", "-fno-omit-frame-pointer", "-pthread", "-o", busy, program("reader-busy.c")]);
    record(folder, "plain.data", ["-g", ...FAST], [busy]);
  });

  it.each([
    ["stack copies", ["--call-graph", "dwarf,1024"]],
    ["compression", ["-g", "-z"]],
    ["compressed stack copies", ["--call-graph", "dwarf", "-z", "-F", "999"]],
    ["a directory", ["-g", "--threads"]],
    ["a compressed directory", ["-g", "--threads", "-z"]],
    [
      "events with different fields",
      ["-e", "task-clock/call-graph=dwarf,stack-size=512/", "-e", "page-faults/period=3/"],
    ],
    ["more fields", ["-g", "-d", "--sample-cpu", "-W", "--intr-regs=ax", "--code-page-size", "-R"]],
    ["a buffer written backwards", ["-g", "--overwrite"]],
  ])("agrees with perf script on %s", async (name, options) => {
    await expectSameAsPerf(record(folder, name.replaceAll(" ", "-"), [...FAST, ...options], [busy]));
  });

  it("gives the chains that perf dumps", async () => {
    const { samples } = await expectSameAsPerf(plain);
    const dumped = perf(folder, ["report", "-D", "-i", plain]).match(/(^\.{5} +\d+: [0-9a-f]{16}\n)+/gm);
    const chains = dumped.map((block) =>
      block.match(/[0-9a-f]{16}/g).map((hex) => BigInt.asIntN(64, BigInt(`0x${hex}`))),
    );
    expect(samples.map(({ chain }) => chain.join()).sort()).toEqual(chains.map((chain) => chain.join()).sort());
  });

  it("knows the header before the first record", async () => {
    const { infoAtOpen: info, records } = await readAll(plain);
    const buildId = /Build ID: (\w+)/.exec(run("readelf", ["-n", busy]))[1];
    expect(info.arch).toBe(run("uname", ["-m"]).trim());
    expect(info.commandLine.slice(-2)).toEqual(["--", busy]);
    expect(info.buildIds).toContainEqual({ path: busy, buildId, kernel: false });
    expect(info.events[0]).toMatchObject({ name: "cpu-clock", userStacks: "fp", periodUnit: "nanoseconds" });
    const mapping = records.find((each) => each.path === busy);
    expect(mapping).toMatchObject({ executable: true, inode: { number: statSync(busy, { bigint: true }).ino } });
    expect(records.filter((each) => each.kind === "fork" && each.pid !== each.parentPid)).toHaveLength(1);
    expect(records).toContainEqual({ kind: "comm", pid: mapping.pid, tid: mapping.pid, name: "busy", isExec: true });
  });

  it("takes build ids from mappings", async () => {
    const { records } = await readAll(record(folder, "ids.data", ["--buildid-mmap"], [busy]));
    expect(run("readelf", ["-n", busy])).toContain(`Build ID: ${records.find((each) => each.path === busy).buildId}\n`);
  });

  it.each([[[]], [["-z"]]])("reads the pipe format %j", async (options) => {
    const args = ["record", "-q", "-N", "-e", "cpu-clock", "-g", ...options, "-o", "-", busy];
    writeFileSync(join(folder, "pipe.data"), perf(folder, args, { encoding: "buffer" }));
    const { info } = await expectSameAsPerf(join(folder, "pipe.data"));
    expect(info.commandLine.at(-1)).toBe(busy);
  });

  it("reads a 32-bit process", async () => {
    run("gcc", ["-m32", "-O1", "-pthread", "-o", `${busy}32`, program("reader-busy.c")]);
    const { info } = await expectSameAsPerf(record(folder, "32.data", ["--call-graph", "dwarf,512"], [`${busy}32`]));
    expect(info.events[0]).toMatchObject({ userStacks: "dwarf", dumpSize: 512 });
  });

  it.each(["gzip", "xz", "zstd"])("reads a file inside %s, from a FIFO", async (tool) => {
    const fifo = join(folder, `${tool}.fifo`);
    run("mkfifo", [fifo]);
    const writer = spawn("sh", ["-c", `${tool} -c "$0" > "$1"`, plain, fifo]);
    const [read] = await Promise.all([readAll(fifo), once(writer, "close")]);
    expect(read).toEqual(await readAll(plain));
  });

  it("reads every complete record of a cut file", async () => {
    const all = ourSamples(await readAll(plain));
    const bytes = readFileSync(plain);
    const dataEnd = Number(bytes.readBigUInt64LE(40) + bytes.readBigUInt64LE(48));
    const half = await readBytes(folder, bytes.subarray(0, dataEnd >> 1));
    expect(half.warnings).toEqual([expect.stringContaining("cut short")]);
    expect(half.samples.length).toBeGreaterThan(all.length / 3);
    expect(all).toEqual(expect.arrayContaining(ourSamples(half)));
    const headerless = await readBytes(folder, bytes.subarray(0, dataEnd + 20));
    expect(headerless.warnings).toEqual([expect.stringContaining("part of its header is lost")]);
    expect(ourSamples(headerless)).toEqual(all);
  });

  it("reads what a killed perf left", async () => {
    const path = join(folder, "killed.data");
    const args = ["record", "-q", "-N", "-e", "cpu-clock:u", "-m", "1", "-o", path, "sh", "-c", "while :; do :; done"];
    const child = spawn("perf", args, { env: bareEnvironment(folder), detached: true, stdio: "ignore" });
    try {
      while ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) < 30_000 && child.exitCode === null)
        await setTimeout(20);
    } finally {
      process.kill(-child.pid, "SIGKILL");
    }
    await once(child, "close");
    const { warnings, samples, info } = await readAll(path);
    expect(warnings).toEqual([expect.stringContaining("perf was killed")]);
    expect(samples.length).toBeGreaterThan(100);
    expect(info.events[0].name).toBe("cpu-clock:u");
  });

  it("says when it is given only the header of a directory", async () => {
    const directory = record(folder, "threads.data", ["--threads"], [busy]);
    expect((await readAll(join(directory, "data"))).samples).toEqual((await readAll(directory)).samples);
    const { warnings } = await readBytes(folder, readFileSync(join(directory, "data")));
    expect(warnings).toEqual([expect.stringContaining("only the header")]);
  });
});
