import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Capture } from "../../src/import/capture/capture.ts";
import { Machine } from "../../src/import/capture/machine.ts";
import { emptyInfo } from "../../src/profile/recording-info.ts";
import { featureString, fileFormat, Marker, TestEvent, u32, u64 } from "../support/perf-data-writer.ts";
import { scratchFolder } from "../support/tools.ts";
import { findingOf, reportOf, samplesOf } from "../verify/support.ts";

const folder = scratchFolder();
const event = new TestEvent();
const [ARCH_FEATURE, LOST, FORK, KERNEL_MODE] = [6, 2, 7, 1];

let time = 0;
const map = (path, start, more) => event.mmap(path, { time: ++time, start, length: 0x4000, ...more });
const exec = (name, pid) => event.comm(name, { pid, time: ++time, exec: true });
const fork = (pid, tid, parent) =>
  event.record(FORK, 0, { pid, tid, time: ++time }, u32(pid, parent, tid, parent), u64(time));
const sample = (chain, more) => event.sample({ time: ++time, ip: chain[0], chain: [Marker.user, ...chain], ...more });
const inKernel = (kernel, user) =>
  event.sample({ time: ++time, mode: KERNEL_MODE, ip: kernel[0], chain: [Marker.kernel, ...kernel, ...user] });

function write(records, arch = "x86_64") {
  writeFileSync(join(folder, "made.data"), fileFormat([event], records, { [ARCH_FEATURE]: featureString(arch) }));
  return "made.data";
}

const modulesOf = ({ comm, frames }) => `${comm}: ${frames.map(({ module }) => module ?? "?").join(" ")}`;
const read = (records, arch) => samplesOf(folder, write(records, arch));

test("a fork copies the mappings, and a thread shares them", () => {
  const records = [
    [exec("parent", 7), map("/gone/a", 0x10000), fork(8, 8, 7), fork(7, 9, 7)],
    [map("/gone/b", 0x20000), map("/gone/c", 0x20000, { pid: 8 })],
    [7, 8].map((pid) => sample([0x10010, 0x20010], { pid })),
    sample([0x10010, 0x20010], { pid: 7, tid: 9 }),
  ];
  expect(read(records.flat()).map(modulesOf)).toEqual([
    "parent: /gone/a /gone/b",
    "parent: /gone/a /gone/c",
    "parent: /gone/a /gone/b",
  ]);
});

test("an exec drops the mappings, though a sample inside it still shows the old image", () => {
  const samples = read([
    exec("old", 7),
    map("/gone/old", 0x10000),
    exec("new", 7),
    inKernel([0xffffffff81000010n], [Marker.user, 0x10010]),
    map("/gone/new", 0x20000),
    sample([0x20010, 0x10010]),
  ]);
  expect(samples.map(modulesOf)).toEqual(["new: [kernel.kallsyms] /gone/old", "new: /gone/new ?"]);
  expect(samples[0]).toMatchObject({ verdict: "unknown", frames: [{ space: "kernel" }, { address: "0x10010" }] });
  expect(samples[0].causes).toContain("in-exec");
});

test("the same chain resolves anew after part of it is remapped", () => {
  const chain = [0x10010, 0x11010, 0x13010];
  const samples = read([
    exec("app", 7),
    map("/gone/a", 0x10000),
    sample(chain),
    map("/gone/b", 0x11000, { length: 0x1000 }),
    sample(chain),
  ]);
  expect(samples.map(modulesOf)).toEqual(["app: /gone/a /gone/a /gone/a", "app: /gone/a /gone/b /gone/a"]);
  expect(samples[1].frames.map(({ address }) => Number(address))).toEqual(chain);
});

test("processes that load one file at different addresses each keep their own", () => {
  const samples = read([
    map("/gone/a", 0x10000),
    map("/gone/a", 0x50000, { pid: 8 }),
    sample([0x10010]),
    sample([0x50010], { pid: 8 }),
  ]);
  expect(samples.map(({ frames }) => frames[0].address)).toEqual(["0x10010", "0x50010"]);
});

test("a reused pid starts from its new parent", () => {
  const samples = read([
    ...[exec("first", 8), map("/gone/first", 0x10000, { pid: 8 }), event.exit({ pid: 8, time: ++time })],
    ...[exec("shell", 7), map("/gone/shell", 0x10000), fork(8, 8, 7), sample([0x10010], { pid: 8 })],
  ]);
  expect(samples.map(modulesOf)).toEqual(["shell: /gone/shell"]);
});

test("kernel modules have their own frames, at exact addresses", () => {
  const kernel = { pid: 2 ** 32 - 1, mode: KERNEL_MODE };
  const [{ frames }] = read([
    map("[kernel.kallsyms]_text", 0xffffffff81000000n, { ...kernel, offset: 0xffffffff81000000n }),
    map("/gone/disk.ko", 0xffffffffc0100000n, kernel),
    inKernel([0xffffffffc0100123n, 0xffffffff81000457n], []),
  ]);
  expect(frames).toMatchObject([
    { space: "kernel", module: "/gone/disk.ko", address: "0xffffffffc0100123" },
    { space: "kernel", module: "[kernel.kallsyms]", address: "0xffffffff81000457" },
  ]);
});

test.each([Marker.kernel, Marker.user, -32n])("a false marker (%s) in a user chain is junk", (marker) => {
  const [{ causes, frames }] = read([map("/gone/a", 0x10000), sample([0x10010, marker, 0x10020])]);
  expect(causes).toContain("junk-frames");
  expect(frames.map(({ space }) => space)).toEqual(["user", "user", "user"]);
  expect(frames[1]).toMatchObject({ address: `0x${BigInt.asUintN(64, marker).toString(16)}`, evidence: "refuted" });
});

test("--mmap-min-addr moves the line between zeros and junk", () => {
  const file = write([map("/gone/a", 0x10000), sample([0x10010, 0x2000])]);
  expect(samplesOf(folder, file)[0].causes).toContain("junk-frames");
  expect(samplesOf(folder, file, "--mmap-min-addr", "65536")[0].causes).toContain("zero-frames");
});

test("a sampled address in no mapping blames the mappings", () => {
  expect(read([sample([0x10010, 0x10020])])).toMatchObject([{ verdict: "unknown", causes: ["no-mapping"] }]);
});

test.each(["riscv64", "ppc64le", "armv7l"])("%s is exported as recorded, and unknown with the reason", (arch) => {
  const file = write([map("/gone/a", 0x10000), sample([0x10010, 0, 0x10020])], arch);
  const [{ verdict, causes, frames }] = samplesOf(folder, file, "--repair");
  expect([verdict, causes]).toEqual(["unknown", ["unsupported-architecture"]]);
  expect(frames.map(({ address }) => address)).toEqual(["0x10010", "0x0", "0x10020"]);
  expect(findingOf(reportOf(folder, file), "unsupported-architecture").advice).toContain(arch);
});

test("lost samples are reported, and not counted as samples", () => {
  const lost = (count) => event.record(LOST, 0, { time: ++time }, u64(event.id, count));
  const report = reportOf(folder, write([map("/gone/a", 0x10000), lost(30), sample([0x10010]), lost(12)]));
  expect(report).toMatchObject({ samples: 1, lostSamples: 42 });
  expect(findingOf(report, "lost-samples").advice).toContain("-m ");
});

test("a precise time survives", () => {
  const timeNs = 2n ** 63n + 12345n;
  expect(read([sample([0x10010], { time: timeNs })])[0].timeNs).toBe(String(timeNs));
});

test("an aarch64 loader's second mapping of a library is not a patch, but a later one is", () => {
  const mappings = (...lengths) => {
    const capture = new Capture({ ...emptyInfo("perf.data"), arch: "aarch64" }, {}, false);
    const machine = new Machine(capture);
    for (const length of lengths)
      machine.map({
        pid: 7,
        kernel: false,
        start: 0x10000,
        end: 0x10000 + length,
        fileOffset: 0,
        executable: true,
        path: "/gone/a",
      });
    return capture.frames.images.at(-1).writable;
  };
  expect(mappings(0x40000, 0x8000)).toBeUndefined();
  expect(mappings(0x40000, 0x8000, 0x1000)).toEqual([{ start: 0, end: 0x1000 }]);
});
