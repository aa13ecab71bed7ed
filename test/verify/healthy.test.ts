import { beforeAll, describe, expect, test } from "vitest";
import type { Sample } from "../../src/query/samples.ts";
import { perfRefused, scratchFolder } from "../support/tools.ts";
import {
  build,
  buildWithLibrary,
  busiest,
  column,
  DWARF,
  drawAll,
  FP,
  recordQuickly,
  samplesIn,
  samplesOf,
  stackAt,
  userFrames,
} from "./support.ts";

const folder = scratchFolder();

const BUILDS = {
  gcc: "gcc",
  "no-plt": "gcc -fno-plt -Wl,-z,now",
  ibt: "gcc -fcf-protection -Wl,-z,ibtplt -fno-pie -no-pie",
  clang: "clang -fuse-ld=lld",
  static: "gcc -static",
  i386: "gcc -m32",
  "i386-static": "gcc -m32 -static -fno-pie",
};

const STACKS = [
  "leaf mid top main",
  "recursion_leaf recurse recurse recurse recurse main",
  "tail_leaf calls_jumper main",
  "library_leaf uses_library main",
  "ifunc_leaf uses_library main",
  "callback_leaf library_calls_back uses_library main",
  "cold_leaf has_cold_part main",
  "alloca_leaf allocates main",
  "realigned_leaf realigns main",
  "thread_leaf framed_thread",
  "frameless_thread",
  "fiber_leaf fiber",
  "exiting_leaf never_returns main",
];

describe.skipIf(perfRefused).each(Object.keys(BUILDS))("true stacks of the %s build", (name) => {
  let binary: string;
  beforeAll(() => {
    binary = buildWithLibrary(folder, name, "core-healthy.c", BUILDS[name]);
  });

  describe.each([
    ["frame pointers", FP, "recorded"],
    ["stack copies", DWARF, "unwound"],
  ])("from %s", (_, mode, origin) => {
    let samples: Sample[];
    beforeAll(() => {
      samples = samplesOf(folder, recordQuickly(folder, mode, binary));
    });

    test.each(STACKS)("%s", (stack) => {
      expect(stackAt(samples, stack.split(" ")[0])).toBe(`whole: ${stack}`);
    });

    test("a sample in a .cold part", () => {
      const inColdPart = samples.filter((sample) => userFrames(sample)[0]?.symbol?.startsWith("has_cold_part"));
      expect(drawAll(busiest(inColdPart))).toBe("whole: has_cold_part main");
    });

    test("tail calls into and within a library", () => {
      // Position-independent i386 code must keep ebx for the PLT, so it cannot jump there.
      const kept = name === "i386" ? "jumps_to_library " : "";
      expect(stackAt(samples, "library_tail_leaf")).toBe(`whole: library_tail_leaf ${kept}uses_library main`);
    });

    test("each frame is confirmed, and says where it came from", () => {
      const [sample] = samplesIn(samples, "leaf");
      expect(column(sample, "origin")).toEqual(["recorded", origin, origin, origin]);
      expect(column(sample, "evidence")).toEqual(Array(4).fill("confirmed"));
    });

    test.each([
      ["signal_leaf", "handler"],
      ["siginfo_leaf", "siginfo_handler"],
    ])("a signal frame under %s is no false call", (leaf, handler) => {
      // The kernel's walk passes over the interrupted address, which only the signal's context holds.
      const [verdict, interrupted] = mode === FP ? ["plausible signal-gap", ""] : ["whole", "interrupted "];
      const expected = `^${verdict}: ${leaf} ${handler} [^! ]+ ${interrupted}takes_signals main$`;
      expect(stackAt(samples, leaf)).toMatch(new RegExp(expected));
    });
  });
});

describe.skipIf(perfRefused)("roots that have no name", () => {
  const stacksOfThreads = (samples) => {
    const threads = new Set(samples.filter(({ pid, tid }) => pid !== tid).map(({ tid }) => tid));
    return [...threads].sort((a, b) => a - b).map((tid) => busiest(samples.filter((sample) => sample.tid === tid)));
  };

  test.each([
    ["gcc -s", 2],
    ["gcc -s -m32", 2],
    ["gcc -s -static", 1],
  ])("threads and main in a program from %s", (command, known) => {
    const binary = buildWithLibrary(folder, command.replaceAll(" ", ""), "core-healthy.c", command);
    for (const mode of [FP, DWARF]) {
      const samples = samplesOf(folder, recordQuickly(folder, mode, binary));
      const threads = stacksOfThreads(samples);
      expect(threads).toHaveLength(2);
      // A walk finds no root above the second, frameless thread unless pthread_create has a name.
      for (const thread of threads.slice(0, mode === FP ? known : 2))
        expect(drawAll(thread)).toMatch(/^whole: [^\n]*$/);
      expect(samples.filter(({ verdict }) => verdict === "whole").length).toBeGreaterThan(0.6 * samples.length);
    }
  });

  test("std::thread, with symbols and without", () => {
    const binary = build(folder, "threads", ["core-threads.cpp"], "g++");
    build(folder, "threads-stripped", ["core-threads.cpp"], "g++ -s -Wl,--build-id=md5");
    for (const mode of [FP, DWARF]) {
      const named = samplesOf(folder, recordQuickly(folder, mode, binary));
      expect(stackAt(named, "thread_leaf")).toMatch(/^whole: thread_leaf work .*_M_run.* \(system\)$/);
      const [stripped] = stacksOfThreads(samplesOf(folder, recordQuickly(folder, mode, `${binary}-stripped`)));
      expect(drawAll(stripped)).toMatch(/^whole:( threads-stripped\+0x\w+){3}( \(system\))+$/);
    }
  });
});
