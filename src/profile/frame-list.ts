import type { FrameId } from "./frames.ts";

/** More than a record, a spliced chain or a 64 KiB stack copy can hold. */
export const MAX_FRAMES = 1 << 14;

/** A stack that is not yet interned, leaf first. */
export class FrameList {
  readonly frames = new Int32Array(MAX_FRAMES);
  readonly links = new Int32Array(MAX_FRAMES);
  length = 0;

  add(frame: FrameId, link: number): void {
    this.frames[this.length] = frame;
    this.links[this.length++] = link;
  }
}
