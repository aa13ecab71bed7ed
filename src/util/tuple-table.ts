import { doubled } from "./column.ts";

/** Interns triples of 32-bit integers as dense ids, without an object for each. */
export class TupleTable {
  size = 0;
  private rows: Int32Array = new Int32Array(3 * 512);
  /** Open addressing, at most half full. A slot holds an id plus one. */
  private slots = new Int32Array(1024);

  first(id: number): number {
    return this.rows[3 * id];
  }

  second(id: number): number {
    return this.rows[3 * id + 1];
  }

  third(id: number): number {
    return this.rows[3 * id + 2];
  }

  /** The triple's id, or -1. */
  find(a: number, b: number, c: number): number {
    return this.slots[this.slotOf(a, b, c)] - 1;
  }

  intern(a: number, b: number, c: number): number {
    const slot = this.slotOf(a, b, c);
    if (this.slots[slot] !== 0) return this.slots[slot] - 1;
    const id = this.size++;
    this.rows[3 * id] = a;
    this.rows[3 * id + 1] = b;
    this.rows[3 * id + 2] = c;
    this.slots[slot] = id + 1;
    if (3 * this.size === this.rows.length) this.grow();
    return id;
  }

  /** Interns the first `count` of some triples, which lie side by side. Their waits for memory overlap. */
  internAll(triples: Int32Array, count: number, into: Int32Array, first: number): void {
    const { rows, slots } = this;
    const mask = slots.length - 1;
    // These are stored only so that the reads happen.
    for (let index = 0, at = 0; index < count; index++, at += 3)
      into[first + index] = slots[hashOf(triples[at], triples[at + 1], triples[at + 2]) & mask];
    for (let at = first; at < first + count; at++) into[at] = rows[3 * (into[at] - (into[at] > 0 ? 1 : 0))];
    for (let index = 0, at = 0; index < count; index++, at += 3)
      into[first + index] = this.intern(triples[at], triples[at + 1], triples[at + 2]);
  }

  private slotOf(a: number, b: number, c: number): number {
    const { rows, slots } = this;
    const mask = slots.length - 1;
    for (let slot = hashOf(a, b, c) & mask; ; slot = (slot + 1) & mask) {
      const at = 3 * (slots[slot] - 1);
      if (at < 0 || (rows[at] === a && rows[at + 1] === b && rows[at + 2] === c)) return slot;
    }
  }

  private grow(): void {
    const rows = doubled(this.rows);
    const slots = new Int32Array(2 * this.slots.length);
    const mask = slots.length - 1;
    for (let id = 0; id < this.size; id++) {
      let slot = hashOf(rows[3 * id], rows[3 * id + 1], rows[3 * id + 2]) & mask;
      while (slots[slot] !== 0) slot = (slot + 1) & mask;
      slots[slot] = id + 1;
    }
    this.rows = rows;
    this.slots = slots;
  }
}

function hashOf(a: number, b: number, c: number): number {
  let hash = Math.imul(a, 0x9e3779b1);
  hash = Math.imul(hash ^ (hash >>> 15) ^ b, 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13) ^ c, 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
