import type { Capture } from "../../import/capture/capture.ts";
import { NO_STACK, type StackId, type StackTable } from "../../import/capture/stacks.ts";
import type { Address } from "../../util/address.ts";
import { lazy } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";

export const MATCHING_FRAMES = 3;
/**
 * The columns of `index`, which has a row for each stack:
 * - `BYTES`: the size of its frames.
 * - `NEAREST`: going outwards, the first stack whose innermost three frames are those of some anchor.
 * - `LAST_TASK`, `LAST_TOP`: the thread and the outermost address with which `match` last came by, so as not to repeat.
 */
const [BYTES, NEAREST, LAST_TASK, LAST_TOP, STRIDE] = [0, 1, 2, 3, 4];

/**
 * An anchor is the outer end of a cut stack: its thread, its last three frames (a triple), and their place on the stack.
 * `joiner.ts` draws one. Add them all before matching any.
 */
export class Anchors {
  private readonly stacks: StackTable;
  private readonly triples = new TupleTable();
  private readonly places = new TupleTable();
  private readonly anchors = new TupleTable();
  private readonly endsTriple: Uint8Array;
  private readonly hasAnchor: Uint8Array;

  constructor({ stacks, frames, tasks }: Capture) {
    this.stacks = stacks;
    this.endsTriple = new Uint8Array(frames.size);
    this.hasAnchor = new Uint8Array(tasks.length);
  }

  /** The anchor's id, or -1 for a stack too short to have one. */
  add(stack: StackId, task: number, stackPointer: Address): number {
    const { stacks } = this;
    let inner = stack;
    let sp = stackPointer | 0;
    const skipped = stacks.depth(stack) - MATCHING_FRAMES;
    if (skipped < 0) return -1;
    for (let count = 0; count < skipped; count++, inner = stacks.parent(inner))
      sp = (sp + stacks.frameBytes(inner)) | 0;
    const middle = stacks.parent(inner);
    const outer = stacks.frame(stacks.parent(middle));
    this.endsTriple[outer] = 1;
    this.hasAnchor[task] = 1;
    const triple = this.triples.intern(stacks.frame(inner), stacks.frame(middle), outer);
    return this.anchors.intern(
      task,
      triple,
      this.places.intern(sp, stacks.frameBytes(inner), stacks.frameBytes(middle)),
    );
  }

  /** The anchor that the first three frames of a stack make at this address, or -1. */
  find(inner: StackId, task: number, stackPointer: Address): number {
    const { stacks } = this;
    const middle = stacks.parent(inner);
    const place = this.places.find(stackPointer | 0, stacks.frameBytes(inner), stacks.frameBytes(middle));
    if (place < 0) return -1;
    const triple = this.triples.find(stacks.frame(inner), stacks.frame(middle), stacks.frame(stacks.parent(middle)));
    return this.anchors.find(task, triple, place);
  }

  /**
   * Reports each anchor that a stack passes through and goes beyond, with the node of the anchor's outermost frame.
   * What an earlier stack reported may not be reported again.
   */
  match(stack: StackId, task: number, stackPointer: Address, found: (anchor: number, node: StackId) => void): void {
    if (stack === NO_STACK || !this.hasAnchor[task]) return;
    const { stacks } = this;
    const index = this.index();
    const top = ((stackPointer | 0) + index[STRIDE * stack + BYTES]) | 0;
    for (let inner = index[STRIDE * stack + NEAREST]; inner !== NO_STACK; ) {
      const at = STRIDE * inner;
      if (index[at + LAST_TASK] === task && index[at + LAST_TOP] === top) return;
      index[at + LAST_TASK] = task;
      index[at + LAST_TOP] = top;
      const middle = stacks.parent(inner);
      const anchor = this.find(inner, task, top - index[at + BYTES]);
      if (anchor >= 0) found(anchor, stacks.parent(middle));
      inner = index[STRIDE * middle + NEAREST];
    }
  }

  private readonly index = lazy((): Int32Array => {
    const { stacks } = this;
    const index = new Int32Array(STRIDE * stacks.size).fill(-1);
    for (let stack = 0; stack < stacks.size; stack++) {
      const parent = stacks.parent(stack);
      index[STRIDE * stack + BYTES] =
        stacks.frameBytes(stack) + (parent === NO_STACK ? 0 : index[STRIDE * parent + BYTES]);
      if (parent === NO_STACK) continue;
      index[STRIDE * stack + NEAREST] = this.tripleAt(stack) >= 0 ? stack : index[STRIDE * parent + NEAREST];
    }
    return index;
  });

  /** The triple that a stack with a parent starts with, provided that it goes on beyond it; otherwise -1. */
  private tripleAt(inner: StackId): number {
    const { stacks } = this;
    const middle = stacks.parent(inner);
    const outer = stacks.parent(middle);
    if (outer === NO_STACK || !this.endsTriple[stacks.frame(outer)] || stacks.parent(outer) === NO_STACK) return -1;
    return this.triples.find(stacks.frame(inner), stacks.frame(middle), stacks.frame(outer));
  }
}
