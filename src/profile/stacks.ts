import { doubled } from "../util/column.ts";
import { HashIndex, NO_ID, nextHash } from "../util/hash-index.ts";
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

export function frameBytesOf(packedStep: number): number {
  return packedStep >> STEP_BITS;
}

const EMPTY_HASH = 1;

/**
 * Stacks as a trie: a stack is its leaf frame, the stack of its callers, and the step between them. Its id is always
 * above its parent's. It is found by the hash of all its frames and steps, and then compared with them.
 */
export class StackTable {
  size = 0;
  private readonly ids = new HashIndex();
  private rows: Int32Array = new Int32Array(3 * 512);
  private hashes: Int32Array = new Int32Array(512);

  push(parent: StackId, frame: FrameId, step: number): StackId {
    const { ids } = this;
    const hash = nextHash(parent === NO_STACK ? EMPTY_HASH : this.hashes[parent], frame, step);
    for (let slot = ids.firstSlot(hash); ids.idAt(slot) !== NO_ID; slot = ids.nextSlot(hash, slot)) {
      if (this.is(ids.idAt(slot), parent, frame, step)) return ids.idAt(slot);
    }
    ids.add(hash, this.size);
    return this.append(hash, parent, frame, step);
  }

  /** The list's frames from an index outwards. */
  intern(list: FrameList, first: number): StackId {
    const { frames, steps, hashes, length } = list;
    for (let at = length - 1, hash = EMPTY_HASH; at >= first; at--) {
      hash = nextHash(hash, frames[at], steps[at]);
      hashes[at] = hash;
    }
    let stack = NO_STACK;
    let known = first;
    for (; known < length; known++) {
      stack = this.find(list, known);
      if (stack !== NO_STACK) break;
    }
    for (let at = known - 1; at >= first; at--) {
      this.ids.add(hashes[at], this.size);
      stack = this.append(hashes[at], stack, frames[at], steps[at]);
    }
    return stack;
  }

  /** A stack that nothing will look for. Most stacks are leaves, which their traces tell apart already. */
  addLeaf(parent: StackId, frame: FrameId, step: number): StackId {
    return this.append(nextHash(0, this.size, -1), parent, frame, step);
  }

  is(stack: StackId, parent: StackId, frame: FrameId, step: number): boolean {
    const { rows } = this;
    return rows[3 * stack] === parent && rows[3 * stack + 1] === frame && rows[3 * stack + 2] === step;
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
    return frameBytesOf(this.rows[3 * stack + 2]);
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

  private find(list: FrameList, first: number): StackId {
    const { ids } = this;
    const hash = list.hashes[first];
    for (let slot = ids.firstSlot(hash); ids.idAt(slot) !== NO_ID; slot = ids.nextSlot(hash, slot)) {
      if (this.holds(ids.idAt(slot), list, first)) return ids.idAt(slot);
    }
    return NO_STACK;
  }

  private holds(candidate: StackId, { frames, steps, length }: FrameList, first: number): boolean {
    const { rows } = this;
    let stack = candidate;
    for (let at = first; at < length; at++, stack = rows[3 * stack]) {
      if (stack === NO_STACK || rows[3 * stack + 1] !== frames[at] || rows[3 * stack + 2] !== steps[at]) return false;
    }
    return stack === NO_STACK;
  }

  private append(hash: number, parent: StackId, frame: FrameId, step: number): StackId {
    const stack = this.size;
    if (3 * stack === this.rows.length) {
      this.rows = doubled(this.rows);
      this.hashes = doubled(this.hashes);
    }
    const { rows, hashes } = this;
    rows[3 * stack] = parent;
    rows[3 * stack + 1] = frame;
    rows[3 * stack + 2] = step;
    hashes[stack] = hash;
    return this.size++;
  }
}
