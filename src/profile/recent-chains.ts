import { nextHash } from "../util/hash-index.ts";
import type { StackId } from "./stacks.ts";

const BITS = 14;
const WORDS = 1 << 20;
const [STAMP, LENGTH, START, STACK, STRIDE] = [0, 1, 2, 3, 4];
export const NOT_RECENT = -2;

/** The stacks that runs of run-time addresses last stood for. Most samples repeat a recent one's callers. */
export class RecentChains {
  private readonly entries = new Int32Array(STRIDE << BITS);
  /** The entries' addresses, in halves. After the first `used` come those of the last `get`. */
  private readonly words = new Int32Array(WORDS);
  private used = 0;
  private entry = 0;
  private stamp = 0;
  private length = 0;

  /** The addresses are the 8-byte entries from `start` to `end`, and `stamp` stands for their address space. */
  get(view: DataView, start: number, end: number, stamp: number): StackId {
    const { entries, words } = this;
    const length = (end - start) >> 2;
    if (this.used + length > WORDS) this.forget();
    const { used } = this;
    let hash = nextHash(0, stamp, 0);
    for (let at = start, to = used; at < end; at += 8, to += 2) {
      words[to] = view.getInt32(at, true);
      words[to + 1] = view.getInt32(at + 4, true);
      hash = nextHash(hash, words[to], words[to + 1]);
    }
    const entry = STRIDE * (hash >>> (32 - BITS));
    this.entry = entry;
    this.stamp = stamp;
    this.length = length;
    if (entries[entry + STAMP] !== stamp || entries[entry + LENGTH] !== length) return NOT_RECENT;
    const known = entries[entry + START];
    for (let at = 0; at < length; at++) if (words[known + at] !== words[used + at]) return NOT_RECENT;
    return entries[entry + STACK];
  }

  /** Answers the last `get`. */
  keep(stack: StackId): StackId {
    const { entries, entry } = this;
    entries[entry + STAMP] = this.stamp;
    entries[entry + LENGTH] = this.length;
    entries[entry + START] = this.used;
    entries[entry + STACK] = stack;
    this.used += this.length;
    return stack;
  }

  /** No stamp is zero. */
  private forget(): void {
    this.entries.fill(0);
    this.used = 0;
  }
}
