import type { FrameId } from "../../binary/frames.ts";

/** More than a record, a spliced chain or a 64 KiB stack copy can hold. */
export const MAX_FRAMES = 1 << 14;

/** A stack that is not yet interned, leaf first. */
export class FrameList {
  readonly frames: Int32Array;
  readonly steps: Int32Array;
  length = 0;

  constructor(capacity = MAX_FRAMES) {
    this.frames = new Int32Array(capacity);
    this.steps = new Int32Array(capacity);
  }

  add(frame: FrameId, step: number): void {
    this.frames[this.length] = frame;
    this.steps[this.length++] = step;
  }
}
