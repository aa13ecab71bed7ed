import { readdirSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { expectSameOrRefused, prose, RUNS, samplesIn } from "./disguises.ts";
import { fixture, fixturePath, parse, stackOf, tally } from "./support.ts";

const FIXTURES = readdirSync(fixturePath("")).flatMap((name) => (name.endsWith(".txt") ? name.slice(0, -4) : []));

const HEAD = "shop  310 [001]   52.000100:     250000 cpu-clock: ";
const frame = (address, name) => `\t${address.padStart(16)} ${name}+0x9 (/srv/shop)`;
const [LEAF, MIDDLE, MAIN] = [frame("11d9", "leaf"), frame("11e8", "middle"), frame("174d", "main")];
const stacks = async (...lines) => (await parse(lines.join("\n"))).samples.map(stackOf);
const quoted = (...lines) => lines.map((line) => `> ${line}`);

test.each(FIXTURES)("%s gives the same samples however it is mailed", async (name) => {
  expect(await expectSameOrRefused(fixture(name), RUNS)).toBeGreaterThan(0.9);
});

test("prose alone gives no sample", async () => {
  const property = fc.asyncProperty(prose, prose, async (one, other) => {
    await expect(parse(`${one}\n${other}`)).rejects.toThrow(/no stacks/);
  });
  await fc.assert(property, { seed: 19, numRuns: 12 * RUNS });
});

test("a frame or a symbol that a mail mentions is no sample", async () => {
  const mentions = ["It is at", "ffffffff81234560 t tcp_ack", "", "and I mean this one:", "", MIDDLE, ""];
  expect(await stacks(...mentions, HEAD, LEAF, MAIN)).toEqual(["leaf < main"]);
});

test("a line of prose is not taken for a sample's first line", async () => {
  expect(await samplesIn(["Hello there,", "", "Here it is:", LEAF, MAIN].join("\n"))).toEqual({
    "unknown undefined: leaf < main": 1,
  });
});

test("a wrapped record, and the labels that the newest perf gives its markers", async () => {
  const { samples } = await parse(
    [
      "1 52000100000 0x5a0 [0x48]:",
      "PERF_RECORD_SAMPLE(IP, 0x2): 310/310: 0x4011d9 period:",
      "250000 addr: 0",
      "... FP chain: nr:3",
      ".....  0: fffffffffffffe00 (PERF_CONTEXT_USER)",
      ".....  1: 00000000004011d9",
      ".....  2: 000000000040174d <-- main",
    ].join("\n"),
  );
  expect(samples.map((sample) => [sample.task.tid, sample.period, stackOf(sample)])).toEqual([
    [310, 250000, "4011d9 < 40174d"],
  ]);
});

test.each([
  ["kept", (line) => line, ""],
  ["lost", (line) => line.trim().replace(/\s+/g, " "), ""],
  ["kept in a quotation", (line) => `> ${line}`, ""],
  ["turned into spaces", (line) => line.trim().replace(/\s+/g, " "), " "],
])("line breaks that an archive removed, with the indentation %s", async (_, change, glue) => {
  const lines = ["It looks like this.", HEAD, LEAF, MAIN, "", HEAD.replace("100:", "350:"), MIDDLE, MAIN, "Why?"];
  expect(await samplesIn(lines.map(change).join(glue))).toEqual({
    "cpu-clock shop: leaf < main": 1,
    "cpu-clock shop: middle < main": 1,
  });
});

test("a dump and a map without their line breaks", async () => {
  const dump =
    "See:1 52000100000 0x5a0 [0x48]: PERF_RECORD_SAMPLE(IP, 0x2): 310/310: 0x4011d9 period: 9 addr: 0... FP chain: nr:3";
  const entries = ".....  0: fffffffffffffe00.....  1: 00000000004011d9.....  2: 000000000040174dand so on";
  expect(await stacks(dump + entries)).toEqual(["4011d9 < 40174d"]);
  const map = await parse("I get @[ leaf+9 main+31 0x7f31c2a2724a]: 7@[ middle+4 main+31]: 2 and no more");
  expect(tally(map.samples)).toEqual({ "leaf < main < 7f31c2a2724a": 7, "middle < main": 2 });
});

test("a name that looks like HTML stays as it is", async () => {
  expect(await stacks(HEAD, frame("11d9", "<br></pre>&lt;"), MAIN)).toEqual(["<br></pre>&lt; < main"]);
});

test("a raw mail in quoted-printable", async () => {
  const body = [HEAD, LEAF, MAIN].join("\n").replaceAll("\t", "=09").replace("(/srv/", "(/s=\nrv/");
  expect(await stacks("Content-Transfer-Encoding: quoted-printable", "", body)).toEqual(["leaf < main"]);
});

test("a reply that comes first, and quotes only a part, counts for nothing", async () => {
  const reply = ["Look at these two:", "", ...quoted(LEAF, MIDDLE), "", "Sam wrote:", ""];
  const got = await parse([...reply, ...quoted(HEAD, LEAF, MIDDLE, MAIN)].join("\n"));
  expect([got.samples.map(stackOf), got.repeats]).toEqual([["leaf < middle < main"], 1]);
});

test("identical samples in a tool's own output all count", async () => {
  expect(await stacks("Twice:", "", HEAD, LEAF, MAIN, "", HEAD, LEAF, MAIN)).toHaveLength(2);
  const printed = (file) => [`shop opened ${file} again`, "        open+9", "        main+31", ""];
  expect(await stacks(...printed("a"), ...printed("b"), ...printed("a"))).toHaveLength(3);
});

test("two runs that share a stack are no quotation", async () => {
  const got = await parse(
    "Before the change:\n\nshop;main;a 3\nshop;main;b 4\n\nAnd after it:\n\nshop;main;a 3\nshop;main;c 4\n",
  );
  expect([tally(got.samples), got.repeats]).toEqual([{ "a < main": 6, "b < main": 4, "c < main": 4 }, undefined]);
});

test("an old report, with remarks in its graph and no event in its heading", async () => {
  const graph = [
    "|",
    "--- leaf",
    "   |",
    "   |--75.00%-- a <--- here",
    "   |           ^^^ and it should be c",
    "    --25.00%-- b",
  ];
  const text = ["# Events: 2K", "#", "   100.00%  shop  shop  [.] leaf", ...graph.map((line) => `          ${line}`)];
  expect(tally((await parse(text.join("\n"))).samples)).toEqual({ "leaf < a": 1500, "leaf < b": 500 });
});

test("a wrapped remark on a graph's last frame is no prose that makes the next entry a quotation", async () => {
  const entry = (name) => [`    50.00%  shop  shop  [.] ${name}`, "            |", `            ---${name}`];
  const lines = [
    "# Samples: 10  of event 'cpu-clock'",
    ...entry("leaf"),
    "               middle",
    "               main <--- this is the frame that surprised",
    "me",
    "",
    ...entry("middle"),
    "               main",
  ];
  expect(tally((await parse(lines.join("\n"))).samples)).toEqual({ "leaf < middle < main": 5, "middle < main": 5 });
});

test.each([
  ["$ sudo perf record -g -e 'cycles:u' ./shop 2>/dev/null", ["perf", "record", "-g", "-e", "cycles:u", "./shop"]],
  ["I ran `perf record -g ./shop` as root.", ["perf", "record", "-g", "./shop"]],
  ["# perf record -g \\\n  ./shop", ["perf", "record", "-g", "./shop"]],
  ["perf record shows this", undefined],
  ["perf record -g a\nperf record -g b", undefined],
])("the command in %j", async (line, words) => {
  expect((await parse([line, "", HEAD, LEAF, MAIN].join("\n"))).info.commandLine).toEqual(words);
});

test.each(["no-merge", "script-D", "report-D"])(
  "deferred chains under %s count once, with both their parts",
  async (form) => {
    const shape = ({ samples }) =>
      samples.map(({ timeLow, frames }) => [Math.floor(timeLow / 1e6), frames.map(({ low }) => low)]);
    const [merged, got] = await Promise.all(
      ["", `-${form}`].map((suffix) => parse(fixture(`perf-7.2-deferred${suffix}`))),
    );
    expect([shape(got), got.unreadLines]).toEqual([shape(merged), 0]);
  },
);

test("a deferred chain that never comes leaves a gap", async () => {
  expect(
    await stacks(
      HEAD,
      "\tffffffff81001000 vfs_read+0x9 ([kernel.kallsyms])",
      "\t       300000001 (cookie) ([unknown])",
    ),
  ).toEqual(["vfs_read < ..."]);
});
