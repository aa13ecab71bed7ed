import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { drawingBoard } from "../support/drawn/index.ts";

const drawProgram = drawingBoard();

const DRAWING = `
  main:        frame, call top, call recurse, call jumps, call by_pointer, call hot, call other, spawn worker
  top:         frame, call mid
  mid:         frame, call leaf, call bare, call dirty, call bystander
  leaf:        frame
  bare:        work
  dirty:       reuse 1
  bystander:   frame
  recurse:     frame, call recurse, call leaf
  jumps:       frame, jump leaf
  by_pointer:  frame, call *
  hot:         frame, branch hot.cold
  hot.cold:    call leaf, trap
  other:       frame, call stranger
  stranger:    frame
  worker:      frame, call leaf
  handler:     frame, call leaf
  data:        leaf handler
`;
const program = drawProgram(DRAWING);
const walked = async (sample) => (await program.walked(sample).drawn())[0];

describe("true frame-pointer chains", () => {
  test.each([
    "leaf mid top main",
    "leaf recurse recurse recurse main",
    "leaf main#3",
    "leaf by_pointer main",
    "leaf hot.cold main",
    "hot.cold main",
  ])("%s", async (stack) => {
    expect(await walked(stack)).toBe(`whole: ${stack.replace(/#\d/, "")}`);
  });

  test("a thread's", async () => {
    expect(await walked({ stack: "leaf worker start_thread", tid: 8 })).toBe("whole: leaf worker start_thread");
  });

  test("each frame is confirmed", async () => {
    const [{ frames }] = await program.walked("leaf mid top main").samples();
    expect(frames.map(({ origin, evidence }) => `${origin} ${evidence}`)).toEqual(Array(6).fill("recorded confirmed"));
  });

  test("junk beyond the root is reported, and does no harm", async () => {
    expect(await walked({ chain: "leaf mid top main 0x123456" })).toBe("whole junk-frames: leaf mid top main !?");
  });
});

describe("faulty frame-pointer chains", () => {
  test.each([
    ["a leaf with no frame", "bare mid top main", "broken skipped-caller: bare top main"],
    ["a prologue", "leaf@1 mid top main", "broken skipped-caller: leaf top main"],
    ["an epilogue", "leaf@6 mid top main", "broken skipped-caller: leaf top main"],
    ["a reused frame pointer", "dirty mid top main", "broken no-frame-pointer: dirty"],
    ["a signal", "leaf handler sigreturn mid top main", "plausible signal-gap: leaf handler sigreturn top main"],
  ])("%s", async (_, stack, judged) => {
    expect(await walked(stack)).toBe(judged);
  });

  test.each([
    ["zeros", "dirty 0 0", "broken no-frame-pointer zero-frames: dirty !? !?"],
    ["an unmapped address", "dirty 0x123456", "broken junk-frames no-frame-pointer: dirty !?"],
    ["code that follows no call", "leaf mid@4 top main", "broken junk-frames: leaf !mid top main"],
    ["a stale frame", "dirty recurse main", "broken no-frame-pointer: dirty recurse main"],
    ["a call that leads elsewhere", "leaf other main", "broken impossible-call: leaf !other main"],
    ["a sample in no mapping", "0x123456 mid top main", "unknown no-mapping: ? mid top main"],
  ])("%s", async (_, chain, judged) => {
    expect(await walked({ chain })).toBe(judged);
  });

  test("a sound chain that stops short of the deepest met a page that could not be read", async () => {
    const [stopped] = await program.walked({ chain: "leaf mid" }, "leaf mid top main").drawn();
    expect(stopped).toBe("broken unread-stack: leaf mid");
  });

  test("what follows a derailment is not believed", async () => {
    const recording = program.walked({ chain: "dirty recurse main" });
    const [{ frames }] = await recording.samples();
    expect(frames.map(({ evidence }) => evidence)).toEqual(["confirmed", "unchecked", "unchecked"]);
    expect(await recording.repaired()).toEqual(["broken no-frame-pointer: dirty"]);
  });

  test("recursion up to the depth limit is no loop", async () => {
    expect(await walked(`leaf${" recurse".repeat(200)} main`)).toBe(`broken max-stack: leaf${" recurse".repeat(126)}`);
  });

  test("a frame that points to itself is one", async () => {
    const change = (cpu) => cpu.write(cpu.registers[6], cpu.registers[6]);
    const recording = program.walked({ stack: "leaf mid top main", change });
    expect((await recording.drawn())[0]).toMatch(/^broken cycle.*: leaf mid( !mid){125}$/);
    expect((await recording.repaired())[0]).toMatch(/^broken .*: leaf mid$/);
  });
});

test("without its binary, a stack is unknown", async () => {
  const gone = drawProgram(DRAWING);
  const recording = gone.walked("leaf mid top main");
  rmSync(gone.path);
  expect(await recording.drawn()).toEqual(["unknown missing-binary: ? ? ? ? ? ?"]);
});

test("the report counts verdicts, and blames the function at fault", async () => {
  const recording = program.walked({ stack: "leaf mid top main", times: 3 }, "bare mid top main", "dirty mid top main");
  const { verdicts, repair } = await recording.report();
  expect(verdicts).toEqual({ whole: 3, plausible: 0, broken: 2, unknown: 0 });
  expect(repair.verdicts).toEqual({ whole: 4, plausible: 0, broken: 1, unknown: 0 });
  const { culprits } = await recording.finding("no-frame-pointer");
  expect(culprits).toEqual([{ module: program.path, function: "dirty", samples: 1 }]);
});

describe("a cold part that no jump of the callee leads to", () => {
  const drawing = (traits) => `
    main:        frame, call outer, call other
    outer:       frame, call inner
    inner:       frame, call leaf
    inner.cold:  ${traits} call leaf, trap
    other:       frame
    leaf:        frame
  `;
  const verdictOf = async (traits, chain) =>
    (await drawProgram(drawing(traits)).walked({ chain }).samples())[0].verdict;

  test("is believed under a call to the function that it is named after", async () => {
    expect(await verdictOf("", "inner.cold outer main")).toBe("whole");
  });

  test("is refuted under a call to another", async () => {
    expect(await verdictOf("", "inner.cold main")).toBe("broken");
  });

  test("cannot be checked without its name", async () => {
    expect(await verdictOf("unnamed,", "inner.cold main")).toBe("plausible");
  });
});
