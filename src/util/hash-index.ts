const { imul } = Math;

/** The hash of a sequence, advanced by one more pair of values. Its top bits are the best mixed. */
export function nextHash(hash: number, a: number, b: number): number {
  return imul(hash ^ (hash >>> 15) ^ a ^ imul(b, 0x2c1b3c6d), 0x297a2d39) ^ 1;
}

export const NO_ID = -1;
const FIRST_BITS = 10;

/**
 * Finds ids by the hash of what they stand for, in one memory access. Different things can share a hash, so the owner
 * compares each candidate's content, and asks for the next until it finds its own or an empty slot.
 */
export class HashIndex {
  private size = 0;
  /** A hash and an id plus one. At most two thirds full. */
  private slots = new Int32Array(2 << FIRST_BITS);
  private shift = 32 - FIRST_BITS;
  /** Only keeps V8 from dropping reads. */
  touched = 0;

  firstSlot(hash: number): number {
    return this.seek(hash, 2 * (hash >>> this.shift));
  }

  nextSlot(hash: number, slot: number): number {
    return this.seek(hash, (slot + 2) & (this.slots.length - 1));
  }

  /** `NO_ID` for an empty slot. */
  idAt(slot: number): number {
    return this.slots[slot + 1] - 1;
  }

  add(hash: number, id: number): void {
    this.place(hash, id + 1);
    if (3 * ++this.size > this.slots.length) this.grow();
  }

  /** For each hash, the first candidate or else 0: what the owner should prefetch. The reads of slots overlap. */
  findLikely(hashes: Int32Array, count: number, into: Int32Array): void {
    const { slots, shift } = this;
    for (let index = 0; index < count; index++) this.touched |= slots[2 * (hashes[index] >>> shift)];
    for (let index = 0; index < count; index++) into[index] = Math.max(this.idAt(this.firstSlot(hashes[index])), 0);
  }

  private seek(hash: number, from: number): number {
    const { slots } = this;
    let at = from;
    while (slots[at + 1] !== 0 && slots[at] !== hash) at = (at + 2) & (slots.length - 1);
    return at;
  }

  private place(hash: number, stored: number): void {
    const { slots } = this;
    let at = 2 * (hash >>> this.shift);
    while (slots[at + 1] !== 0) at = (at + 2) & (slots.length - 1);
    slots[at] = hash;
    slots[at + 1] = stored;
  }

  /** Slots follow the hash's top bits, so this writes in order as well as reading in order. */
  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    this.shift--;
    for (let at = 0; at < old.length; at += 2) if (old[at + 1] !== 0) this.place(old[at], old[at + 1]);
  }
}
