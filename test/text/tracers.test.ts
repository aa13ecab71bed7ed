import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { check, stacks } from "../../src/index.ts";
import { scratchFolder } from "../support/scratch.ts";
import { fixture, fixturePath, parse, stackOf, tally } from "./support.ts";

const folder = scratchFolder();
const LEDGER = gunzipSync(readFileSync(fixturePath("ledger.gz")));
const TRUE_STACKS = ["sum_rows < load_table < import < main", "sum_rows < check_table < audit < main"];

function save(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const exes = [save("ledger", LEDGER)];
const causesOf = ({ findings }) => findings.map(({ cause, suspected }) => cause + (suspected ? "?" : ""));

/** The program's own frames of the samples in `sum_rows`. The C library here may be another one. */
async function repaired(name, events) {
  const counts = {};
  for await (const { frames, samples = 1 } of stacks(fixturePath(`${name}.txt`), { exes, events, repair: true })) {
    const own = frames.filter(({ module }) => module === exes[0]).map(({ symbol }) => symbol);
    if (own[0] === "sum_rows") counts[own.join(" < ")] = (counts[own.join(" < ")] ?? 0) + samples;
  }
  return counts;
}

describe("real output, for a program with a frameless leaf", () => {
  // The counts are those that the files print for `import` and for `audit`.
  test.each([
    ["bpftrace-0.17-maps", "@plain", 70, 18],
    ["bpftrace-0.17-maps", "@perf", 70, 18],
    ["bpftrace-0.17-maps", "@both", 70, 18],
    ["bpftrace-0.17-maps", "@kperf", 70, 18],
    ["bpftrace-0.17-maps-json", "@both", 81, 27],
    ["bpftrace-0.27-maps", "@plain", 88, 27],
    ["bpftrace-0.27-maps", "@raw", 88, 27],
    // The kernel gave one more stack as addresses, not as build ids.
    ["bpftrace-0.27-maps", "@id", 87, 27],
    ["bpftrace-0.27-maps-json", "@kperf", 91, 29],
    ["bpftrace-0.27-maps-json", "@id", 91, 29],
    ["bcc-0.26-profile", undefined, 75, 32],
    ["libbpf-0.26-offcputime", undefined, 21726, 17443],
    ["libbpf-0.26-offcputime-v", undefined, 32269, 6450],
    ["libbpf-0.37-profile-dv", undefined, 47, 17],
    ["libbpf-0.37-profile-fd", undefined, 47, 16],
  ])("%s %s is repaired to the true stacks", async (name, event, imports, audits) => {
    expect(await repaired(name, event && [event])).toEqual({ [TRUE_STACKS[0]]: imports, [TRUE_STACKS[1]]: audits });
  });

  test.each(["0.17", "0.27"])("each map of bpftrace %s adds up to its own count of samples", async (version) => {
    const text = fixture(`bpftrace-${version}-maps`);
    const { samples, info, unreadLines } = await parse(text);
    const totals = tally(samples, ({ event }) => info.events[event].name);
    const count = Number(/^@n: (\d+)/m.exec(text)[1]);
    expect(totals).toMatchObject({ "@plain": count, "@perf": count, "@both": count, "@short": count, "@kperf": count });
    expect([totals["@nap"], unreadLines]).toEqual([10 * totals["@hist"], 0]);
  });

  test.each(["0.17-print", "0.27-print", "0.17-print-json", "0.27-print-json"])(
    "%s has two stacks for each line that it printed",
    async (name) => {
      const text = fixture(`bpftrace-${name}`);
      expect((await parse(text)).samples).toHaveLength(2 * text.match(/ledger 138/g).length);
    },
  );

  test("offsets prove a stack, and names only make it plausible", async () => {
    const byOffset = await check(fixturePath("bpftrace-0.17-maps.txt"), { exes, events: ["@plain"] });
    expect([causesOf(byOffset)[0], byOffset.repair.verdicts.whole >= 88]).toEqual(["skipped-caller", true]);
    const byName = await check(fixturePath("bcc-0.26-profile.txt"), { exes });
    expect([causesOf(byName), byName.verdicts.unknown, byName.repair.verdicts.plausible]).toEqual([
      ["skipped-caller?"],
      107,
      107,
    ]);
    for await (const { frames } of stacks(fixturePath("bcc-0.26-profile.txt"), { exes })) {
      expect(frames.filter(({ address, evidence }) => address !== null || evidence === "confirmed")).toEqual([]);
    }
  });

  test("a probe at a function's entry has its caller", async () => {
    const { verdicts } = await check(fixturePath("bpftrace-0.17-maps.txt"), { exes, events: ["@probe"] });
    expect(verdicts.whole).toBe(98);
  });

  test("off-CPU time is kept as time", async () => {
    const { samples, info } = await parse(fixture("libbpf-0.26-offcputime"));
    expect(info.events).toMatchObject([{ periodUnit: "nanoseconds", periodIsBlocked: true }]);
    expect(samples.map(({ count, period }) => count * period)).toContain(637_549_000);
  });
});

test("another build of the program is refused", async () => {
  const text = "@[\n    sum_rows+16\n    import+11\n    main+15\n]: 4\n";
  const report = await check(save("other.txt", text), { exes });
  expect([causesOf(report)[0], report.repair.verdicts.unknown]).toEqual(["wrong-binary", 4]);
});

test("--exe must be a program", async () => {
  const file = fixturePath("bcc-0.26-profile.txt");
  await expect(check(file, { exes: [file] })).rejects.toThrow(/--exe .*ELF/);
  await expect(check(file, { exes: [join(folder, "absent")] })).rejects.toThrow(/cannot read .*absent/);
});

test("perf trace is repaired by its names", async () => {
  const chain = ["sum_rows", "audit", "main"].map((name) => `${" ".repeat(39)}${name} (${exes[0]})\n`).join("");
  const report = await check(save("trace.txt", `     0.000 ledger/7 cpu-clock/call-graph=fp/()\n${chain}`));
  expect([causesOf(report)[0], report.repair.shifts[0].function]).toEqual(["skipped-caller?", "check_table"]);
});

test("a program whose list of libraries is damaged still gives its own names", async () => {
  const [DYNAMIC, SEGMENT_BYTES] = [2, 56];
  const damaged = Buffer.from(LEDGER);
  let segment = damaged.readUInt32LE(32);
  while (damaged.readUInt32LE(segment) !== DYNAMIC) segment += SEGMENT_BYTES;
  damaged.writeUInt32LE(2 ** 30, segment + 8);
  const warnings = [];
  const options = { exes: [save("damaged", damaged)], onWarning: (text) => warnings.push(text) };
  const report = await check(fixturePath("bcc-0.26-profile.txt"), options);
  expect([causesOf(report), warnings]).toEqual([["skipped-caller?"], [expect.stringContaining("list of libraries")]]);
});

test("names that an unwinder gave are left as they are", async () => {
  const report = await check(save("whole.folded", "ledger;main;import;load_table;sum_rows 5\n"), { exes });
  expect([causesOf(report), report.verdicts.plausible]).toEqual([[], 5]);
});

test.each([
  [
    "stackcount with addresses, offsets and a delimiter",
    "Tracing 1 functions for \"vfs_read\"... Hit Ctrl-C to end.\n^C\n  ffffffff81001000 vfs_read+0x1\n    --\n  4011d9           leaf+0x9\n    b'shop' [31]\n    12\n\n    3\n\nDetaching...\n",
    { "vfs_read < leaf": 12, "": 3 },
  ],
  ["stackcount with no banner", "  read\n  fill\n  main\n    12\n", { "read < fill < main": 12 }],
  [
    "a stack that bcc lost",
    "    [Missed Kernel Stack]\n    read\n    -                shop (31)\n        2\n",
    { "... < read": 2 },
  ],
  ["empty stacks in a map", "@[]: 5\n@[\n    leaf+9\n]: 2\n@calls[shop]: 9\n", { "": 5, leaf: 2 }],
  [
    "a key that was cut at either end",
    "    leaf+9\n    main+4\n]: 2\n@[\n    middle+9\n",
    { "leaf < main": 2, "middle < ...": 1 },
  ],
  [
    "C++ and debug information",
    "@[\n    [inlined] tiny@a.cc:3\n    ns::f(int, char*)+9@a.cc:7\n]: 2\n",
    { "tiny < ns::f(int, char*)": 2 },
  ],
  [
    "folded stacks with no thread",
    "main;f(int, char) const;[unknown];0x7f12 6\nmain 1\n",
    { "7f12 <  < f(int, char) const < main": 6, main: 1 },
  ],
])("%s", async (_, text, expected) => expect(tally((await parse(text)).samples, stackOf)).toEqual(expected));

test.each([
  ["differential folded stacks", "shop;main;a 3 4\nshop;main;b 1 9\n"],
  [
    "offwaketime",
    "    waker:           cron 9\n    wake_up\n    --               --\n    schedule\n    target:          shop 31\n        20\n",
  ],
  ["maps without stacks", "Attaching 1 probe...\n@[shop]: 9\n@n: 3\n"],
])("%s are refused", (_, text) => expect(parse(text)).rejects.toThrow(/no stacks found/));

test.each([
  ["@[\n    read+9\n    0x6f6c6c6568207962\n]: 2\n", "junk-frames", /ustack/],
  ["\n        vfs_read+1\n        do_syscall_64+93\n", "no-callchains", /kstack, ustack/],
  ["    read\n    [unknown]\n    -                shop (31)\n        2\n", "no-frame-pointer?", /bcc/],
  ["shop;main;read 3\n", "text-only", /--exe PROGRAM/],
  ["shop;[broken: short-dump];parse;read 3\n", "short-dump?", /./],
])("the finding for %j is in its tool's words", async (text, cause, advice) => {
  const report = await check(save("cure.txt", text));
  expect([causesOf(report)[0], report.verdicts.whole]).toEqual([cause, 0]);
  expect(report.findings[0].advice).toMatch(advice);
  expect(report.findings.map((finding) => finding.advice).join()).not.toMatch(/perf record|archive/);
});

test("a lone leaf whose callers all keep frames shows an unwinder that stopped, and no walk", async () => {
  const text = `ledger 7 1.000001: cycles:\n\t${"1170".padStart(16)} sum_rows+0x10 (${exes[0]})\n\n`;
  expect(causesOf(await check(save("leaf.txt", text)))).toEqual(["unwind-stopped"]);
});

test("an excerpt leads with what its stacks show, and its cure starts from its own command", async () => {
  const frames = ["11d9 read+0x9 (/srv/shop)", "0 [unknown] ([unknown])"].map((line) => `  ${line}`).join("\n");
  const mail = `I ran this:\n\n  perf record -g -e cycles ./shop --fast\n\nshop 7 1.000001: cycles:\n${frames}\n`;
  const { findings } = await check(save("mail.txt", mail));
  expect(findings.map(({ cause, severity }) => `${severity} ${cause}`)).toEqual([
    "error zero-frames",
    "note missing-binary",
  ]);
  expect(findings[0].advice).toMatch(/perf record --call-graph dwarf.* -e cycles .*-- .\/shop --fast/);
  expect(findings[1].advice).not.toMatch(/archive/);
});

test.each([1, 300])("%i stacks from elsewhere lead with their repeated inlined frame", async (count) => {
  const frames = ["11d9 add+0x9", "11d9 add+0x9", "1250 main+0x20"].map((frame) => `\t${frame} (/srv/shop)\n`).join("");
  const text = Array.from({ length: count }, (_, index) => `shop 7 ${index + 1}.000001: cycles:\n${frames}\n`).join("");
  const { findings } = await check(save(`repeats-${count}.txt`, text));
  expect(findings[0].cause).toMatch(/^repeated-/);
  expect(findings.find(({ cause }) => cause === "missing-binary").severity).toBe("note");
});

test("bcc's folded `name+0xOFFSET [module]` is one function, in its module", async () => {
  const kernel = "vfs_read+0x20 [kernel];ext4_read+0x8 [ext4]";
  const text = `meter;main+0x9 [meter];burn+0xe [meter] 9\nmeter;main+0x9 [meter];burn+0x24 [meter];${kernel} 11\n`;
  const found = [];
  for await (const { frames } of stacks(save("modules.folded", text)))
    found.push(frames.map(({ symbol, module }) => `${symbol} ${module}`).join());
  expect(found).toEqual(["burn meter,main meter", "ext4_read ext4,vfs_read [kernel.kallsyms],burn meter,main meter"]);
});
