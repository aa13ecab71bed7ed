/**
 * Tests that draw a program and its stacks as text, and need neither perf nor a compiler.
 *
 *     const drawProgram = drawingBoard();
 *     const program = drawProgram(`
 *       main: frame, call mid
 *       mid:  frame, call leaf
 *       leaf: work
 *     `);
 *     await program.walked("leaf mid main").drawn();        // ["broken skipped-caller: leaf main"]
 *     await program.walked("leaf mid main").repaired();     // ["whole: leaf +mid main"]
 *     await program.copied("leaf mid main").drawn();        // ["whole: leaf mid main"]
 *
 * `assembler.ts` lists the instructions, and `processor.ts` the ways to write a frame.
 */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { check, stacks } from "../../../src/index.ts";
import { Field, fileFormat, Marker, rawRecord, TestEvent, USUAL_FIELDS, u32 } from "../perf-data-writer.ts";
import { scratchFolder } from "../scratch.ts";
import { assemble, TEXT } from "./assembler.ts";
import { BASE, link, PAGE } from "./elf.ts";
import { addressesOf, runTo } from "./processor.ts";

/** Every program has these. The C library keeps frame pointers here. */
const RUNTIME = `
  _start:            outermost, zero, take main, call __libc_start_main, trap
  __libc_start_main: frame, call *, trap
  pthread_create:    frame, take start_thread, call clone
  clone:             outermost, zero, call *, trap
  start_thread:      frame, call *, trap
  sigreturn:         untabled, sigreturn
`;
const OUTER_FRAMES = { main: ["__libc_start_main", "_start"], start_thread: ["clone"] };
const PID = 7;
const MAX_STACK = 127;
/** rbx, rbp, rsp and rip, in perf's order. */
const REGISTER_MASK = 0b1_1100_0010;
const BUILD_IDS = 2;
const ORIGIN_MARKS = { inferred: "+", joined: "&", "tail-call": "^" };

let files = 0;

function save(folder, name, bytes) {
  const path = join(folder, `${name}-${++files}`);
  writeFileSync(path, bytes);
  return path;
}

/** `broken skipped-caller: leaf top main`. `+` is inferred, `&` joined, `^` tail-called and `!` refuted. */
export function draw({ verdict, causes, frames }) {
  const names = frames.map(
    ({ symbol, origin, evidence }) =>
      `${evidence === "refuted" ? "!" : ""}${ORIGIN_MARKS[origin] ?? ""}${symbol ?? "?"}`,
  );
  const stack = names.join(" ").replace(/( &?(__libc_start_main|_start|clone))+$/, "");
  return `${[verdict, ...causes.toSorted()].join(" ")}: ${stack}`;
}

class Recording {
  constructor(folder, bytes) {
    this.path = save(folder, "perf.data", bytes);
    this.options = { buildIdDir: folder };
  }

  report = (options) => check(this.path, { ...this.options, ...options });
  finding = async (cause) => (await this.report()).findings.find((finding) => finding.cause === cause);
  drawn = async (options) => (await this.samples(options)).map(draw);
  repaired = (options) => this.drawn({ repair: true, ...options });

  async samples(options) {
    const samples = [];
    for await (const sample of stacks(this.path, { ...this.options, ...options })) samples.push(sample);
    return samples;
  }
}

/**
 * A sample is a true stack, leaf first, or an object with that as its `stack` and any of:
 * `tid`; `times`; `period`; `top`, where its stack memory ends; `copied`, the bytes that the kernel could read;
 * `kernel`, a kernel chain; `change(cpu)`, to damage the registers or the memory; `chain`, to replace the walk's result.
 */
class Program {
  constructor(folder, drawing) {
    this.folder = folder;
    this.assembled = assemble(drawing + RUNTIME);
    const { bytes, buildId } = link(this.assembled);
    this.path = save(folder, "program", bytes);
    this.buildId = buildId;
  }

  addressOf = (name) => this.assembled.functions.get(name).start;

  /** As `perf record -g` records these samples. */
  walked(...samples) {
    return this.record(new TestEvent(), samples, ({ chain, kernel }, cpu) => {
      const user = chain ? addressesOf(this.assembled, chain.split(/\s+/)) : (cpu?.walk(MAX_STACK) ?? []);
      const userChain = user.length > 0 ? [Marker.user, ...user] : [];
      return { ip: kernel?.[0] ?? user[0], chain: [...kernelChain(kernel), ...userChain] };
    });
  }

  /** As `--call-graph dwarf` does, with its 8 KiB of stack. */
  copied(...samples) {
    const dumpSize = 8192;
    const fields = USUAL_FIELDS | Field.registers | Field.stack;
    const event = new TestEvent({ fields, registerMask: REGISTER_MASK, dumpSize });
    return this.record(event, samples, ({ kernel, copied = dumpSize }, cpu) => {
      const stack = cpu.copy(copied);
      return {
        ip: kernel?.[0] ?? cpu.pc,
        chain: kernelChain(kernel),
        registers: [cpu.registers[3], cpu.registers[6], cpu.sp, cpu.pc],
        stack: Buffer.concat([stack], dumpSize),
        copied: stack.length,
      };
    });
  }

  record(event, drawn, valuesOf) {
    const samples = drawn
      .map((sample) => (typeof sample === "string" ? { stack: sample } : sample))
      .flatMap((sample) => Array(sample.times ?? 1).fill(sample));
    const records = samples.map((sample, index) => {
      const { tid = PID, kernel, period = 1 } = sample;
      return event.sample({
        tid,
        period,
        time: index + 1,
        mode: kernel ? 1 : 2,
        ...valuesOf(sample, this.run(sample)),
      });
    });
    const length = Math.ceil(this.assembled.text.length / PAGE) * PAGE;
    const mapping = event.mmap(this.path, { start: TEXT, length, offset: TEXT - BASE });
    const id = rawRecord(0, 2, u32(-1), Buffer.concat([this.buildId], 24), Buffer.from(`${this.path}\0`));
    const bytes = fileFormat([event], [event.comm("drawn"), mapping, ...records], { [BUILD_IDS]: id });
    return new Recording(this.folder, bytes);
  }

  run({ stack, tid = PID, top = 0x7ff000000000 - (tid - PID) * 2 ** 23, change }) {
    if (!stack) return undefined;
    const words = stack.trim().split(/\s+/);
    const cpu = runTo(this.assembled, [...words, ...(OUTER_FRAMES[words.at(-1).replace(/#.*/, "")] ?? [])], top);
    change?.(cpu);
    return cpu;
  }
}

const kernelChain = (kernel) => (kernel ? [Marker.kernel, ...kernel] : []);

/** Gives `drawProgram`, whose files are removed after the calling file's tests. Call it at the top level. */
export function drawingBoard() {
  const folder = scratchFolder();
  return (drawing) => new Program(folder, drawing);
}
