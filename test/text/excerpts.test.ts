import { expect, test } from "vitest";
import { parse, stackOf } from "./support.ts";

const HEAD = "app  4242   100.000001:     250000 cycles: ";
const frame = (address, name) => `\t${address.padStart(16)} ${name}+0x9 (/bin/app)`;
const [LEAF, MIDDLE, MAIN] = [frame("11d9", "leaf"), frame("11e8", "middle"), frame("174d", "main")];
const stacks = async (...lines) => (await parse(lines.join("\n"))).samples.map(stackOf);

test("prose is counted, and its first line is kept", async () => {
  const prose = ["", "Hi all,", "add a note: on perf 6.1: it fails for 20% of 12 runs:", "face 1234 (sad)", ""];
  const got = await parse([...prose, HEAD, LEAF, MAIN, "", "-- ", "Sam"].join("\n"));
  expect(got.samples.map(stackOf)).toEqual(["leaf < main"]);
  expect([got.unreadLines, got.firstUnread]).toEqual([5, { number: 2, text: "Hi all," }]);
});

test.each(["[...]", "\t...", "   [... 40 more ...]", "<snip>", "…", "a remark in the middle"])(
  "%j leaves a gap",
  async (gap) => expect(await stacks(HEAD, LEAF, gap, MAIN)).toEqual(["leaf < ... < main"]),
);

test("a gap at the end counts, and one between samples does not", async () => {
  expect(await stacks(HEAD, LEAF, "[...]", "", "[...]", "", HEAD, MAIN)).toEqual(["leaf < ...", "main"]);
});

test("chains without their first line, or without blank lines between them", async () => {
  expect(await stacks("This is the stack that I mean:", LEAF, MAIN)).toEqual(["leaf < main"]);
  expect(await stacks(HEAD, LEAF, MAIN, HEAD, MIDDLE)).toEqual(["leaf < main", "middle"]);
  expect(await stacks("app 1 cycles:", LEAF, "app 1 cycles:", MIDDLE)).toEqual(["leaf", "middle"]);
});

test("double spacing, lost indentation and wrapped lines", async () => {
  const lines = [HEAD, LEAF, MIDDLE, MAIN, "", HEAD, MAIN];
  expect(await stacks(lines.join("\n\n"))).toEqual(["leaf < middle < main", "main"]);
  expect(await stacks(...lines.map((line) => line.trim().replace(/ +/g, " ")))).toEqual([
    "leaf < middle < main",
    "main",
  ]);
  const { samples } = await parse([HEAD, LEAF.replace(" (", "\n("), MAIN].join("\n"));
  expect(samples[0].frames.map(({ module }) => module)).toEqual(["/bin/app", "/bin/app"]);
});

test("a sample with an empty chain is still a sample", async () => {
  expect(await stacks(HEAD, "", HEAD, LEAF)).toEqual(["", "leaf"]);
});

test("inlined marks, source lines and file offsets", async () => {
  const lines = ["\t            11d9 tiny+0x9", "  a b.c:7 (inlined)", LEAF.replace("app)", "app+0x1d9)"), "  ??:0"];
  const { samples, unreadLines } = await parse([HEAD, ...lines, "\t            1200 alias (inlined)"].join("\n"));
  expect(unreadLines).toBe(0);
  expect(samples[0].frames).toMatchObject([
    { symbol: "tiny", inlined: true, source: "a b.c:7" },
    { symbol: "leaf", inlined: false, source: undefined, module: "/bin/app", moduleOffset: 0x1d9 },
    { symbol: "alias", inlined: true, module: undefined },
  ]);
});

test("perf trace prints a blocking call twice, and it counts once", async () => {
  const call = "     0.597 (         ): sh/9 wait4(upid: -1)      ...";
  const end = "     0.597 (11.900 ms): sh/9  ... [continued]: wait4())   = 10";
  expect(await stacks(call, end, "     wait4 (/lib/libc.so.6)", "     [0x7f12] ([unknown])")).toEqual(["wait4 < 7f12"]);
});

test("branches that perf report hid become a gap", async () => {
  const { samples, estimatedFrom } = await parse(
    ["    50.00%  app  app  [.] leaf", "       |", "       ---leaf", "          |", "           --40.00%--main"].join(
      "\n",
    ),
  );
  expect(samples.map((sample) => [stackOf(sample), sample.count])).toEqual([
    ["leaf < main", 4000],
    ["leaf < ...", 1000],
  ]);
  expect(estimatedFrom).toBe("percentages");
});

test.each([
  ["", /no stacks found: .*perf script.*perf trace.*perf report/],
  ["Dear all,\nit is slow.\n", /no stacks found: /],
  [`${HEAD}\n${HEAD}\n`, /in 2 samples \(record with -g/],
  ["    50.00%  app  app  [.] leaf\n", /in this report/],
  [`${HEAD}\r${LEAF}\r${MAIN}\r`, /carriage returns/],
  [Buffer.from(`${HEAD}\n${LEAF}\n`, "utf16le"), /UTF-16/],
])("no stacks in %j", (text, message) => expect(parse(text)).rejects.toThrow(message));

test("a line of any length is skipped and counted", async () => {
  const got = await parse([HEAD, LEAF, "x".repeat(3 << 20), MAIN].join("\n"));
  expect([got.samples.map(stackOf), got.firstUnread.number]).toEqual([["leaf < ... < main"], 3]);
});

test("more distinct lines than the cache holds", async () => {
  const addresses = Array.from({ length: 140_000 }, (_, index) => index * 4099);
  const lines = addresses.map(
    (address, index) => `${index % 100 ? "" : `${HEAD}\n`}${frame(address.toString(16), "f")}`,
  );
  const { samples } = await parse(lines.join("\n"));
  expect(samples.flatMap(({ frames }) => frames.map(({ low }) => low)).join()).toBe(addresses.join());
});

const TOO_LONG = "9".repeat(400);
const dumped = (tid, period) =>
  `1000 0x10 [0x30]: PERF_RECORD_SAMPLE(IP, 0x2): 7/${tid}: 0x11d9 period: ${period} addr: 0\n`;

test.each([
  ["period", dumped(7, TOO_LONG)],
  ["thread", dumped(TOO_LONG, 5)],
])("a dumped sample whose %s no 64 bits hold is a line not understood", async (_, damaged) => {
  const { samples, firstUnread } = await parse(`${dumped(7, 5)}\n${damaged}`);
  expect([samples.map(({ task, period }) => [task.tid, period]), firstUnread.number]).toEqual([[[7, 5]], 3]);
});

test("nor is such a number taken for a count of lost samples, or for a source line", async () => {
  const lost = [`# Total Lost Samples: ${TOO_LONG}`, `PERF_RECORD_LOST lost ${TOO_LONG}`, "PERF_RECORD_LOST lost 3"];
  const { info, samples } = await parse([...lost, HEAD, LEAF, `  a.c:${TOO_LONG}`, MAIN, "  a.c:9"].join("\n"));
  expect([info.lostSamples, samples[0].frames.map(({ source }) => source)]).toEqual([3, [undefined, "a.c:9"]]);
});

test("a bare address of digits alone is not taken for one of bcc's counts", async () => {
  const bare = (address) => `\t${address.padStart(16)}`;
  expect(await stacks(" 3610.450890:    1001001 ", bare("1465a"), bare("1214"), "")).toEqual(["1465a < 1214"]);
});

test("a report whose heading was wrapped keeps its columns apart", async () => {
  const lines = [
    "# Children      Self       Samples  Command    Shared Object",
    "Symbol",
    "# ........  ........  ............  .........",
    "....................  ......",
    "   100.00%   100.00%             1  two words",
    "ld-linux-x86-64.so.2  [.] start",
    "            |",
    "            ---start",
  ];
  const [{ task, frames }] = (await parse(lines.join("\n"))).samples;
  expect([task.comm, frames[0].module]).toEqual(["two words", "ld-linux-x86-64.so.2"]);
});
