/** Kernel frames that Debian's kernel recorded, checked with nothing but its compressed image and its modules. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { guestKernel, runInGuest } from "../../scripts/guest.mjs";
import { remember } from "../../src/util/memo.ts";
import { Marker, u64 } from "../support/perf-data-writer.ts";
import { run, scratchFolder, stackproof } from "../support/tools.ts";
import { build, samplesOf } from "../verify/support.ts";

const folder = scratchFolder();
const SCRIPT = `
record() { name=$1; shift; env -i HOME=/out PATH=/usr/bin:/bin perf record -q -g -o $name.data "$@"; }
clock="-e cpu-clock -F 499"
tracing=/sys/kernel/tracing
modprobe overlay
mkdir /lower /upper /work /merged
mount -t overlay -o lowerdir=/lower,upperdir=/upper,workdir=/work overlay /merged
record processes $clock load processes 1000
record network $clock load network 1000
record files $clock load files 1000 /merged
record tracepoints -e sched:sched_switch,timer:hrtimer_expire_entry,kmem:mm_page_alloc load processes 300
record bpf $clock sh -c 'for name in first second third; do load $name 300; sleep 1; done'

printf 'r:frames/sent tcp_sendmsg\\np:frames/output ip_output\\n' >$tracing/kprobe_events
mkdir $tracing/instances/frames
echo 'tcp_*' >$tracing/instances/frames/set_ftrace_filter
record traced $clock -e 'frames:*' sh -c "cd $tracing/instances/frames
  echo \\$\\$ >set_ftrace_pid && echo function_graph >current_tracer && exec load network 500"
rmdir $tracing/instances/frames
echo >$tracing/kprobe_events
`;
const state = { found: [], kallsyms: "" };

const kernelFrames = (sample) => sample.frames.filter(({ space }) => space === "kernel");
const judge = (name) => samplesOf(folder, `out/${name}.data`, ...state.found);
const judged = new Map();
const read = (name) => remember(judged, name, judge);

function sharesOf(samples) {
  const frames = samples.flatMap(kernelFrames);
  const share = (...kinds) => frames.filter(({ evidence }) => kinds.includes(evidence)).length / frames.length;
  expect(frames.length).toBeGreaterThan(500);
  return { confirmed: share("confirmed"), upheld: share("confirmed", "consistent"), refuted: share("refuted") };
}

beforeAll(async () => {
  const load = build(folder, "load", ["kernel-load.c"]);
  const { status, log } = await runInGuest(folder, SCRIPT, { files: { "/usr/bin/load": load } });
  expect(status, log).toBe(0);
  state.found = ["--symfs", guestKernel().root, "--buildid-dir", "out/.debug"];
  state.kallsyms = run("find", [join(folder, "out/.debug"), "-name", "kallsyms", "-path", "*kernel.kallsyms*"]).trim();
}, 1_800_000);

test.each(["processes", "network", "files", "tracepoints"])("the frames of %s are upheld", (name) => {
  const { confirmed, upheld, refuted } = sharesOf(read(name));
  expect(confirmed).toBeGreaterThan(0.7);
  expect(upheld).toBeGreaterThanOrEqual(0.99);
  expect(refuted).toBe(0);
});

test("a module's frames are confirmed from its compressed file", () => {
  const inModule = read("files")
    .flatMap(kernelFrames)
    .filter(({ module }) => module.endsWith("overlay.ko.xz"));
  expect(inModule.filter(({ evidence }) => evidence === "confirmed").length).toBeGreaterThan(inModule.length / 2);
  expect(inModule.map(({ symbol }) => symbol)).toContain("ovl_write_iter");
});

test("tracers' trampolines and hooks are no false frames", () => {
  const samples = read("traced");
  expect(sharesOf(samples).refuted).toBe(0);
  expect(samples.flatMap(kernelFrames).map(({ symbol }) => symbol)).toContain("return_to_handler");
});

test("each process's samples are named after its own BPF program", () => {
  const programs = new Map();
  for (const sample of read("bpf")) {
    const name = sample.frames.find(({ symbol }) => symbol?.startsWith("bpf_prog_") && /_[0-9a-f]{16}_/.test(symbol));
    if (name) programs.set(sample.pid, (programs.get(sample.pid) ?? new Set()).add(name.symbol.split("_").at(-1)));
  }
  expect([...programs.values()].map((names) => [...names])).toEqual([["first"], ["second"], ["third"]]);
});

test("an archive carries the image and the modules", () => {
  const archive = ["archive", "out/files.data", "--with-recording", "-o", "files.tar", ...state.found];
  expect(stackproof(folder, archive).status).toBe(0);
  expect(samplesOf(folder, "files.tar").map(kernelFrames)).toEqual(read("files").map(kernelFrames));
});

test("without the image, the frames keep their names and are unchecked", () => {
  const frames = samplesOf(folder, "out/network.data", "--kallsyms", state.kallsyms).flatMap(kernelFrames);
  expect(new Set(frames.map(({ evidence }) => evidence))).toEqual(new Set(["unchecked"]));
  expect(frames.map(({ symbol }) => symbol)).toEqual(
    read("network")
      .flatMap(kernelFrames)
      .map(({ symbol }) => symbol),
  );
});

describe("the kallsyms of a build whose functions lie a little further on", () => {
  test.each([
    ["with", () => state.found.slice(0, 2)],
    ["without", () => []],
  ])("is refused %s the image", (_, flags) => {
    const moved = (line) =>
      / (_s?text|__entry_text_\w+|entry_\w+|asm_\w+)$/.test(line)
        ? line
        : line.replace(/^f{8}\w{8}/, (address) => (BigInt(`0x${address}`) + 0x330n).toString(16));
    writeFileSync(join(folder, "moved"), readFileSync(state.kallsyms, "utf8").split("\n").map(moved).join("\n"));
    const { stdout, stderr } = stackproof(folder, ["stacks", "out/network.data", "--kallsyms", "moved", ...flags()]);
    expect(stderr).toContain("moved is not used");
    expect(stdout).not.toMatch(/"space":"kernel","module":"[^"]*","symbol":"/);
  });
});

/** Rewrites one caller in each kernel chain of five frames or more, and gives the share of those that are caught. */
function caughtAfter(falsify) {
  const file = readFileSync(join(folder, "out/network.data"));
  const chains = [];
  for (let at = file.indexOf(u64(Marker.kernel)); at >= 0; at = file.indexOf(u64(Marker.kernel), at + 8)) {
    const places = [];
    for (let place = at + 8; file.readBigInt64LE(place) < Marker.user; place += 8) places.push(place);
    const frames = places.map((place) => file.readBigUInt64LE(place));
    if (places.length >= 5) chains.push({ places, frames });
  }
  let seed = 1;
  const random = (limit) => {
    seed = (seed * 48271) % 0x7fffffff;
    return seed % limit;
  };
  let changed = 0;
  for (const { places, frames } of chains) {
    const other = chains[random(chains.length)].frames;
    const falsified = falsify(frames, 1 + random(frames.length - 3), other[1 + random(other.length - 1)], random);
    if (falsified.some((address, index) => address !== frames[index])) changed++;
    for (const [index, place] of places.entries()) file.writeBigUInt64LE(falsified[index], place);
  }
  writeFileSync(join(folder, "out/falsified.data"), file);
  return judge("falsified").filter(({ causes }) => causes.includes("kernel-false-frame")).length / changed;
}

test.each([
  ["an address in other code", 0.97, (frames, at, other, random) => frames.with(at, other + BigInt(7 + random(4000)))],
  ["an address one byte on", 0.97, (frames, at) => frames.with(at, frames[at] + 1n)],
  // Between two calls through pointers, any true return address is possible.
  ["a return address from another stack", 0.8, (frames, at, other) => frames.with(at, other)],
  ["its own caller, changing places", 0.95, (frames, at) => frames.toSpliced(at, 2, frames[at + 1], frames[at])],
])("a frame replaced by %s is caught", (_, share, falsify) => {
  expect(caughtAfter(falsify)).toBeGreaterThanOrEqual(share);
});
