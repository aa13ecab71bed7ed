import { TupleTable } from "../util/tuple-table.ts";
import type { FrameId } from "./frames.ts";

export type StackId = number;
export const NO_STACK: StackId = -1;

/** How the frame above this one, its supposed caller, was found. */
export const Step = {
  /** The kernel followed the frame pointer. */
  Walk: 0,
  /** The same, from a probe at a function's entry, where newer kernels add the return address themselves. */
  WalkFromProbe: 1,
  /** We applied unwind tables, or read the link register, a signal context or the system-call gate's frame. */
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
export function linkOf(step: Step, frameBytes = 0): number {
  return (Math.min(Math.max(frameBytes, 0), MAX_FRAME_BYTES) << STEP_BITS) | step;
}

/** Stacks as a trie: a stack is its leaf frame, the stack of its callers, and the link between them. */
export class StackTable {
  private readonly tuples = new TupleTable();

  get size(): number {
    return this.tuples.size;
  }

  push(parent: StackId, frame: FrameId, link: number): StackId {
    return this.tuples.intern(parent, frame, link);
  }

  parent(stack: StackId): StackId {
    return this.tuples.first(stack);
  }

  frame(stack: StackId): FrameId {
    return this.tuples.second(stack);
  }

  step(stack: StackId): Step {
    return (this.tuples.third(stack) & ((1 << STEP_BITS) - 1)) as Step;
  }

  frameBytes(stack: StackId): number {
    return this.tuples.third(stack) >> STEP_BITS;
  }

  depth(stack: StackId): number {
    let depth = 0;
    for (let at = stack; at !== NO_STACK; at = this.parent(at)) depth++;
    return depth;
  }
}
