import { nextHash } from "../../util/hash-index.ts";
import type { PendingStack, PendingStacks } from "./pending-stacks.ts";
import { NO_STACK } from "./stacks.ts";

const BITS = 14;
const WORDS = 1 << 19;
const [HASH, LENGTH, START, STACK, STRIDE] = [0, 1, 2, 3, 4];
export const NOT_RECENT = -(2 ** 30);

/** The stacks that runs of run-time addresses last stood for. Most samples repeat a recent one's callers. */
export class RecentChains {
  private readonly entries = new Int32Array(STRIDE << BITS);
  /** For each entry: its stamp, and then its addresses in halves. */
  private readonly words = new Int32Array(WORDS);
  /** The first word stays 0, which no stamp is, for the entries that are empty. */
  private used = 1;
  private hash = 0;
  private readonly unsettled: number[] = [];

  /** The addresses are the 8-byte entries from `start` to `end`, and `stamp` stands for their address space. */
  get(view: DataView, start: number, end: number, stamp: number): PendingStack {
    const { entries, words } = this;
    let hash = nextHash(0, stamp, 0);
    for (let at = start; at < end; at += 8) hash = nextHash(hash, view.getInt32(at, true), 0);
    this.hash = hash;
    const entry = entryOf(hash);
    if (entries[entry + HASH] !== hash || entries[entry + LENGTH] !== end - start) return NOT_RECENT;
    let word = entries[entry + START];
    let differences = words[word++] ^ stamp;
    for (let at = start; at < end; at += 8, word += 2) {
      differences |= (words[word] ^ view.getInt32(at, true)) | (words[word + 1] ^ view.getInt32(at + 4, true));
    }
    return differences === 0 ? entries[entry + STACK] : NOT_RECENT;
  }

  /** Answers the last `get`, which had these same arguments. */
  keep(view: DataView, start: number, end: number, stamp: number, stack: PendingStack): PendingStack {
    const { entries, words } = this;
    if (this.used + 1 + (end - start) / 4 > WORDS) {
      entries.fill(0);
      this.used = 1;
    }
    const entry = entryOf(this.hash);
    let word = this.used;
    entries[entry + HASH] = this.hash;
    entries[entry + LENGTH] = end - start;
    entries[entry + START] = word;
    entries[entry + STACK] = stack;
    words[word++] = stamp;
    for (let at = start; at < end; at += 4) words[word++] = view.getInt32(at, true);
    this.used = word;
    if (stack < NO_STACK) this.unsettled.push(entry);
    return stack;
  }

  /** Takes the ids of the stacks that were pending. */
  settle(pending: PendingStacks): void {
    const { entries, unsettled } = this;
    for (let entry = unsettled.pop(); entry !== undefined; entry = unsettled.pop())
      entries[entry + STACK] = pending.idOf(entries[entry + STACK]);
  }
}

function entryOf(hash: number): number {
  return STRIDE * (hash >>> (32 - BITS));
}
