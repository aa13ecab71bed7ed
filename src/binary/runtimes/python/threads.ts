/** Reads a thread's Python frames while it runs on. */
import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { expect, type Memory } from "../memory/memory.ts";
import type { CodeObjects, PythonCode } from "./code-objects.ts";
import { FRAME_IS_ENTRY, FRAME_STACK, type Layout, OWNED_BY_EVALUATOR } from "./layout.ts";

export interface PythonFrame {
  address: Address;
  code: PythonCode;
  /** Of the instruction that it is at, in bytes. */
  offset: number;
}

/** One call of the evaluator. From 3.11, Python functions call each other without leaving it. */
export interface Evaluation {
  /** An address inside the evaluator's frame on the C stack. */
  mark: Address;
  /** Outermost first. */
  frames: PythonFrame[];
}

const MAX_FRAMES = 4096;
const MAX_THREADS = 4096;
/** No `PyThreadState` up to 3.12 is larger. */
const STATE_BYTES = 512;
/** How far to look beyond the top frame, for calls that began since it was the top. */
const FRAMES_AHEAD = 4;

export class Threads {
  /** Functions that have been seen in their caller's value stack. */
  private readonly plainlyCalled = new WeakSet<PythonCode>();
  /** The offsets at which each function has been seen to make such a call. */
  private readonly plainCalls = new Map<PythonCode, Set<number>>();

  constructor(
    private readonly memory: Memory,
    private readonly layout: Layout,
    private readonly codes: CodeObjects,
  ) {}

  states(runtime: Address): Address[] {
    const { memory, layout } = this;
    const states: Address[] = [];
    let interpreter = memory.word(runtime + layout.firstInterpreter);
    for (let count = 0; interpreter !== 0; interpreter = memory.word(interpreter + layout.interpreter.next)) {
      let state = memory.word(interpreter + layout.interpreter.firstThread);
      for (; state !== 0 && states.length < MAX_THREADS; state = memory.word(state + layout.thread.next))
        states.push(state);
      expect(count++ < MAX_THREADS);
    }
    return states;
  }

  /** Innermost first. Some of the frames may have ended while they were read. */
  evaluations(state: Address): Evaluation[] {
    const { memory } = this;
    const { thread, cFrame, frame: fields, minor } = this.layout;
    const marks = this.cFrames(state);
    const top = thread.frame === undefined ? marks.length && marks[0] + (cFrame?.frame ?? 0) : state + thread.frame;
    const found: Evaluation[] = [];
    let frames: PythonFrame[] = [];
    for (let at = top && memory.word(top), count = 0; at !== 0; at = memory.word(at + fields.previous)) {
      expect(count++ < MAX_FRAMES);
      const isMark = minor >= 12 && memory.u8(at + fields.owner) >= OWNED_BY_EVALUATOR;
      if (!isMark) frames.push(this.frameAt(at));
      if (!(isMark || minor === 10 || (minor === 11 && memory.u8(at + FRAME_IS_ENTRY) === 1))) continue;
      if (frames.length > 0) found.push({ mark: at, frames: frames.reverse() });
      frames = [];
    }
    expect(frames.length === 0);
    if (minor >= 12) return found;
    // The outer ones are those that hold still.
    const paired = found.slice(Math.max(found.length - marks.length, 0));
    return paired.map(({ frames }, index) => ({ mark: marks[marks.length - paired.length + index], frames }));
  }

  /**
   * Cuts the frames that had ended when they were read, and adds those that had begun. A frame that has ended stays in
   * memory, and still points to where its caller was, though another function may be there by now. `before` is the
   * same evaluation as it was last read.
   */
  liveFrames({ frames }: Evaluation, before: Evaluation | undefined): PythonFrame[] {
    const live = [frames[0]];
    let isSteady = isSame(frames[0], before?.frames[0]);
    for (let index = 1; index < frames.length; index++) {
      const [caller, callee, last] = [frames[index - 1], frames[index], before?.frames[index]];
      isSteady &&= caller.offset === before?.frames[index - 1].offset && isSame(callee, last);
      // Properties, generators and the like are called without passing through the value stack.
      const signs = [this.plainlyCalled.has(callee.code), this.plainCalls.get(caller.code)?.has(caller.offset)];
      const isPlain = isSteady ? signs.every(Boolean) : signs.some(Boolean);
      const isLive = this.isCalling(caller, callee) || !(this.isRunning(caller) || isPlain);
      if (!isLive) return live;
      live.push(callee);
    }
    unlessDamaged(() => this.addNewer(live));
    return live;
  }

  /** Looks again at some frames, outermost first. Gives how many are still there, with their callers where they were. */
  countUnchanged(frames: readonly PythonFrame[]): number {
    const { memory } = this;
    const { code, previous, instruction } = this.layout.frame;
    const look = (): string[] =>
      frames.map(({ address }, index) => {
        const calledAt = index > 0 && memory.i32(frames[index - 1].address + instruction);
        return `${memory.word(address + code)} ${memory.word(address + previous)} ${calledAt}`;
      });
    const first = look();
    memory.refresh();
    const changed = look().findIndex((words, index) => words !== first[index]);
    return changed < 0 ? frames.length : changed;
  }

  /** Frames that have just ended count too: their code objects may be the sample's. */
  private addNewer(live: PythonFrame[]): void {
    let caller = live[live.length - 1];
    for (let count = 0; count < FRAMES_AHEAD && caller.code.frameBytes > 0; count++) {
      const address = caller.address + caller.code.frameBytes;
      if (this.memory.word(address + this.layout.frame.previous) !== caller.address) return;
      const callee = this.frameAt(address);
      if (caller === live[live.length - 1] && this.isCalling(caller, callee)) live.push(callee);
      caller = callee;
    }
  }

  /** A call leaves the function just above the top of its caller's value stack. */
  private isCalling(caller: PythonFrame, callee: PythonFrame): boolean {
    const { memory } = this;
    const { frame: fields, minor } = this.layout;
    if (this.isRunning(caller)) return false;
    const stack = caller.address + FRAME_STACK;
    const top = minor >= 14 ? memory.word(stack) : caller.address + fields.locals + 8 * memory.i32(stack);
    const called = untagged(memory.word(callee.address + fields.function));
    const isCalling = untagged(memory.word(top)) === called || (minor < 13 && memory.word(top + 8) === called);
    if (!isCalling || callee.code.frameBytes === 0) return isCalling;
    this.plainlyCalled.add(callee.code);
    remember(this.plainCalls, caller.code, () => new Set()).add(caller.offset);
    return true;
  }

  /** From 3.14 nothing says so. */
  private isRunning({ address }: PythonFrame): boolean {
    return this.layout.minor < 14 && this.memory.i32(address + FRAME_STACK) < 0;
  }

  private frameAt(address: Address): PythonFrame {
    const { memory } = this;
    const { frame: fields, minor } = this.layout;
    const code = this.codes.at(untagged(memory.word(address + fields.code)));
    const at = address + fields.instruction;
    // Before its first instruction, a frame points just short of its bytecode.
    const offset = minor === 10 ? 2 * memory.i32(at) : memory.word(at) - code.start;
    expect(offset >= -2 && offset < code.end - code.start);
    return { address, code, offset: Math.max(offset, 0) };
  }

  /** Innermost first, without the one that the thread's state holds, whose own link 3.10 leaves unset. */
  private cFrames(state: Address): Address[] {
    const { memory } = this;
    const { thread, cFrame } = this.layout;
    const marks: Address[] = [];
    if (!cFrame || thread.cFrame === undefined) return marks;
    for (let at = memory.word(state + thread.cFrame); !(at > state && at < state + STATE_BYTES); ) {
      expect(marks.push(at) < MAX_FRAMES);
      at = memory.word(at + cFrame.previous);
    }
    return marks;
  }
}

function isSame(frame: PythonFrame, other: PythonFrame | undefined): boolean {
  return frame.address === other?.address && frame.code === other.code;
}

/** From 3.14, the low bits of a reference in a frame say who owns it. */
function untagged(reference: Address): Address {
  return reference - (reference & 3);
}
