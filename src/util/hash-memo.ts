/** The two halves of a 64-bit hash of a sequence, each advanced by one more value. */
export function nextLow(hash: number, value: number): number {
  const mixed = Math.imul(hash ^ value, 0x9e3779b1);
  return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) ^ (hash >>> 13);
}

export function nextHigh(hash: number, value: number): number {
  const mixed = Math.imul((hash + value + 0x7f4a7c15) | 0, 0xc2b2ae35);
  return Math.imul(mixed ^ (mixed >>> 16), 0x27d4eb2f) ^ (mixed >>> 11);
}

const STRIDE = 3;

/**
 * Ids by the 64-bit hash of what they stand for: one memory access, where walking a trie takes two for each step.
 * Among a million entries, the chance that any two collide is about 3 in 100 million.
 */
export class HashMemo {
  /** The hash's halves and the id plus one. At most three quarters full. */
  private slots = new Int32Array(STRIDE << 10);
  private mask = (1 << 10) - 1;
  private size = 0;

  /** -1 if there is none. */
  get(low: number, high: number): number {
    return this.slots[this.slotOf(low, high) + 2] - 1;
  }

  /** For a hash that is not there yet. */
  add(low: number, high: number, id: number): void {
    if (++this.size > this.mask - (this.mask >> 2)) this.grow();
    this.put(low, high, id + 1);
  }

  private put(low: number, high: number, stored: number): void {
    const at = this.slotOf(low, high);
    this.slots[at] = low;
    this.slots[at + 1] = high;
    this.slots[at + 2] = stored;
  }

  private slotOf(low: number, high: number): number {
    const { slots, mask } = this;
    for (let slot = (low ^ (low >>> 16)) & mask; ; slot = (slot + 1) & mask) {
      const at = STRIDE * slot;
      if (slots[at + 2] === 0 || (slots[at] === low && slots[at + 1] === high)) return at;
    }
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    this.mask = 2 * this.mask + 1;
    for (let at = 0; at < old.length; at += STRIDE) if (old[at + 2] !== 0) this.put(old[at], old[at + 1], old[at + 2]);
  }
}
