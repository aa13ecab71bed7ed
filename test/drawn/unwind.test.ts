import { expect, test } from "vitest";
import { drawingBoard } from "../support/drawn/index.ts";

const drawProgram = drawingBoard();

const program = drawProgram(`
  main:     frame, call dirty, call large, call assembly, call lost, call other, spawn worker
  dirty:    reuse, reserve 40, call bare, call naked, call misruled
  bare:     reserve 24, call leaf
  leaf:     frame
  large:    reserve 9000, call leaf
  assembly: untabled, frame, call leaf
  lost:     untabled, reuse, call leaf
  naked:    untabled, work
  misruled: rules 0e10, bytes 90, work
  other:    frame, call dirty
  worker:   reserve 8, call leaf
  handler:  reserve 8, call leaf
  data:     handler
`);
const copied = async (sample) => (await program.copied(sample).drawn())[0];

test.each([
  ["whatever the frame pointer holds", "leaf bare dirty main"],
  ["at a function's first instruction", "leaf@0 bare dirty main"],
  ["in a prologue", "leaf@1 bare dirty main"],
  ["in an epilogue, whose rules name a slot that is gone", "leaf@6 bare dirty main"],
  ["by frame pointer where there are no tables", "leaf assembly main"],
  ["through a signal frame", "leaf handler sigreturn bare dirty main"],
  ["at the first instruction of a leaf with no tables", "naked@0 dirty main"],
])("a copy is unwound %s", async (_, stack) => {
  expect(await copied(stack)).toBe(`whole: ${stack.replace(/@\d/, "")}`);
});

test("a thread's copy is unwound to its start", async () => {
  expect(await copied({ stack: "leaf worker start_thread", tid: 8 })).toBe("whole: leaf worker start_thread");
});

test.each([
  ["a frame larger than the copy", "leaf large main", "broken short-dump: leaf large"],
  ["no tables and no frame pointer", "leaf lost main", "broken no-unwind-info: leaf lost"],
  ["a return address found by looking", "naked@1 dirty main", "plausible: naked dirty main"],
  ["a leaf whose rule is wrong", "misruled dirty main", "plausible: misruled dirty main"],
])("%s", async (_, stack, judged) => {
  expect(await copied(stack)).toBe(judged);
});

test("a copy that the kernel cut short is not told to be larger", async () => {
  const recording = program.copied({ stack: "leaf bare dirty main", copied: 56 });
  expect(await recording.drawn()).toEqual(["broken unread-stack: leaf bare dirty"]);
  expect((await recording.finding("unread-stack")).advice).not.toMatch(/dwarf,\d/);
});

test("an unwound frame must pass the call check too", async () => {
  expect(await copied("leaf other main")).toBe("broken impossible-call: leaf !other main");
});

test("a rule that reads the red zone is followed if the frame holds the same word, and is named if not", async () => {
  // The CFA is 8 more than the word at rsp - 8.
  const hashing = drawProgram("main: frame, call hash \n hash: reserve 64, rules 0f057778062308");
  const change = (cpu) => cpu.write(cpu.sp + 16, cpu.sp + 64);
  expect(await hashing.copied({ stack: "hash main", change }, "hash main").drawn()).toEqual([
    "plausible red-zone: hash main",
    "broken red-zone: hash",
  ]);
});
