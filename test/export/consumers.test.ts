import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import Ajv from "ajv";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { stacks as samplesIn } from "../../src/index.ts";
import { withoutCloneSuffix } from "../../src/util/clones.ts";
import { printable } from "../../src/util/text.ts";
import { perf, perfRefused, ROOT, record, run, scratchFolder } from "../support/tools.ts";
import {
  AWKWARD_NAMES,
  launchChromium,
  linesOf,
  parseFolded,
  recordShapes,
  samplesOf,
  stacks,
  sum,
  tally,
  writeAwkwardText,
} from "./support.ts";

const folder = scratchFolder();
const FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";
const MARK = / \[(inferred|joined|tail-call)]/g;
const schema = JSON.parse(readFileSync(join(ROOT, "node_modules/speedscope/dist/release/file-format-schema.json")));
const fitsSchema = new Ajv({ strict: false }).compile(schema);
const browser = await launchChromium();

beforeAll(async () => {
  writeAwkwardText(folder);
});
afterAll(() => browser.close());

function pprof(args, ...pprofArgs) {
  stacks(folder, ...args, "-o", "out.pb.gz");
  return run("go", ["tool", "pprof", ...pprofArgs, join(folder, "out.pb.gz")]);
}

/** Outermost first and joined by `|`, as pprof itself prints them. */
function pprofStacks(args, ...pprofArgs) {
  const traces = pprof(args, "-traces", "-unit=ns", ...pprofArgs).split(/^-+\+-+\n/m);
  return tally(
    traces.slice(1, -1).map((trace) => {
      const rows = linesOf(trace).filter((line) => !/^ *\w+: {2}/.test(line));
      const names = rows.map((row) => row.replace(/^ *(\d+(ns)? {3})?/, "").replace(/ \(inline\)$/, ""));
      return [names.reverse().join("|"), Number.parseInt(rows[0], 10)];
    }),
  );
}

function speedscope(...args) {
  const file = JSON.parse(stacks(folder, ...args, "--format", "speedscope"));
  expect(fitsSchema(file), JSON.stringify(fitsSchema.errors)).toBe(true);
  for (const { weights, endValue } of file.profiles) expect(sum(weights)).toBe(endValue);
  const named = (stack) => stack.map((frame) => file.shared.frames[frame].name).join("|");
  const rows = file.profiles.flatMap(({ samples, weights }) => samples.map((stack, at) => [named(stack), weights[at]]));
  // An empty stack is the time between samples.
  return { profiles: file.profiles, stacks: tally(rows.filter(([stack]) => stack !== "")) };
}

async function svgTitles(name) {
  const page = await browser.newPage();
  await page.goto(`file://${join(folder, name)}`);
  expect(await page.locator("parsererror, img").count()).toBe(0);
  return page.evaluate(() => [...document.querySelectorAll("g > title")].map((title) => title.textContent));
}

/** The stacks that jsonl gives, under the documented rules for names, marks and roots. */
function expectedStacks(args, weight = "samples") {
  const nameOf = ({ symbol, module, origin }) =>
    ((symbol && withoutCloneSuffix(symbol)) ??
      (module?.startsWith("[") ? module : `[${basename(module ?? "unknown")}]`)) +
    (["recorded", "unwound"].includes(origin) ? "" : ` [${origin}]`);
  return tally(
    samplesOf(folder, ...args, "--format", "jsonl").map(({ frames, period }) => [
      frames.map(nameOf).reverse().join("|"),
      weight === "samples" ? 1 : period,
    ]),
  );
}

const blocksOf = (text) => text.split("\n\n").slice(0, -1);
const heaviest = (weights) => [...weights].sort((a, b) => b[1] - a[1]).map(([stack]) => stack);

describe.skipIf(perfRefused)("exports of real recordings", () => {
  beforeAll(() => recordShapes(folder));

  test.each(["fp.data", "deep.data"])("jsonl of %s is what the library describes", async (file) => {
    const described = [];
    for await (const sample of samplesIn(join(folder, file), { tailCalls: true })) described.push(sample);
    expect(linesOf(stacks(folder, file, "--tail-calls"))).toEqual(described.map((sample) => JSON.stringify(sample)));
  });

  test.each([
    ["fp.data", "samples"],
    ["fp.data --tail-calls --no-cause-root", "period"],
    ["deep.data --repair --no-cause-root --no-inline", "samples"],
  ])("folded, pprof and speedscope hold the same stacks as jsonl: %s by %s", (line, weight) => {
    const args = [...line.split(" "), "--weight", weight];
    const expected = expectedStacks(args, weight);
    const periods = linesOf(perf(folder, ["script", "-i", args[0], "-G", "-F", "period"])).map(Number);
    expect(sum([...expected.values()])).toBe(weight === "samples" ? periods.length : sum(periods));

    const folded = [...parseFolded(stacks(folder, ...args, "--format", "folded"))];
    expect(tally(folded.map(([stack, count]) => [stack.split(";").slice(1).join("|"), count]))).toEqual(expected);
    expect(speedscope(...args).stacks).toEqual(expected);
    const unmarked = tally([...expected].map(([stack, count]) => [stack.replace(MARK, ""), count]));
    expect(pprofStacks(args)).toEqual(unmarked);
    expect(speedscope(...args, "--no-marks").stacks).toEqual(unmarked);
  });

  test("added frames are marked, and incomplete stacks hang under their cause only with --repair", () => {
    const folded = (...args) => heaviest(parseFolded(stacks(folder, ...args, "--format", "folded")));
    const find = (pattern) => expect.arrayContaining([expect.stringMatching(pattern)]);
    expect(folded("fp.data")).toEqual(find(/^shapes;[^[]*main;top;leaf$/));
    expect(folded("fp.data").join()).not.toMatch(/\[(broken|inferred)/);
    expect(folded("fp.data", "--tail-calls")).toEqual(
      find(/;main;hand_over \[tail-call];top;mid \[inferred];wrapper \[inferred];leaf$/),
    );
    expect(folded("fp.data", "--repair")).toContain("shapes;[broken: no-frame-pointer];derail");
    expect(folded("fp.data", "--repair", "--no-cause-root")).toContain("shapes;derail");
    expect(folded("deep.data", "--repair")).toEqual(find(/;main \[joined];descend \[joined];.*;descend;leaf$/));
    for (const weights of [pprofStacks(["fp.data", "--repair"]), speedscope("fp.data", "--repair").stacks])
      expect(heaviest(weights)).toContain("[broken: no-frame-pointer]|derail");
    expect(stacks(folder, "fp.data", "--repair", "--format", "script")).toMatch(
      / wrapper \[inferred]\+0x\w+ \(inlined\)\n\t +\w+ mid \[inferred]\+0x\w+ \(\/.*\/shapes\)\n/,
    );
  });

  test.each(["fp.data", "two.data", "deep.data"])("script of %s is what perf prints", (file) => {
    // Outside our program, perf may choose another alias of a function.
    const comparable = (text) =>
      blocksOf(text).map((block) => block.split("\n").filter((line) => !/^\t/.test(line) || line.endsWith("/shapes)")));
    const ours = comparable(stacks(folder, file, "--format", "script", "--no-inline"));
    const theirs = comparable(perf(folder, ["script", "-i", file, "--no-inline"]));
    // How far an unwinder gets in a short copy is its own affair.
    const cut = (blocks) => blocks.map((lines) => lines.slice(0, file === "deep.data" ? 4 : undefined));
    const inLeaf = (blocks) => blocks.filter((_, at) => file !== "deep.data" || / leaf\+/.test(theirs[at][1]));
    expect(inLeaf(ours).length).toBeGreaterThan(10);
    expect(cut(inLeaf(ours))).toEqual(cut(inLeaf(theirs)));
  });

  test("script without call chains is what perf prints", () => {
    record(folder, "flat.data", ["--sample-cpu"], ["./shapes"]);
    const inProgram = (text) => linesOf(text).filter((line) => line.endsWith("/shapes)"));
    const theirs = inProgram(perf(folder, ["script", "-i", "flat.data"]));
    expect(theirs.length).toBeGreaterThan(10);
    expect(inProgram(stacks(folder, "flat.data", "--format", "script"))).toEqual(theirs);
  });

  test("pprof sees mappings, build ids, lines and verdicts", () => {
    const buildId = /Build ID: (\w+)/.exec(run("readelf", ["-n", join(folder, "shapes")]))[1];
    const raw = pprof(["fp.data", "--repair"], "-raw");
    expect(raw).toMatch(new RegExp(`^1: 0x\\w+/0x\\w+/0x\\w+ ${folder}/shapes ${buildId} `, "m"));
    expect(raw).toContain("samples/count[dflt] cpu-clock_period/nanoseconds");
    expect(raw).toMatch(/ top \S*export-shapes\.c:24 /);
    const broken = samplesOf(folder, "fp.data", "--repair").filter(({ verdict }) => verdict === "broken");
    expect(sum([...pprofStacks(["fp.data", "--repair"], "-tagfocus=verdict=broken").values()])).toBe(broken.length);
  });

  test("pprof has one row for a repaired function, and still says what was added", () => {
    const samples = samplesOf(folder, "deep.data", "--repair");
    const joined = samples.filter(({ frames }) => frames.some(({ origin }) => origin === "joined"));
    const inDescend = samples.filter(({ frames }) => frames.some(({ symbol }) => symbol === "descend"));
    expect([joined.length > 0, inDescend.length > joined.length]).toEqual([true, true]);
    for (const granularity of ["-functions", "-filefunctions"]) {
      const rows = linesOf(pprof(["deep.data", "--repair"], "-top", granularity)).filter((row) => / descend/.test(row));
      expect(rows.map((row) => Number(row.trim().split(/ +/)[3]))).toEqual([inDescend.length]);
    }
    expect(sum([...pprofStacks(["deep.data", "--repair"], "-tagfocus=added=joined").values()])).toBe(joined.length);
    expect(pprof(["deep.data", "--repair"], "-raw")).toContain("(descend [joined])");
  });

  test.each(["folded", "script"])("--no-marks leaves the marks out of %s, and nothing else", (format) => {
    const text = (...args) => stacks(folder, "fp.data", "--tail-calls", "--format", format, ...args);
    const read = format === "folded" ? parseFolded : String;
    expect(text()).toMatch(MARK);
    expect(read(text("--no-marks"))).toEqual(read(text().replace(MARK, "")));
  });

  test("pprof and speedscope keep events apart", () => {
    const { profiles } = speedscope("two.data", "--weight", "samples");
    for (const event of ["cpu-clock", "task-clock"]) {
      const expected = expectedStacks(["two.data", "--event", event]);
      const column = [...pprofStacks(["two.data"], `-sample_index=${event}_samples`)];
      expect(new Map(column.filter(([, count]) => count > 0))).toEqual(expected);
      const own = profiles.filter(({ name }) => name.endsWith(`: ${event} samples`));
      expect(sum(own.map(({ endValue }) => endValue))).toBe(sum([...expected.values()]));
    }
  });

  test("svg gives a function one box, and says how much of it was added", async () => {
    stacks(folder, "fp.data", "--repair", "--weight", "samples", "-o", "flame.svg");
    const samples = samplesOf(folder, "fp.data", "--repair");
    const added = samples.filter(({ frames }) => frames.some((at) => at.symbol === "mid" && at.origin === "inferred"));
    const titles = await svgTitles("flame.svg");
    expect(titles[0]).toBe(`all (${samples.length} samples, 100%)`);
    expect(titles.filter((title) => title.startsWith("mid "))).toEqual([
      expect.stringContaining(`; ${added.length} inferred)`),
    ]);
  });
});

describe("awkward names", () => {
  const shown = AWKWARD_NAMES.map(printable);

  test("flamegraph.pl reads every folded stack whole", async () => {
    const input = stacks(folder, "awkward.txt", "--format", "folded");
    expect(linesOf(input).map((line) => line.split(";").length)).toEqual(shown.map(() => 3));
    writeFileSync(join(folder, "theirs.svg"), run("perl", [FLAMEGRAPH], { input }));
    expect(await svgTitles("theirs.svg")).toEqual(
      expect.arrayContaining([
        "main (5 samples, 100.00%)",
        "step_2 (1 samples, 20.00%)",
        "([u8: 4] as Sum)::sum (1 samples, 20.00%)",
      ]),
    );
  });

  test("they stay text in the other formats", async () => {
    const expected = tally(shown.map((name) => [`main|${name}`, 1]));
    expect(pprofStacks(["awkward.txt"])).toEqual(expected);
    expect(speedscope("awkward.txt", "--weight", "samples").stacks).toEqual(expected);
    expect(samplesOf(folder, "awkward.txt").map(({ frames }) => frames[0].symbol)).toEqual(AWKWARD_NAMES);
    expect(stacks(folder, "awkward.txt", "--format", "script")).toContain("\\x07 bell");
    stacks(folder, "awkward.txt", "-o", "awkward.svg");
    const titles = shown.map((name) => `${name} (1,000 nanoseconds, 20.0%)`);
    expect(await svgTitles("awkward.svg")).toEqual(expect.arrayContaining(titles));
  });
});
