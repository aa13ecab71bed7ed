import type { FrameId } from "../../binary/frames.ts";

const BITS = 17;

/** The frames that run-time addresses last resolved to. A stamp stands for one state of one address space. */
export class RecentFrames {
  /** Four numbers for each entry: the address's halves, the stamp with the role, and the frame. */
  private readonly entries = new Int32Array(4 << BITS);
  private stamps = 0;

  newStamp(): number {
    this.stamps += 2;
    return this.stamps;
  }

  /** -1 if it is not here. `key` is a stamp plus a role. */
  get(low: number, high: number, key: number): FrameId {
    const { entries } = this;
    const at = entryOf(low, key);
    return entries[at] === low && entries[at + 2] === key && entries[at + 1] === high ? entries[at + 3] : -1;
  }

  set(low: number, high: number, key: number, frame: FrameId): void {
    const at = entryOf(low, key);
    this.entries[at] = low;
    this.entries[at + 1] = high;
    this.entries[at + 2] = key;
    this.entries[at + 3] = frame;
  }
}

/** Each role has half of the entries, so that the many sampled addresses do not evict the few return addresses. */
function entryOf(low: number, key: number): number {
  return (((low ^ (low >>> (BITS - 1))) & ((1 << (BITS - 1)) - 1)) | ((key & 1) << (BITS - 1))) << 2;
}
