import { readFileSync, rmSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { check, diff, InputError, stacks, top } from "../../src/index.ts";
import { fixRecording, writeFixed } from "../../src/judge/fix/fix.ts";
import { withProfiles } from "../../src/judge/load.ts";
import { STORED_DETAIL } from "../../src/judge/write/detail.ts";
import { BLOCK_ROWS } from "../../src/profile/sample-blocks.ts";
import { writeAtomically } from "../../src/util/atomic-file.ts";
import { draw, drawingBoard } from "../support/drawn/index.ts";
import { expectStacksAsJudged } from "../support/judged.ts";

const drawProgram = drawingBoard();
const DRAWING = `
  main:  frame, call left, call right, call walk, call hop
  left:  frame, call leaf, call wild, call walk, work
  right: frame, call other, call walk, work
  walk:  frame, call walk, call other, call bare
  hop:   jump other
  other: frame, work
  bare:  work
  wild:  reuse, work
  leaf:  work
`;
const STACKS = [
  "leaf left main",
  "wild left main",
  "left main",
  "other right main",
  "other main#4",
  ...["left main", "right main", "main"].flatMap((outer) =>
    ["other walk", "bare walk", "bare walk walk", "other walk walk walk"].map((inner) => `${inner} ${outer}`),
  ),
];
const KERNEL = [-5000n, -6000n];
const everyStack = STACKS.flatMap((stack, at) => [
  { stack, times: 1 + at, period: 10 + at },
  { stack, tid: 8, kernel: at % 2 ? KERNEL : undefined },
]);

/** As `record` stores it: with both views. */
async function stored({ path, options }) {
  await withProfiles(path, options, async (source, { input }) =>
    writeAtomically(`${path}.stored`, async (file) => writeFixed(input, await source(STORED_DETAIL), file, {})),
  );
  return `${path}.stored`;
}

async function all(file, options) {
  const samples = [];
  for await (const sample of stacks(file, options)) samples.push(sample);
  return samples;
}

const nameless = (answer, file) => JSON.parse(JSON.stringify(answer).replaceAll(file, "FILE"));

async function answers(file, options) {
  const questions = [
    top(file, options),
    top(file, { ...options, repair: false, by: "thread" }),
    top(file, { ...options, by: "line", weight: "samples" }),
    top(file, { ...options, callers: "walk" }),
    diff(file, file, options),
    all(file, options),
    all(file, { ...options, repair: true }),
    all(file, { ...options, tailCalls: true }),
  ];
  return nameless(await Promise.all(questions), file);
}

test("stacks that are put together from pieces are those that judging each in full gives", async () => {
  const program = drawProgram(DRAWING);
  const sample = fc.record({
    stack: fc.constantFrom(...STACKS),
    tid: fc.constantFrom(7, 8),
    kernel: fc.constantFrom(undefined, KERNEL),
  });
  const property = fc.asyncProperty(
    fc.array(sample, { minLength: 1, maxLength: 40, size: "max" }),
    fc.constantFrom("walked", "copied"),
    (samples, method) => {
      const { path, options } = program[method](...samples);
      return expectStacksAsJudged(path, options);
    },
  );
  await fc.assert(property, { seed: 24, numRuns: 30 });
});

test("a stored profile gives the same answers in both views, with its binary gone", async () => {
  const program = drawProgram(DRAWING);
  const recording = program.walked(...everyStack);
  const { path, options } = recording;
  const file = await stored(recording);
  const expected = [await answers(path, options), nameless(await check(path, options), path)];
  expect(expected[0][7].map(draw)).toContain("whole: other ^hop main");
  expect(expected[1].findings.map(({ cause }) => cause)).toEqual(
    expect.arrayContaining(["skipped-caller", "no-frame-pointer"]),
  );
  rmSync(program.path);
  expect([await answers(file, options), nameless(await check(file, options), file)]).toEqual(expected);
});

test("samples past the first block keep their own stacks and periods", async () => {
  const recording = drawProgram(DRAWING).walked(
    { stack: "left main", times: BLOCK_ROWS + 10, period: 2 },
    { stack: "other right main", times: 50, period: 3 },
  );
  for (const file of [recording.path, await stored(recording)]) {
    const { functions } = await top(file, { ...recording.options, time: `${(BLOCK_ROWS + 10) / 1000}us-` });
    expect(functions.filter(({ self }) => self > 0)).toMatchObject([{ function: "other", self: 150 }]);
  }
});

test("filters take the same samples from a stored profile, and check counts only those", async () => {
  const recording = drawProgram(DRAWING).walked(...everyStack);
  const [file, options] = [await stored(recording), { ...recording.options, tids: [8] }];
  expect(await answers(file, options)).toEqual(await answers(recording.path, options));
  const counts = ({ samples, filteredOut, verdicts, findings, repair }) => ({
    ...{ samples, filteredOut, verdicts, repaired: repair.verdicts },
    findings: findings
      .filter(({ example }) => example.length)
      .map(({ cause, samples, culprits }) => [cause, samples, culprits]),
    shifts: repair.shifts.toSorted((a, b) => a.function.localeCompare(b.function)),
  });
  const report = await check(file, options);
  expect(report.samples).toBe(STACKS.length);
  expect(counts(report)).toEqual(counts(await check(recording.path, options)));
  await expect(top(file, { events: ["cycles"] })).rejects.toThrow("has no event called cycles");
});

test("a file from fix shows the repaired stacks as its own, whether its input had a profile or not", async () => {
  const recording = drawProgram(DRAWING).walked(...everyStack);
  const { repair } = await recording.report();
  for (const input of [recording.path, await stored(recording)]) {
    await fixRecording(input, `${input}.fixed`, recording.options);
    const report = await check(`${input}.fixed`);
    expect(report).toMatchObject({ verdicts: repair.verdicts, repair: { shifts: [] }, events: [{ stacks: "fixed" }] });
    expect(report.findings.map(({ cause }) => cause)).not.toContain("skipped-caller");
    expect((await all(`${input}.fixed`)).map(draw)).toEqual(await recording.repaired());
  }
});

describe("a profile that is not as it was written", async () => {
  const recording = drawProgram(DRAWING).walked(...everyStack);
  const file = await stored(recording);
  const bytes = readFileSync(file);
  const start = bytes.length - 24 - bytes.readUInt32LE(bytes.length - 24);
  const changed = (contents) => {
    writeFileSync(`${file}.changed`, contents);
    return `${file}.changed`;
  };

  test("is refused as damaged, or gives the right answers", async () => {
    const expected = await answers(file);
    let refused = 0;
    const property = fc.asyncProperty(
      fc.integer({ min: start, max: bytes.length - 21 }),
      fc.integer({ min: 1, max: 255 }),
      async (at, bits) => {
        const damaged = Buffer.from(bytes);
        damaged[at] ^= bits;
        const result = await answers(changed(damaged)).catch((error) => error);
        if (!(result instanceof Error)) return void expect(result).toEqual(expected);
        expect(result).toBeInstanceOf(InputError);
        expect(result.message).toMatch(/^the profile at the end of .* is damaged/);
        refused++;
      },
    );
    await fc.assert(property, { seed: 24, numRuns: 40 });
    expect(refused).toBeGreaterThan(10);
  });

  test("is refused if it is of a later version", async () => {
    const later = Buffer.from(bytes);
    later.writeUInt32LE(3, later.length - 20);
    await expect(top(changed(later))).rejects.toThrow("newer version of stackproof");
  });

  test("trusts no stack, and says why, if it was cut off", async () => {
    const warnings = [];
    const options = { ...recording.options, onWarning: (warning) => warnings.push(warning) };
    const report = await top(changed(bytes.subarray(0, start + 100)), options);
    expect(warnings).toEqual([expect.stringContaining("cut short or rewritten")]);
    expect(report).toMatchObject({ trusted: 0, total: (await top(file)).total });
  });
});
