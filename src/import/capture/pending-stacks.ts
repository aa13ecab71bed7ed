import { doubled } from "../../util/column.ts";
import type { FrameList } from "./frame-list.ts";
import { NO_STACK, type StackId, type StackTable, Step } from "./stacks.ts";

/** A stack's id, or a number below `NO_STACK` that stands for it until it is interned. */
export type PendingStack = number;

/**
 * Walked stacks that are interned many at a time. Each step down the trie must wait for the one before it, but the steps
 * of different stacks can wait for memory together.
 */
export class PendingStacks {
  private count = 0;
  /** Outermost first, one stack after another. */
  private frames: Int32Array = new Int32Array(1 << 12);
  private filled = 0;
  /** By stack: how much of it is interned, and where the rest of its frames start and end. */
  private readonly stacks: Int32Array;
  private readonly starts: Int32Array;
  private readonly ends: Int32Array;
  private readonly unfinished: Int32Array;
  private readonly hashes: Int32Array;

  constructor(
    private readonly table: StackTable,
    capacity: number,
  ) {
    const column = (): Int32Array => new Int32Array(capacity);
    [this.stacks, this.starts, this.ends] = [column(), column(), column()];
    [this.unfinished, this.hashes] = [column(), column()];
  }

  add({ frames, length }: FrameList): PendingStack {
    if (length === 0) return NO_STACK;
    const index = this.count++;
    while (this.filled + length > this.frames.length) this.frames = doubled(this.frames);
    this.unfinished[index] = index;
    this.stacks[index] = NO_STACK;
    this.starts[index] = this.filled;
    for (let at = length - 1; at >= 0; at--) this.frames[this.filled++] = frames[at];
    this.ends[index] = this.filled;
    return NO_STACK - 1 - index;
  }

  internAll(): void {
    while (this.count > 0) {
      this.prefetch();
      this.advance();
    }
    this.filled = 0;
  }

  /** Holds from `internAll` until the next `add`. */
  idOf(stack: PendingStack): StackId {
    return stack >= NO_STACK ? stack : this.stacks[NO_STACK - 1 - stack];
  }

  private prefetch(): void {
    const { table, frames, stacks, starts, unfinished, hashes, count } = this;
    for (let turn = 0; turn < count; turn++) {
      const index = unfinished[turn];
      hashes[turn] = table.hashOf(stacks[index], frames[starts[index]], Step.Walk);
    }
    table.prefetch(hashes, count);
  }

  /** Takes each stack as far as its next step that needs the index. */
  private advance(): void {
    const { table, frames, stacks, starts, ends, unfinished, count } = this;
    this.count = 0;
    for (let turn = 0; turn < count; turn++) {
      const index = unfinished[turn];
      let stack = stacks[index];
      let at = starts[index];
      do stack = table.push(stack, frames[at++], Step.Walk);
      while (at < ends[index] && table.continuesRun(stack, frames[at], Step.Walk));
      stacks[index] = stack;
      starts[index] = at;
      if (at < ends[index]) unfinished[this.count++] = index;
    }
  }
}
