import { doubled } from "../util/column.ts";
import { HashMemo, nextHigh, nextLow } from "../util/hash-memo.ts";
import type { FrameList } from "./frame-list.ts";
import type { FrameId } from "./frames.ts";

export type StackId = number;
export const NO_STACK: StackId = -1;

/** How the frame above this one, its supposed caller, was found. */
export const Step = {
  /** The kernel followed the frame pointer. */
  Walk: 0,
  /** The same, from a probe at a function's entry, where newer kernels add the return address themselves. */
  WalkFromProbe: 1,
  /** We applied unwind tables, or read the step register, a signal context or the system-call gate's frame. */
  Unwind: 2,
  /** We followed the frame pointer inside a stack copy, where there were no tables. */
  WalkInCopy: 3,
  /** Another unwinder did, and we have only its result. */
  Given: 4,
  /** Repair took it from another sample. */
  Join: 5,
  /** We found it near the top of the stack, where tables were missing or wrong, and its call leads to this frame. */
  Scan: 6,
} as const;
export type Step = (typeof Step)[keyof typeof Step];

const STEP_BITS = 3;
const MAX_FRAME_BYTES = 2 ** 27;

/** Packs a step with the frame's size on the stack, which only stack copies reveal. */
export function packStep(step: Step, frameBytes = 0): number {
  return (Math.min(Math.max(frameBytes, 0), MAX_FRAME_BYTES) << STEP_BITS) | step;
}

const EMPTY_HASH = 1;

/**
 * Stacks as a trie: a stack is its leaf frame, the stack of its callers, and the step between them. Its id is always
 * above its parent's, and is found by the hash of all its frames and steps.
 */
export class StackTable {
  size = 0;
  private readonly ids = new HashMemo();
  private rows: Int32Array = new Int32Array(3 * 512);
  private hashes: Int32Array = new Int32Array(2 * 512);

  push(parent: StackId, frame: FrameId, step: number): StackId {
    const low = nextLow(parent === NO_STACK ? EMPTY_HASH : this.hashes[2 * parent], frame, step);
    const high = nextHigh(parent === NO_STACK ? EMPTY_HASH : this.hashes[2 * parent + 1], frame, step);
    const stack = this.ids.intern(low, high, this.size);
    return stack < this.size ? stack : this.append(low, high, parent, frame, step);
  }

  /** The list's frames from an index outwards. */
  intern({ frames, steps, hashes, length }: FrameList, first: number): StackId {
    let low = EMPTY_HASH;
    let high = EMPTY_HASH;
    for (let at = length - 1; at >= first; at--) {
      const frame = frames[at];
      const step = steps[at];
      hashes[2 * at] = low = nextLow(low, frame, step);
      hashes[2 * at + 1] = high = nextHigh(high, frame, step);
    }
    let stack = NO_STACK;
    let known = first;
    for (; known < length; known++) {
      stack = this.ids.get(hashes[2 * known], hashes[2 * known + 1]);
      if (stack !== NO_STACK) break;
    }
    for (let at = known - 1; at >= first; at--) {
      this.ids.intern(hashes[2 * at], hashes[2 * at + 1], this.size);
      stack = this.append(hashes[2 * at], hashes[2 * at + 1], stack, frames[at], steps[at]);
    }
    return stack;
  }

  /** A stack that nothing will look for. Most stacks are leaves, which their traces tell apart already. */
  addLeaf(parent: StackId, frame: FrameId, step: number): StackId {
    return this.append(nextLow(0, this.size, -1), nextHigh(0, this.size, -1), parent, frame, step);
  }

  parent(stack: StackId): StackId {
    return this.rows[3 * stack];
  }

  frame(stack: StackId): FrameId {
    return this.rows[3 * stack + 1];
  }

  packedStep(stack: StackId): number {
    return this.rows[3 * stack + 2];
  }

  step(stack: StackId): Step {
    return (this.rows[3 * stack + 2] & ((1 << STEP_BITS) - 1)) as Step;
  }

  frameBytes(stack: StackId): number {
    return this.rows[3 * stack + 2] >> STEP_BITS;
  }

  depth(stack: StackId): number {
    let depth = 0;
    for (let at = stack; at !== NO_STACK; at = this.parent(at)) depth++;
    return depth;
  }

  private append(low: number, high: number, parent: StackId, frame: FrameId, step: number): StackId {
    const stack = this.size;
    if (3 * stack === this.rows.length) {
      this.rows = doubled(this.rows);
      this.hashes = doubled(this.hashes);
    }
    const { rows, hashes } = this;
    rows[3 * stack] = parent;
    rows[3 * stack + 1] = frame;
    rows[3 * stack + 2] = step;
    hashes[2 * stack] = low;
    hashes[2 * stack + 1] = high;
    return this.size++;
  }
}
