import { describe, expect, test } from "vitest";
import { bareEnvironment, perfRefused, run, scratchFolder } from "../support/tools.ts";
import {
  build,
  buildWithLibrary,
  column,
  DWARF,
  drawAll,
  FP,
  findingOf,
  recordQuickly,
  reportOf,
  samplesIn,
  samplesOf,
  stackAt,
} from "../verify/support.ts";

const folder = scratchFolder();

describe.skipIf(perfRefused)("unwinding stack copies", () => {
  test.each([
    ["no frame pointers", "gcc"],
    ["no frame pointers, on i386", "gcc -m32"],
    [".debug_frame alone", "gcc -g -fno-asynchronous-unwind-tables"],
    ["no .eh_frame_hdr", "gcc -Wl,--no-eh-frame-hdr"],
  ])("with %s", (_, command) => {
    const binary = build(folder, "frameless", ["core-frameless.c"], `${command} -fomit-frame-pointer`);
    const samples = samplesOf(folder, recordQuickly(folder, DWARF, binary));
    expect(stackAt(samples, "leaf")).toBe("whole: leaf crowded main");
  });

  test("one file can hold both kinds of stack", () => {
    const binary = buildWithLibrary(folder, "gaps", "core-gaps.c");
    const events = ["-e", "cpu-clock/call-graph=fp/u", "-e", "task-clock/call-graph=dwarf/u"];
    const file = recordQuickly(folder, events, binary);
    const [walked, unwound] = ["cpu-clock", "task-clock"].map((event) => samplesOf(folder, file, "--event", event));
    expect(stackAt(walked, "unique_leaf")).toBe("broken skipped-caller: unique_leaf top main");
    expect(stackAt(unwound, "unique_leaf")).toBe("whole: unique_leaf mid top main");
    expect(column(samplesIn(unwound, "unique_leaf")[0], "origin")).toEqual([
      "recorded",
      "unwound",
      "unwound",
      "unwound",
    ]);
    expect(reportOf(folder, file).events).toMatchObject([
      { stacks: "fp", samples: walked.length },
      { stacks: "dwarf", samples: unwound.length },
    ]);
  });
});

describe.skipIf(perfRefused || process.getuid() !== 0)("a 32-bit mmap call, which needs root to trace", () => {
  const MMAP2 = 192;

  function traceMmap(options) {
    const binary = build(folder, "mmap", ["core-mmap.c"], "gcc -m32");
    const event = ["-e", "raw_syscalls:sys_enter", "--filter", `id == ${MMAP2}`];
    const perf = ["perf", "record", "-q", "--no-bpf-event", ...event, ...options, "-o", "mmap.data", "--", binary];
    const script = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec "$@"';
    run("unshare", ["-m", "sh", "-ec", script, "sh", ...perf], { cwd: folder, env: bareEnvironment(folder) });
    // The loader maps libraries first.
    return samplesOf(folder, "mmap.data").slice(-50);
  }

  test("loses its frame pointer to the sixth argument", () => {
    const samples = traceMmap(FP);
    for (const { verdict, causes } of samples)
      expect([verdict, causes]).toEqual(["broken", expect.arrayContaining(["syscall-clobber"])]);
    expect(findingOf(reportOf(folder, "mmap.data"), "syscall-clobber").advice).toContain("--call-graph dwarf");
  });

  test("is whole from a stack copy", () => {
    expect(drawAll(traceMmap(DWARF))).toMatch(/^whole:( \(system\))+ maps_page main$/);
  });
});
