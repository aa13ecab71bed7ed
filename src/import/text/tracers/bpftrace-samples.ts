import { remember } from "../../../util/memo.ts";
import type { ParseContext } from "../form.ts";
import { KERNEL_NAME } from "../kernel-names.ts";
import { ELIDED, NO_TASK, type PrintedFrame, type Task, type TextSample, UNTIMED } from "../printed.ts";
import type { FrameLines } from "./frame-line.ts";

export interface Stack {
  line: number;
  frames: PrintedFrame[];
}

/** One key of a map, and its value. */
export interface Entry {
  map: string;
  line: number;
  /** The parts of the key that are no stacks. */
  fields: string[];
  stacks: PrintedFrame[][];
  count: number;
}

const MOST_HELD = 1 << 16;

/** A `kstack` and a `ustack` look alike, but for their names and addresses. */
function isKernel(frames: PrintedFrame[]): boolean {
  const [leaf] = frames;
  return (leaf.hasAddress && leaf.high >> 24 === -1) || frames.some(({ symbol }) => KERNEL_NAME.test(symbol ?? ""));
}

/** Makes samples of bpftrace's stacks. Each map is an event. */
export class BpftraceSamples {
  /** Stacks that were printed with only blank lines between them. */
  private run: Stack[] = [];
  private fields: string[] = [];
  private readonly tasks = new Map<string, Task>();
  /** By map: entries with no frames, until some other entry shows that its keys are stacks. */
  private readonly empty = new Map<string, Entry[] | undefined>();

  constructor(
    private readonly context: ParseContext,
    private readonly frames: FrameLines,
  ) {
    context.events.printed.tool = "bpftrace";
  }

  entry(entry: Entry): void {
    this.heading([]);
    const held = remember(this.empty, entry.map, () => []);
    if (held && entry.stacks.length === 0 && entry.fields.some(Boolean)) {
      if (held.length < MOST_HELD) held.push(entry);
      return;
    }
    this.empty.set(entry.map, undefined);
    for (const { map, line, fields, stacks, count } of [...(held ?? []), entry]) {
      if (count > 0) this.emit(map, line, fields, stacks, count);
    }
  }

  printed(stack: Stack): void {
    if (this.run.push(stack) === MOST_HELD) this.heading(this.fields);
  }

  /** Ends a run of printed stacks. `fields` describe the next. */
  heading(fields: string[]): void {
    const { run } = this;
    const spaces = run.map(({ frames }) => isKernel(frames));
    // A kernel stack and a user stack are surely two parts of one if they take turns throughout, or come first.
    const takeTurns = run.length % 2 === 0 && spaces.every((space, at) => space !== spaces[at - 1]);
    const paired = takeTurns ? run.length : spaces.lastIndexOf(true) === 0 ? 2 : 0;
    for (let at = 0; at < run.length; at += at < paired ? 2 : 1) {
      const stacks = run.slice(at, at < paired ? at + 2 : at + 1).map(({ frames }) => frames);
      const shown = stacks.flat().filter((frame) => frame !== ELIDED);
      const isWeak = shown.length < 2 || shown.every(({ symbol, module }) => !symbol && !module);
      const doubtful = isWeak && this.fields.length === 0 ? "stack" : undefined;
      this.emit(undefined, run[at].line, this.fields, stacks, 1, doubtful);
    }
    [this.run, this.fields] = [[], fields];
  }

  finish(): void {
    this.heading([]);
  }

  private emit(
    map: string | undefined,
    line: number,
    fields: string[],
    stacks: PrintedFrame[][],
    count: number,
    doubtful?: TextSample["doubtful"],
  ): void {
    const { events, sink } = this.context;
    const event = events.eventIndex(map);
    events.sawChain(event);
    const kernel = stacks.filter(isKernel);
    const user = stacks.filter((stack) => !kernel.includes(stack));
    // A key may hold two stacks of one space, such as a waker's and a sleeper's. Neither calls the other.
    const frames = [...this.frames.placed(joined(kernel), "kernel"), ...this.frames.placed(joined(user), "user")];
    const task = this.taskOf(fields);
    sink.sample({ form: "bpftrace", line, task, event, ...UNTIMED, count, frames, hasChain: true, doubtful });
  }

  /** A word is taken for the thread's name, and a number beside it for its id. */
  private taskOf(fields: string[]): Task {
    const comm = fields.find((field) => /[^\d-]/.test(field));
    const tid = Number(fields.find((field) => /^\d{1,7}$/.test(field)) ?? -1);
    return comm ? remember(this.tasks, `${tid} ${comm}`, () => ({ ...NO_TASK, comm, tid })) : NO_TASK;
  }
}

const joined = (stacks: PrintedFrame[][]): PrintedFrame[] =>
  stacks.flatMap((stack, at) => (at > 0 ? [ELIDED, ...stack] : stack));
