import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RECENT } from "../../src/binary/locate/kept.ts";
import { recordOf, u32s, u64s } from "../../src/import/perf-data/made-records.ts";
import { Sample } from "../../src/import/perf-data/sample.ts";
import { parsePerfOptions } from "../../src/judge/plan/arguments.ts";
import { planOf } from "../../src/judge/plan/parse.ts";
import { Cache, FOLDER_BYTES } from "../../src/live/record/cache.ts";
import { eventRequests } from "../../src/live/record/events.ts";
import { Rounds } from "../../src/live/record/rounds.ts";
import { Attribute } from "../../src/live/recorder/attribute.ts";
import { onlineCpus } from "../../src/live/recorder/cpus.ts";
import { forKindOfCore } from "../../src/live/recorder/open-events.ts";
import { Outlet } from "../../src/live/recorder/outlet.ts";
import { Queue } from "../../src/live/recorder/queue.ts";
import { sourceOfBytes } from "../../src/util/byte-source.ts";
import { scratchFolder } from "../support/tools.ts";
import { MACHINE } from "./support.ts";

const folder = scratchFolder();
const requestsFor = (options) => eventRequests(planOf(parsePerfOptions(options.split(" ")), ["app"], 4096), MACHINE);

function put(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

test.each([
  ["-e cycles", 0, 0],
  ["-e branch-misses:u -c 1000", 0, 5],
  ["-e faults -g -k mono", 1, 2],
  ["-e LLC-store-misses", 3, 0x10102],
])("our own recorder takes %s", (options, type, config) => {
  const { view } = new Attribute(requestsFor(options)[0].attribute);
  expect([view.getUint32(0, true), view.getUint32(8, true)]).toEqual([type, config]);
});

test.each([
  "-e cycles:pp",
  "-e {cycles,faults}",
  "-e sched:sched_switch",
  "-e cycles -a",
  "-e cycles -b",
  "-e cycles -k boottime",
])("%s is left to perf", (options) => expect(requestsFor(options)).toBeUndefined());

test("each kind of core counts cycles on its own PMU", () => {
  for (const [name, text] of Object.entries({
    "cpu_core/cpus": "0-1",
    "cpu_core/type": "4",
    "cpu_atom/cpus": "2,4",
    "cpu_atom/type": "10",
    "power/type": "11",
  }))
    put(join(folder, "devices", name), `${text}\n`);
  const cpus = onlineCpus(join(folder, "devices"), [0, 1, 2, 4]);
  const [cycles, clock] = requestsFor("-e cycles,cpu-clock").map(({ attribute }) => new Attribute(attribute));
  expect(cpus.map((cpu) => forKindOfCore(cycles, cpu).view.getUint32(12, true))).toEqual([4, 4, 10, 10]);
  expect(forKindOfCore(clock, cpus[2])).toBeUndefined();
});

/** The two threads' ends of a queue. Nothing is read until `catchUp`. */
function pipeline() {
  const [queue, messages, samples, sample] = [new Queue(), [], [], new Sample()];
  const outlet = new Outlet(queue, (message) => messages.push(message));
  outlet.describe("cpu-clock", requestsFor("-e cpu-clock")[0].attribute, [1n]);
  const rounds = new Rounds(queue, outlet.events, {
    record(view, at, size) {
      sample.parse(outlet.events.all[0], view, at, size);
      samples.push({ tid: sample.tid, time: sample.timeLow, period: sample.period });
    },
  });
  return {
    outlet,
    add: (tid, time, padding = 0) =>
      outlet.madeUp(recordOf(9, 2, u64s(0), u32s(1, tid), u64s(time, 1000), new Uint8Array(padding))),
    catchUp() {
      outlet.flush(true);
      for (const { kind, block, start, end, isBlockDone } of messages)
        if (kind === "records") rounds.add(block, start, end, isBlockDone);
      rounds.finish();
      expect(queue.fullness).toBe(0);
      return samples;
    },
  };
}

test("records come out in time order, though each ring is drained in turn", () => {
  const steps = fc.array(fc.oneof(fc.record({ write: fc.nat(2) }), fc.constant({ drain: true })), { maxLength: 200 });
  const holds = (history) => {
    const { outlet, add, catchUp } = pipeline();
    const rings = [[], [], []];
    let [time, turn] = [0, 0];
    const drain = () => {
      for (const written of rings[turn].splice(0)) add(turn, written);
      turn = (turn + 1) % rings.length;
      if (turn === 0) outlet.endRound();
    };
    for (const step of history) step.drain ? drain() : rings[step.write].push(++time);
    for (const _ of rings) drain();
    expect(catchUp().map(({ time }) => time)).toEqual(Array.from({ length: time }, (_, index) => index + 1));
  };
  fc.assert(fc.property(steps, holds), { seed: 1, numRuns: 50 });
});

test("a reader that has stalled gets fewer samples, whose periods still add up", () => {
  const { outlet, add, catchUp } = pipeline();
  const count = 100_000;
  for (let index = 0; index < count; index++) add(index % 4 === 0 ? 1 : 2, index + 1, 2000);
  const samples = catchUp();
  const sumOf = (tid) => samples.reduce((sum, sample) => sum + (sample.tid === tid ? sample.period : 0), 0);
  expect(samples.length + outlet.thinnedSamples).toBe(count);
  expect(samples.length).toBeLessThan(count / 2);
  expect(Math.abs(sumOf(1) / (1000 * count) - 0.25)).toBeLessThan(0.02);
  expect(Math.abs(sumOf(2) / (1000 * count) - 0.75)).toBeLessThan(0.03);
});

test("the cache holds each content once, drops the least recently used, and leaves what is not its own", () => {
  const root = join(folder, "cache");
  const cache = new Cache(root, 7 * FOLDER_BYTES);
  const others = [".stackproof/recordings/old/file", "opt/aa/elf", "opt/bb/elf"].map((name) => join(root, name));
  for (const path of others) put(path, "theirs");
  mkdirSync(join(root, ".build-id/aa"), { recursive: true });
  symlinkSync("../../opt/aa", join(root, ".build-id/aa/1"));
  const add = (name, usedAt, ids, size = FOLDER_BYTES) => {
    const files = ids.map((id) => ({
      path: `opt/${id}/elf`,
      content: id,
      source: sourceOfBytes(Buffer.alloc(size, id)),
    }));
    const links = new Map(ids.map((id) => [`.build-id/${id}/1`, `../../opt/${id}`]));
    const leftOut = cache.add(join(root, RECENT, name), files, links, "{}");
    utimesSync(join(root, RECENT, name), usedAt, usedAt);
    return leftOut.map(({ content }) => content);
  };
  const listing = () => [RECENT, ".stackproof/contents"].map((name) => readdirSync(join(root, name)).join(" "));
  add("first", 3, ["aa", "cc"]);
  add("second", 1, ["aa", "bb", "dd"]);
  expect(listing()).toEqual(["first second", "aa bb cc dd"]);
  add("third", 4, ["aa", "ee"]);
  expect(listing()).toEqual(["first third", "aa cc ee"]);
  expect(readFileSync(join(root, ".build-id/cc/1/elf"), "latin1")).toMatch(/^cccc/);
  expect(existsSync(join(root, ".build-id/dd/1"))).toBe(false);
  for (const id of ["aa", "bb"])
    expect(realpathSync(join(root, `.build-id/${id}/1`))).toBe(realpathSync(join(root, `opt/${id}`)));
  expect(add("huge", 5, ["ff"], 7 * FOLDER_BYTES)).toEqual(["ff"]);
  expect(others.map((path) => readFileSync(path, "utf8"))).toEqual(["theirs", "theirs", "theirs"]);
});
