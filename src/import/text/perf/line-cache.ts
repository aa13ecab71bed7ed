import { viewOf } from "../../../util/cursor.ts";
import { NEWLINE } from "../lines.ts";

const SLOTS = 1 << 18;
const MAX_ENTRIES = SLOTS / 2;
const DEFAULT_BYTES = 24 << 20;
/** Lines made to collide cost a fresh parse each, and no more. */
const MAX_PROBES = 16;
const WORTH_A_NATIVE_CALL = 400;

/**
 * Remembers what lines meant, by their bytes, so that a repeated line is never decoded again. It starts afresh when
 * full: junk addresses can make nearly every line a new one.
 */
export class LineCache<T> {
  /** An entry's number plus one, or 0. */
  private readonly slots = new Int32Array(SLOTS);
  /** Entry `n` holds the bytes from `bounds[n]` up to `bounds[n + 1]`. */
  private readonly bounds = new Int32Array(MAX_ENTRIES + 1);
  private readonly bytes: Buffer;
  private readonly view: DataView;
  private values: T[] = [];
  private freeSlot = -1;
  /** By entry: the one that followed it last time, plus one. A function is usually called from where it was before. */
  private readonly followers = new Int32Array(MAX_ENTRIES);
  private last = -1;

  constructor(capacity = DEFAULT_BYTES) {
    this.bytes = Buffer.allocUnsafe(capacity);
    this.view = viewOf(this.bytes);
  }

  /** The value of the line that `guess` has just matched. */
  get current(): T {
    return this.values[this.last];
  }

  /** If the line at `start` is the one that followed the last line before, gives its end; otherwise -1. */
  guess(bytes: Buffer, view: DataView, start: number): number {
    const entry = this.last < 0 ? -1 : this.followers[this.last] - 1;
    if (entry < 0) return -1;
    const end = start + this.bounds[entry + 1] - this.bounds[entry];
    if (end >= bytes.length || bytes[end] !== NEWLINE || !this.holds(entry, bytes, view, start, end)) return -1;
    this.last = entry;
    return end;
  }

  find(bytes: Buffer, view: DataView, start: number, end: number): T | undefined {
    const previous = this.last;
    this.last = -1;
    let slot = hash(view, start, end);
    for (let probes = 0; probes < MAX_PROBES; probes++, slot++) {
      const entry = this.slots[slot & (SLOTS - 1)] - 1;
      if (entry < 0) {
        this.freeSlot = slot & (SLOTS - 1);
        return undefined;
      }
      if (!this.holds(entry, bytes, view, start, end)) continue;
      if (previous >= 0) this.followers[previous] = entry + 1;
      this.last = entry;
      return this.values[entry];
    }
    this.freeSlot = -1;
    return undefined;
  }

  /** Stores the line that `find` has just missed. */
  add(bytes: Buffer, start: number, end: number, value: T): void {
    const at = this.bounds[this.values.length];
    if (this.values.length === MAX_ENTRIES || at + end - start > this.bytes.length) {
      this.slots.fill(0);
      this.followers.fill(0);
      this.values = [];
    } else if (this.freeSlot >= 0) {
      this.slots[this.freeSlot] = this.values.push(value);
      this.bounds[this.values.length] = at + bytes.copy(this.bytes, at, start, end);
    }
  }

  private holds(entry: number, bytes: Buffer, view: DataView, start: number, end: number): boolean {
    const stored = this.view;
    const shift = this.bounds[entry] - start;
    if (this.bounds[entry + 1] !== end + shift) return false;
    if (end - start > WORTH_A_NATIVE_CALL)
      return bytes.compare(this.bytes, start + shift, end + shift, start, end) === 0;
    let at = start;
    // Eight bytes at a time. Bytes that make a NaN never compare equal, so the loops below have the last word.
    while (at + 8 <= end && view.getFloat64(at, true) === stored.getFloat64(at + shift, true)) at += 8;
    for (; at + 4 <= end; at += 4) if (view.getInt32(at, true) !== stored.getInt32(at + shift, true)) return false;
    for (; at < end; at++) if (view.getUint8(at) !== stored.getUint8(at + shift)) return false;
    return true;
  }
}

/** The address and the start of the name tell frames apart, so a long C++ name is not hashed to its end. */
function hash(view: DataView, start: number, end: number): number {
  const stop = Math.min(end, start + 72);
  let value = end - start;
  let at = start;
  for (; at + 4 <= stop; at += 4) {
    value = Math.imul(value ^ view.getInt32(at, true), 0x9e3779b1);
    value ^= value >>> 15;
  }
  for (; at < stop; at++) value = Math.imul(value ^ view.getUint8(at), 0x9e3779b1);
  return value ^ (value >>> 16);
}
