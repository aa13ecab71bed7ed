import { Role } from "./frames.ts";
import type { Process } from "./process.ts";
import { linkOf, NO_STACK, type StackId, type StackTable, Step } from "./stacks.ts";

const WALK = linkOf(Step.Walk);
/** A record is under 64 KiB, and a spliced chain is at most two records' worth. */
const MAX_CHAIN = 1 << 14;
const MEMORIES = 8;

/** The last chain seen in some thread, outermost frame first. */
class Memory {
  stamp = 0;
  length = 0;
  readonly lows = new Int32Array(MAX_CHAIN);
  readonly highs = new Int32Array(MAX_CHAIN);
  readonly stacks = new Int32Array(MAX_CHAIN);
}

/** Interns the return addresses of user chains. Most of a chain repeats its thread's last one, and costs no lookup. */
export class ChainInterner {
  private readonly memories = Array.from({ length: MEMORIES }, () => new Memory());

  constructor(private readonly stacks: StackTable) {}

  /** `count` 8-byte entries at `at`, innermost first. `highMask` strips pointer authentication. */
  callers(view: DataView, at: number, count: number, process: Process, tid: number, highMask: number): StackId {
    const memory = this.memories[tid & (MEMORIES - 1)];
    const { lows, highs, stacks } = memory;
    const valid = memory.stamp === process.stamp && !process.jitResolver;
    const shared = valid ? Math.min(memory.length, count) : 0;
    let entry = at + 8 * (count - 1);
    let depth = 0;
    while (
      depth < shared &&
      view.getInt32(entry, true) === lows[depth] &&
      view.getInt32(entry + 4, true) === highs[depth]
    ) {
      depth++;
      entry -= 8;
    }
    let stack = depth > 0 ? stacks[depth - 1] : NO_STACK;
    for (; depth < count; depth++, entry -= 8) {
      const low = view.getInt32(entry, true);
      const high = view.getInt32(entry + 4, true);
      stack = this.stacks.push(stack, process.frameOfHalves(low, high & highMask, Role.Return), WALK);
      lows[depth] = low;
      highs[depth] = high;
      stacks[depth] = stack;
    }
    memory.stamp = process.stamp;
    memory.length = Math.min(count, MAX_CHAIN);
    return stack;
  }
}
