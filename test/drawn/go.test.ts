import { expect, test } from "vitest";
import { drawingBoard } from "../support/drawn/index.ts";

const drawProgram = drawingBoard();
const program = drawProgram(`
  main:                  frame
  runtime.goexit:        work, call *, trap
  main.main:             frame, call main.spin
  main.spin:             frame, work, work, work
  runtime.asyncPreempt:  frame, call runtime.asyncPreempt2
  runtime.asyncPreempt2: frame, call runtime.mcall
  runtime.mcall:         work, zero, call *, trap
  runtime.park_m:        frame, call runtime.gogo
  runtime.gogo:          reuse, work
`);
const INTERRUPTED = "main.spin@6 main.main runtime.goexit";

test("a function that leaves the goroutine's stack is a root only once it calls out", async () => {
  const recording = program.walked(
    { chain: "runtime.park_m runtime.mcall" },
    { chain: `runtime.mcall runtime.asyncPreempt ${INTERRUPTED}` },
  );
  expect(await recording.drawn()).toEqual([
    "whole: runtime.park_m runtime.mcall",
    "broken skipped-caller: runtime.mcall runtime.asyncPreempt main.spin main.main runtime.goexit",
  ]);
  expect((await recording.repaired())[1]).toBe(
    "whole: runtime.mcall +runtime.asyncPreempt2 runtime.asyncPreempt main.spin main.main runtime.goexit",
  );
});

test("beyond a break, an interrupted instruction is junk only if no injected call lies below it", async () => {
  const [preempted, stray] = await program
    .walked(
      { chain: `runtime.gogo runtime.asyncPreempt ${INTERRUPTED}` },
      { chain: `runtime.gogo main.main ${INTERRUPTED}` },
    )
    .samples();
  expect(preempted.verdict).toBe("broken");
  expect(preempted.causes).not.toContain("junk-frames");
  expect(stray.causes).toContain("junk-frames");
});
