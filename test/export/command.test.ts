import { linkSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { Profile } from "pprof-format";
import { beforeAll, describe, expect, test } from "vitest";
import { CallTree, ROOT } from "../../src/query/call-tree.ts";
import { CLI, perf, perfRefused, run, scratchFolder, stackproof } from "../support/tools.ts";
import { linesOf, parseFolded, recordShapes, samplesOf, stacks, sum, tally, writeAwkwardText } from "./support.ts";

const folder = scratchFolder();
const read = (name) => readFileSync(join(folder, name), "utf8");

function refusal(...args) {
  const { status, stdout, stderr } = stackproof(folder, ["stacks", ...args]);
  expect([status, stdout]).toEqual([2, ""]);
  return stderr;
}

/** The number of samples in each format's export. */
function totals(...args) {
  const text = (format) => stacks(folder, ...args, "--weight", "samples", "--format", format);
  stacks(folder, ...args, "-o", "totals.pb.gz");
  const { sample } = Profile.decode(gunzipSync(readFileSync(join(folder, "totals.pb.gz"))));
  return [
    sum(samplesOf(folder, ...args).map(({ samples }) => samples ?? 1)),
    text("script").split("\n\n").length - 1,
    sum([...parseFolded(text("folded")).values()]),
    sum(sample.map(({ value }) => Number(value[0]))),
    sum(JSON.parse(text("speedscope")).profiles.map(({ endValue }) => endValue)),
    Number(/>([\d,]+) samples/.exec(text("svg"))[1].replaceAll(",", "")),
  ];
}

beforeAll(() => writeAwkwardText(folder));

test.each([
  ["a.jsonl", "jsonl"],
  ["a.script", "script"],
  ["a.folded", "folded"],
  ["a.speedscope.json", "speedscope"],
  ["A.SVG", "svg"],
])("%s implies %s", (name, format) => {
  expect(stacks(folder, "awkward.txt", "-o", name)).toBe("");
  expect(read(name)).toBe(stacks(folder, "awkward.txt", "--format", format));
});

test("--format wins over the extension, and an unknown extension needs it", () => {
  stacks(folder, "awkward.txt", "-o", "b.svg", "--format", "folded");
  expect(parseFolded(read("b.svg")).size).toBe(5);
  expect(refusal("awkward.txt", "-o", "b.xyz")).toContain("implies no format");
});

test("the input is never overwritten, under any name", () => {
  const before = read("awkward.txt");
  linkSync(join(folder, "awkward.txt"), join(folder, "link.txt"));
  expect(refusal("awkward.txt", "-o", "link.txt")).toContain("is the input");
  expect(read("awkward.txt")).toBe(before);
});

test("no samples give an empty export in every format", () => {
  expect(totals("awkward.txt", "--tid", "1")).toEqual(Array(6).fill(0));
});

test("output much larger than a chunk survives a slow reader and a closed pipe", () => {
  const sample = (index) =>
    `app 7 1.000001: 1 cpu-clock: \n\t${index.toString(16).padStart(16)} f${"x".repeat(200)}${index}+0x0 (/a)\n\n`;
  writeFileSync(join(folder, "many.txt"), Array.from({ length: 5000 }, (_, index) => sample(5000 + index)).join(""));
  expect(totals("many.txt")).toEqual(Array(6).fill(5000));
  const piped = (reader) =>
    run("bash", ["-o", "pipefail", "-c", `"$0" "$1" stacks many.txt | ${reader}`, process.execPath, CLI], {
      cwd: folder,
    });
  stacks(folder, "many.txt", "-o", "many.jsonl");
  expect(piped("(sleep 1; cat)")).toBe(read("many.jsonl"));
  expect(linesOf(piped("head -1"))).toHaveLength(1);
});

describe.skipIf(perfRefused)("with recordings", () => {
  beforeAll(() => recordShapes(folder));

  test.each(["folded", "svg"])("%s refuses to mix events, and keeps the earlier output", (format) => {
    writeFileSync(join(folder, "kept"), "earlier");
    expect(refusal("two.data", "--format", format, "-o", "kept")).toContain("--event: cpu-clock, task-clock");
    expect(read("kept")).toBe("earlier");
    expect(readdirSync(folder).filter((name) => name.endsWith(".tmp"))).toEqual([]);
    expect(stacks(folder, "two.data", "--format", format, "--event", "task-clock")).toContain("derail");
  });

  test("rows of perf report text count as the samples that they stand for", () => {
    writeFileSync(
      join(folder, "report.txt"),
      perf(folder, ["report", "-i", "fp.data", "--stdio", "-n", "--no-children"]),
    );
    const count = linesOf(perf(folder, ["script", "-i", "fp.data", "-G", "-F", "tid"])).length;
    expect(samplesOf(folder, "report.txt").length).toBeLessThan(count);
    expect(totals("report.txt", "--repair")).toEqual(Array(6).fill(count));
  });
});

test("a call tree lists every path once, in order, with its weight", () => {
  const names = ["d", "b", "a", "c"];
  const paths = fc.array(
    fc.tuple(fc.array(fc.nat(3), { minLength: 1, maxLength: 6 }), fc.integer({ min: 1, max: 99 })),
  );
  const spelled = (path) => path.map((label) => names[label]).join("");
  const holds = (rows) => {
    const tree = new CallTree();
    for (const [path, weight] of rows)
      tree.self.add(
        path.reduce((node, label) => tree.child(node, label), ROOT),
        weight,
      );
    const listed = [...tree.preorder(names)].map((node) => [spelled(tree.path(node)), tree.self.get(node)]);
    const expected = [...tally(rows.map(([path, weight]) => [spelled(path), weight]))];
    expect(listed.filter(([, weight]) => weight > 0)).toEqual(expected.sort(([a], [b]) => (a < b ? -1 : 1)));
    expect(tree.totals()[ROOT]).toBe(sum(rows.map(([, weight]) => weight)));
  };
  fc.assert(fc.property(paths, holds), { seed: 4 });
});

test("folded drops the template arguments of very long names, unless told to keep them", () => {
  const argument = `std::vector<${"Item".repeat(60)}>`;
  const name = `Table<${argument}>::operator<<(Key<int> const&)`;
  writeFileSync(join(folder, "long.txt"), `app 7 1.0: 1 cpu-clock: \n\t2001 ${name}+0x1 (/nowhere/app)\n\n`);
  expect(stacks(folder, "long.txt", "--format", "folded")).toBe("app;Table<...>::operator<<(Key<...> const&) 1\n");
  expect(stacks(folder, "long.txt", "--format", "folded", "--full-names")).toBe(`app;${name} 1\n`);
});
