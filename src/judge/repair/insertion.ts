import type { FrameId } from "../../binary/frames.ts";
import type { Evidence, Origin } from "../../profile/verdicts.ts";
import type { Bridge } from "./path-choice.ts";

export interface Added {
  frame: FrameId;
  origin: Origin;
  evidence: Evidence;
}

/** Frames to put between two neighbours, innermost first. What is still missing comes after `inner`. */
export interface Insertion {
  inner: Added[];
  outer: Added[];
  standing: Bridge["standing"];
}
