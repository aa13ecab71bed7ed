import type { Segment, Space } from "../../import/capture/segments.ts";
import type { Draft } from "./judgement.ts";

export type InnerSpace = Exclude<Space, typeof Space.User>;

/** The likeness of what has to be judged by itself. */
export const UNLIKE_ANY = -1;

/** Judges the segments of one space that lies inside the user's. */
export interface SegmentJudge {
  /**
   * A small number that segments share only if they limit a verdict in the same way. `UNLIKE_ANY` for a segment that
   * has a problem, or that repair may change.
   */
  likenessOf(segment: Segment): number;
  /** Adds the segment's frames to the draft, with their evidence and problems. */
  judge(segment: Segment, draft: Draft): void;
}
