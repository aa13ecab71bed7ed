import { nextHigh, nextLow } from "../util/hash-memo.ts";
import type { StackId } from "./stacks.ts";

const BITS = 14;
export const NOT_RECENT = -2;

/** The stacks that runs of run-time addresses last stood for, by a 64-bit hash. Most samples repeat a recent one's callers. */
export class RecentChains {
  /** For each entry: the hash's halves, and the stack minus `NOT_RECENT`. */
  private readonly entries = new Int32Array(3 << BITS);
  private low = 0;
  private high = 0;

  /** The addresses are the 8-byte entries from `start` to `end`, and `stamp` stands for their address space. */
  get(view: DataView, start: number, end: number, stamp: number): StackId {
    let low = nextLow(0, stamp, 0);
    let high = nextHigh(0, stamp, 0);
    for (let at = start; at < end; at += 8) {
      const first = view.getInt32(at, true);
      const second = view.getInt32(at + 4, true);
      low = nextLow(low, first, second);
      high = nextHigh(high, first, second);
    }
    this.low = low;
    this.high = high;
    const { entries } = this;
    const entry = 3 * (low >>> (32 - BITS));
    return entries[entry] === low && entries[entry + 1] === high ? entries[entry + 2] + NOT_RECENT : NOT_RECENT;
  }

  /** Answers the last `get`. */
  keep(stack: StackId): StackId {
    const entry = 3 * (this.low >>> (32 - BITS));
    this.entries[entry] = this.low;
    this.entries[entry + 1] = this.high;
    this.entries[entry + 2] = stack - NOT_RECENT;
    return stack;
  }
}
