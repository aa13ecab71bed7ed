import { describe, expect, test } from "vitest";
import { drawingBoard } from "../support/drawn/index.ts";

const drawProgram = drawingBoard();
const onThread = (stack) => ({ stack: `${stack} start_thread`, tid: 8 });
const verdicts = async (recording) => (await recording.samples()).map(({ verdict }) => verdict);

describe("a thread's function, where the stack stops at it", () => {
  const WORKER = "worker: reuse, reserve 9000\n";

  test.each(["walked", "copied"])("is a root if it has no other use (%s)", async (mode) => {
    const program = drawProgram(`${WORKER} main: frame, spawn worker`);
    expect(await program[mode](onThread("worker")).drawn()).toEqual(["whole: worker"]);
  });

  test.each(["walked", "copied"])("is one only on a spawned thread, if main calls it too (%s)", async (mode) => {
    const program = drawProgram(`${WORKER} main: frame, spawn worker, call * \n data: worker`);
    expect(await verdicts(program[mode](onThread("worker"), "worker main"))).toEqual(["whole", "broken"]);
  });

  test.each([
    ["through a table", "pool: frame, call * \n data: worker"],
    ["through a pointer that code takes", "pool: frame, take worker, call *"],
    ["directly", "pool: frame, call worker"],
  ])("is none if another thread may call it %s", async (_, pool) => {
    const program = drawProgram(`${WORKER} main: frame, spawn worker, spawn pool \n ${pool}`);
    expect(await verdicts(program.walked(onThread("worker pool")))).toEqual(["broken"]);
  });
});

describe("main, where the stack stops at it", () => {
  test("is a root if it has no other use", async () => {
    expect(await drawProgram("main: reuse").walked("main").drawn()).toEqual(["whole: main"]);
  });

  test.each([
    ["calls", "again: frame, call main"],
    ["stores", "again: frame, call * \n data: main"],
    ["takes", "again: frame, take main, call *"],
  ])("is none if the program %s it", async (_, again) => {
    const program = drawProgram(`main: reuse, call again \n ${again}`);
    expect(await program.walked("main again main").drawn()).toEqual(["broken no-frame-pointer: main"]);
    expect(await program.copied("main again main").drawn()).toEqual(["whole: main again main"]);
  });

  test("does not hide a gap further out", async () => {
    const program = drawProgram("main: frame, call mid \n mid: frame, call bare \n bare: reserve 8, call main");
    expect(await program.walked("main bare mid main").drawn()).toEqual(["broken skipped-caller: main bare main"]);
  });
});

describe("a stub that zeroes the frame pointer", () => {
  const judged = (stub, mode) => {
    const program = drawProgram(`main: frame, call stub \n job: frame \n stub: ${stub}`);
    return program[mode]("job stub main").drawn();
  };

  test.each(["walked", "copied"])("is a root (%s)", async (mode) => {
    expect(await judged("untabled, zero, call job, trap", mode)).toEqual(["whole: job stub"]);
  });

  test("is none if it goes on to return", async () => {
    expect(await judged("reuse, zero, call job", "walked")).toEqual(["broken no-frame-pointer: job stub"]);
  });
});

test("frames beyond a fiber's root are dead, however well they hang together", async () => {
  const program = drawProgram(`
    main:        frame, call set_up
    set_up:      frame, call create
    create:      frame, call makecontext
    makecontext: frame, take fiber_exit
    fiber_exit:  trap
    fiber:       frame
  `);
  const recording = program.walked({ chain: `fiber ${program.addressOf("fiber_exit")} set_up main` });
  expect(await recording.drawn()).toEqual(["whole junk-frames: fiber fiber_exit !set_up !main"]);
  expect(await recording.repaired()).toEqual(["whole: fiber fiber_exit"]);
});

test("a function of the program's own is no root for its name", async () => {
  const program = drawProgram("main: frame, call thread_start \n thread_start: reuse");
  expect(await program.walked("thread_start main").drawn()).toEqual(["broken no-frame-pointer: thread_start"]);
});

test("a symbol with no size ends where its code does", async () => {
  const program = drawProgram(`
    main:   frame, call named, call hidden
    named:  untabled, unsized, frame
    hidden: untabled, unnamed, frame
  `);
  const samples = await program.walked("named main", "hidden main").samples();
  const address = program.addressOf("hidden").toString(16);
  expect(samples.map(({ frames }) => frames[0].symbol)).toEqual(["named", expect.stringContaining(`+0x${address}`)]);
});
