import { expect, test } from "vitest";
import { draw, drawingBoard } from "../support/drawn/index.ts";

const drawProgram = drawingBoard();

/** The first sample, repaired. */
async function repaired(drawing, ...samples) {
  return (
    await drawProgram(drawing)
      .walked(...samples)
      .repaired()
  )[0];
}

test("the one function that fits is put back, with its own return address", async () => {
  const program = drawProgram(`
    main: frame, call mid
    mid:  frame, call other, call leaf
    other: frame
    leaf: work
  `);
  const [mended] = await program.walked("leaf mid main").samples({ repair: true });
  const [unwound] = await program.copied("leaf mid main").samples();
  expect(mended.verdict).toBe("whole");
  expect(mended.frames[1]).toEqual({ ...unwound.frames[1], origin: "inferred", evidence: "confirmed" });
});

test("with two calls that fit, the function is known but not the call", async () => {
  const program = drawProgram(`
    main: frame, call mid
    mid:  frame, call leaf, call leaf
    leaf: work
  `);
  const [{ verdict, frames }] = await program.walked("leaf mid#2 main").samples({ repair: true });
  expect([verdict, frames[1].symbol, frames[1].evidence]).toEqual(["whole", "mid", "consistent"]);
});

test("the search goes through frameless callers, and through no others", async () => {
  const drawing = `
    main:   frame, call mid
    mid:    frame, call bare, call framed, call dirty
    bare:   reserve 8, call leaf
    framed: frame, call leaf
    dirty:  reuse, call leaf
    leaf:   work
  `;
  expect(await repaired(drawing, "leaf bare mid main")).toBe("whole: leaf +bare +mid main");
});

const FORK = `
  main:  frame, call mid
  mid:   frame, call left, call right
  left:  reserve 8, call inner
  right: reserve 8, call inner
  inner: reserve 8, call leaf
  leaf:  work
`;

test("of two paths, only what they share is put back", async () => {
  expect(await repaired(FORK, "leaf inner left mid main")).toBe("broken skipped-caller: leaf +inner +mid main");
});

test.each([
  [4, 0, "broken skipped-caller: leaf +inner +mid main"],
  [5, 0, "plausible: leaf +inner +left +mid main"],
  [5, 1, "broken skipped-caller: leaf +inner +mid main"],
])("with %i samples on one path and %i on the other", async (left, right, stack) => {
  const others = [
    { stack: "left mid main", times: left },
    { stack: "right mid main", times: right },
  ];
  expect(await repaired(FORK, "leaf inner left mid main", ...others)).toBe(stack);
});

test("frameless recursion may have any depth", async () => {
  const drawing = `
    main:  frame, call mid
    mid:   frame, call again
    again: reserve 8, call again, call leaf
    leaf:  work
  `;
  expect(await repaired(drawing, "leaf again again mid main")).toBe("broken skipped-caller: leaf +mid main");
});

test("a call through a pointer to the leaf is plausible at best", async () => {
  const drawing = `
    main: frame, call mid
    mid:  frame, call *
    leaf: work
    data: leaf
  `;
  expect(await repaired(drawing, "leaf mid main")).toBe("plausible: leaf +mid main");
});

const POINTED = `
  main:   frame, call *
  first:  frame, call leaf
  second: frame, call leaf
  leaf:   work
  data:   first second
`;

test("other samples show what a pointer holds", async () => {
  expect(await repaired(POINTED, "leaf second main")).toBe("broken skipped-caller: leaf main");
  expect(await repaired(POINTED, "leaf second main", "second main")).toBe("plausible: leaf +second main");
});

test("tail-called functions are added on request, where one chain of jumps fits", async () => {
  const program = drawProgram(`
    main:  frame, call jumps, call forks
    jumps: jump leaf
    forks: branch north, jump south
    north: jump leaf
    south: jump leaf
    leaf:  frame
  `);
  const recording = program.walked("leaf main#1", "leaf main#2");
  expect(await recording.repaired()).toEqual(["whole: leaf main", "whole: leaf main"]);
  expect(await recording.repaired({ tailCalls: true })).toEqual(["whole: leaf ^jumps main", "whole: leaf main"]);
});

const CALLS_POINTER = "main: frame, call mid \n mid: frame, call leaf, call * \n leaf: work \n";

test.each([
  ["the leaf", "data: leaf", "plausible"],
  ["a frameless caller of the leaf", "rival: reserve 8, call leaf \n data: rival", "plausible"],
  ["a function that jumps to one", "far: frame, jump rival \n rival: reserve 8, call leaf \n x: take far", "plausible"],
  ["a caller with a frame", "rival: frame, call leaf \n data: rival", "whole"],
  ["nothing that leads to the leaf", "rival: reserve 8, call leaf \n other: work \n data: other", "whole"],
])("a direct path beside a pointer that may hold %s", async (_, rest, verdict) => {
  const [sample] = await drawProgram(CALLS_POINTER + rest)
    .walked("leaf mid main")
    .samples({ repair: true });
  expect(draw(sample)).toBe(`${verdict}: leaf +mid main`);
  expect(sample.frames[1].evidence).toBe(verdict === "whole" ? "confirmed" : "consistent");
});

test.each([
  ["jump leaf", "plausible"],
  ["frame, call leaf", "whole"],
])("a direct path beside a signal handler that does: %s", async (handler, verdict) => {
  const drawing = `
    main:    frame, take handler, call signal, call mid
    signal:  frame
    handler: ${handler}
    mid:     frame, call leaf
    leaf:    work
  `;
  expect(await repaired(drawing, "leaf mid main")).toBe(`${verdict}: leaf +mid main`);
});

test("a path to a function that keeps data in the frame pointer proves nothing", async () => {
  const drawing = "main: frame, call mid \n mid: frame, call leaf \n leaf: reuse";
  expect(await repaired(drawing, { chain: "leaf main __libc_start_main _start" })).toBe("plausible: leaf +mid main");
});

test("a cold part is not taken for its function because it alone calls through a pointer", async () => {
  const drawing = `
    main:     frame, call mid
    mid:      frame, branch mid.cold, call relay
    mid.cold: call *, trap
    relay:    reserve 8, call *
    leaf:     work
    data:     leaf
  `;
  expect(await repaired(drawing, "leaf relay mid main")).toBe("broken skipped-caller: leaf +mid main");
});
