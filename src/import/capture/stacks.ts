import type { FrameId } from "../../binary/frames.ts";
import { doubled, resized } from "../../util/column.ts";
import { HashIndex, NO_ID, nextHash } from "../../util/hash-index.ts";
import { type FrameList, MAX_FRAMES } from "./frame-list.ts";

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

export function frameBytesOf(packedStep: number): number {
  return packedStep >> STEP_BITS;
}

/**
 * Stacks as a trie: a stack is its leaf frame, the stack of its callers, and the step between them. Its id is always
 * above its parent's. A new stack adds a run of rows, each the parent of the next, so only the first needs to be indexed.
 */
export class StackTable {
  size = 0;
  private readonly ids = new HashIndex();
  /** A parent and a frame. */
  private rows: Int32Array = new Int32Array(2 * 512);
  /** Reaches only as far as the last that is not 0, so walks by the frame pointer cost nothing here. */
  private steps: Int32Array = new Int32Array(0);
  /** By depth, the stacks that `intern` last went through. The next list often has the same outer frames. */
  private readonly lastPath = new Int32Array(MAX_FRAMES).fill(NO_STACK);

  push(parent: StackId, frame: FrameId, step: number): StackId {
    const { ids } = this;
    if (parent + 1 === this.size) return this.append(parent, frame, step);
    if (this.is(parent + 1, parent, frame, step)) return parent + 1;
    const hash = this.hashOf(parent, frame, step);
    for (let slot = ids.firstSlot(hash); ids.idAt(slot) !== NO_ID; slot = ids.nextSlot(hash, slot)) {
      if (this.is(ids.idAt(slot), parent, frame, step)) return ids.idAt(slot);
    }
    ids.add(hash, this.size);
    return this.append(parent, frame, step);
  }

  /** Whether `push` needs only the row after the parent's. */
  continuesRun(parent: StackId, frame: FrameId, step: number): boolean {
    return parent + 1 === this.size || this.is(parent + 1, parent, frame, step);
  }

  hashOf(parent: StackId, frame: FrameId, step: number): number {
    return nextHash(Math.imul(parent, 0x1e3779b1), frame, step);
  }

  /** Brings what `push` will read for some hashes into the processor's cache. They are overwritten, so that the reads happen. */
  prefetch(hashes: Int32Array, count: number): void {
    this.ids.findLikely(hashes, count, hashes);
    for (let index = 0; index < count; index++) hashes[index] = this.parent(hashes[index]);
  }

  /** The list's frames from an index outwards. */
  intern({ frames, steps, length }: FrameList, first: number): StackId {
    const { lastPath } = this;
    let stack = NO_STACK;
    for (let at = length - 1, depth = 0; at >= first; at--, depth++) {
      const last = lastPath[depth];
      stack =
        last !== NO_STACK && this.is(last, stack, frames[at], steps[at])
          ? last
          : this.push(stack, frames[at], steps[at]);
      lastPath[depth] = stack;
    }
    return stack;
  }

  /** A stack that nothing will look for. Most stacks are leaves, which their traces tell apart already. */
  addLeaf(parent: StackId, frame: FrameId, step: number): StackId {
    return this.append(parent, frame, step);
  }

  is(stack: StackId, parent: StackId, frame: FrameId, step: number): boolean {
    const { rows } = this;
    return rows[2 * stack] === parent && rows[2 * stack + 1] === frame && this.packedStep(stack) === step;
  }

  parent(stack: StackId): StackId {
    return this.rows[2 * stack];
  }

  frame(stack: StackId): FrameId {
    return this.rows[2 * stack + 1];
  }

  packedStep(stack: StackId): number {
    return stack < this.steps.length ? this.steps[stack] : 0;
  }

  step(stack: StackId): Step {
    return (this.packedStep(stack) & ((1 << STEP_BITS) - 1)) as Step;
  }

  frameBytes(stack: StackId): number {
    return frameBytesOf(this.packedStep(stack));
  }

  /** The size of all its frames. */
  bytes(stack: StackId): number {
    let bytes = 0;
    for (let at = stack; at !== NO_STACK; at = this.parent(at)) bytes += this.frameBytes(at);
    return bytes;
  }

  depth(stack: StackId): number {
    let depth = 0;
    for (let at = stack; at !== NO_STACK; at = this.parent(at)) depth++;
    return depth;
  }

  /** Whether a stack's outermost frame is also further in. */
  repeatsOutermost(stack: StackId): boolean {
    let outermost = stack;
    while (this.parent(outermost) !== NO_STACK) outermost = this.parent(outermost);
    let at = stack;
    while (this.frame(at) !== this.frame(outermost)) at = this.parent(at);
    return at !== outermost;
  }

  private append(parent: StackId, frame: FrameId, step: number): StackId {
    const stack = this.size;
    if (2 * stack === this.rows.length) this.rows = doubled(this.rows);
    this.rows[2 * stack] = parent;
    this.rows[2 * stack + 1] = frame;
    if (step !== 0) {
      if (stack >= this.steps.length) this.steps = resized(this.steps, this.rows.length / 2);
      this.steps[stack] = step;
    }
    return this.size++;
  }
}
