import { HashMemo, nextHigh, nextLow } from "../util/hash-memo.ts";
import { Role } from "./frames.ts";
import type { Process } from "./process.ts";
import { linkOf, NO_STACK, type StackId, type StackTable, Step } from "./stacks.ts";

const WALK = linkOf(Step.Walk);
/** A record is under 64 KiB, and a spliced chain is at most two records' worth. */
const MAX_CHAIN = 1 << 14;
const MEMORIES = 8;
/** For each frame: its address's halves, its id, the hash of the chain up to it, and its stack. */
const [LOW, HIGH, FRAME, HASH_LOW, HASH_HIGH, STACK, STRIDE] = [0, 1, 2, 3, 4, 5, 6];

/** The last chain seen in some thread, outermost frame first. */
class Memory {
  stamp = 0;
  length = 0;
  /** How many of the frames have their stack filled in. */
  interned = 0;
  readonly rows = new Int32Array(STRIDE * MAX_CHAIN);
}

/** Interns the return addresses of user chains. Most of a chain repeats its thread's last one, and costs no lookup. */
export class ChainInterner {
  /** The hash of the chain that was last read. */
  hashLow = 0;
  hashHigh = 0;
  private readonly memories = Array.from({ length: MEMORIES }, () => new Memory());
  private current = this.memories[0];
  private readonly known = new HashMemo();

  constructor(private readonly stacks: StackTable) {}

  /** `count` 8-byte entries at `at`, innermost first. `highMask` strips pointer authentication. */
  read(view: DataView, at: number, count: number, process: Process, tid: number, highMask: number): void {
    const memory = this.memories[tid & (MEMORIES - 1)];
    const { rows } = memory;
    const shared = memory.stamp === process.stamp && !process.jitResolver ? Math.min(memory.length, count) : 0;
    let entry = at + 8 * (count - 1);
    let row = 0;
    while (
      row < STRIDE * shared &&
      view.getInt32(entry, true) === rows[row + LOW] &&
      view.getInt32(entry + 4, true) === rows[row + HIGH]
    ) {
      row += STRIDE;
      entry -= 8;
    }
    memory.interned = Math.min(memory.interned, (row / STRIDE) | 0);
    let hashLow = row > 0 ? rows[row - STRIDE + HASH_LOW] : 1;
    let hashHigh = row > 0 ? rows[row - STRIDE + HASH_HIGH] : 1;
    for (; entry >= at; row += STRIDE, entry -= 8) {
      const low = view.getInt32(entry, true);
      const high = view.getInt32(entry + 4, true);
      const frame = process.frameOfHalves(low, high & highMask, Role.Return);
      hashLow = nextLow(hashLow, frame);
      hashHigh = nextHigh(hashHigh, frame);
      rows[row + LOW] = low;
      rows[row + HIGH] = high;
      rows[row + FRAME] = frame;
      rows[row + HASH_LOW] = hashLow;
      rows[row + HASH_HIGH] = hashHigh;
    }
    memory.stamp = process.stamp;
    memory.length = count;
    this.current = memory;
    this.hashLow = hashLow;
    this.hashHigh = hashHigh;
  }

  /** The stack of the chain that was last read. */
  stack(): StackId {
    const { current: memory, known } = this;
    const { rows, length, interned } = memory;
    let depth = length;
    let stack = NO_STACK;
    for (; depth > interned; depth--) {
      stack = known.get(rows[STRIDE * (depth - 1) + HASH_LOW], rows[STRIDE * (depth - 1) + HASH_HIGH]);
      if (stack !== NO_STACK) break;
    }
    const isContinuous = depth === interned;
    if (isContinuous && depth > 0) stack = rows[STRIDE * (depth - 1) + STACK];
    for (let row = STRIDE * depth; row < STRIDE * length; row += STRIDE) {
      stack = this.stacks.push(stack, rows[row + FRAME], WALK);
      rows[row + STACK] = stack;
      known.add(rows[row + HASH_LOW], rows[row + HASH_HIGH], stack);
    }
    if (isContinuous) memory.interned = length;
    return stack;
  }
}
