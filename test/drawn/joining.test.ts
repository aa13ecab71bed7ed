import { expect, test } from "vitest";
import { drawingBoard } from "../support/drawn/index.ts";

const drawProgram = drawingBoard();

/** A copy holds three of the large frames. */
const program = drawProgram(`
  main:   frame, call first, call second, call deeper
  first:  reserve 8, call a
  second: reserve 8, call a
  deeper: reserve 72, call a
  a:      reserve 2504, call b
  b:      reserve 2504, call c
  c:      reserve 2504, call d
  d:      reserve 2504, call e
  e:      reserve 2504, call leaf
  leaf:   work
`);
const DEEP = "leaf e d c b a first main";
const CUT = "broken short-dump: leaf e d c b";
const LONGER = "broken joined short-dump: leaf e d c b &a";
const donors = (way, more) => [`e@0 d c b a ${way} main`, `d@0 c b a ${way} main`].map((stack) => ({ stack, ...more }));
const repaired = async (...samples) => (await program.copied(DEEP, ...samples).repaired())[0];

test("a cut stack gains the outer frames of other samples, step by step", async () => {
  expect((await program.copied(DEEP, ...donors("first")).drawn())[0]).toBe(CUT);
  expect(await repaired(donors("first")[0])).toBe(LONGER);
  expect(await repaired(...donors("first"))).toBe("plausible joined: leaf e d c b &a &first &main");
});

test("no caller is chosen where donors disagree", async () => {
  expect(await repaired(...donors("first"), ...donors("second"))).toBe(LONGER);
});

test("a donor must be of the same thread", async () => {
  expect(await repaired(...donors("first", { tid: 8, top: 0x7ff000000000 }))).toBe(CUT);
});

test("a donor must have the frames at the same addresses", async () => {
  expect(await repaired(...donors("deeper"))).toBe(CUT);
});

test("a donor must share three frames", async () => {
  expect(await repaired("d@0 c b a first main")).toBe(CUT);
});

test("donors give a size of copy that suffices", async () => {
  const { suggestion, advice } = await program.copied(DEEP, ...donors("first")).finding("short-dump");
  expect(suggestion.dumpSize).toBeGreaterThan(5 * 2512);
  expect(suggestion.dumpSize).toBeLessThanOrEqual(16384);
  expect(advice).not.toContain("at least");
});

test("with no other samples a stack stays cut, and the size is a lower bound", async () => {
  expect(await repaired()).toBe(CUT);
  const { suggestion, advice } = await program.copied(DEEP).finding("short-dump");
  expect(suggestion.dumpSize).toBeGreaterThan(8192);
  expect(advice).toContain("at least");
});

test("joined stacks are reported as a guess, and as no gain", async () => {
  const { findings, repair } = await program.copied({ stack: DEEP, times: 10 }, ...donors("first")).report();
  expect(findings.find(({ cause }) => cause === "joined")).toMatchObject({ samples: 11, severity: "note" });
  expect(repair.shifts).toEqual([]);
});

const walk = (flag, depth, phase) => `leaf${` walk=${flag}`.repeat(depth)} ${phase} main`;

test.each([
  ["the same register", 1, "call walk", /^plausible joined: .* &first &main$/],
  ["another register, and a rival caller", 2, "call walk", /^broken short-dump: leaf( walk)+$/],
  ["another register, but no rival caller", 2, "work", /^plausible joined: .* &first &main$/],
])("a cut stack whose frames saved %s", async (_, flag, second, stack) => {
  const phases = drawProgram(`
    main:   frame, call first
    first:  reserve 8, call walk
    second: reserve 8, ${second}
    walk:   save, reserve 1008, call walk, call leaf
    leaf:   work
  `);
  const recording = phases.copied(
    { stack: walk(flag, 11, "first"), times: 8 },
    { stack: walk(1, 7, "first"), times: 8 },
  );
  expect((await recording.repaired())[0]).toMatch(stack);
});

test.each([
  ["is cut too does not vouch for them", 10, /^broken short-dump: leaf( walk)+$/],
  ["shows its callers does", 7, /^plausible joined: .* &first &main$/],
])("one donor that saved what the cut stacks did and %s", async (_, depth, stack) => {
  const phases = drawProgram(`
    main:   frame, call first
    first:  reserve 8, call walk
    second: reserve 8, call walk
    walk:   save, reserve 1008, call walk, call leaf
    leaf:   work
  `);
  const recording = phases.copied(
    { stack: walk(2, 11, "first"), times: 8 },
    { stack: walk(1, 7, "first"), times: 20 },
    walk(2, depth, "first"),
  );
  expect((await recording.repaired())[0]).toMatch(stack);
});
