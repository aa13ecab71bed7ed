const { imul } = Math;

/** The two halves of a 64-bit hash of a sequence, each advanced by one more pair of values. */
export function nextLow(hash: number, a: number, b: number): number {
  return imul(hash ^ (hash >>> 15) ^ a ^ imul(b, 0x2c1b3c6d), 0x297a2d39) ^ 1;
}

export function nextHigh(hash: number, a: number, b: number): number {
  return imul(((hash ^ (hash >>> 13)) + a + imul(b, 0x27d4eb2f)) | 0, 0x165667b1) ^ 0x7f4a7c15;
}

const STRIDE = 3;
const FIRST_BITS = 10;

/**
 * Ids by the 64-bit hash of what they stand for: one memory access, where walking a trie takes two for each step.
 * Among a million entries, the chance that any two collide is about 3 in 100 million.
 */
export class HashMemo {
  private size = 0;
  /** The hash's halves and the id plus one. At most three quarters full. */
  private slots = new Int32Array(STRIDE << FIRST_BITS);
  private shift = 32 - FIRST_BITS;

  /** -1 if there is none. */
  get(low: number, high: number): number {
    return this.slots[this.slotOf(low, high) + 2] - 1;
  }

  /** The hash's id, which is `newId` if it had none. */
  intern(low: number, high: number, newId: number): number {
    const { slots } = this;
    const at = this.slotOf(low, high);
    if (slots[at + 2] !== 0) return slots[at + 2] - 1;
    slots[at] = low;
    slots[at + 1] = high;
    slots[at + 2] = newId + 1;
    if (4 * ++this.size > slots.length) this.grow();
    return newId;
  }

  /** Brings the slots for some hashes into the processor's cache. The result only keeps V8 from dropping the reads. */
  prefetch(lows: Int32Array, count: number): number {
    const { slots, shift } = this;
    let any = 0;
    for (let index = 0; index < count; index++) any |= slots[STRIDE * (lows[index] >>> shift) + 2];
    return any;
  }

  private slotOf(low: number, high: number): number {
    const { slots } = this;
    let at = STRIDE * (low >>> this.shift);
    while (slots[at + 2] !== 0 && (slots[at] !== low || slots[at + 1] !== high)) {
      at += STRIDE;
      if (at === slots.length) at = 0;
    }
    return at;
  }

  /** Slots follow the hash's top bits, so this writes in order as well as reading in order. */
  private grow(): void {
    const old = this.slots;
    const slots = new Int32Array(2 * old.length);
    this.slots = slots;
    this.shift--;
    for (let from = 0; from < old.length; from += STRIDE) {
      if (old[from + 2] === 0) continue;
      const to = this.slotOf(old[from], old[from + 1]);
      slots[to] = old[from];
      slots[to + 1] = old[from + 1];
      slots[to + 2] = old[from + 2];
    }
  }
}
