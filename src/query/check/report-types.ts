/** The shape of `check --json`. Fields may be added; none may change its meaning or go. */

import type { Cure, Suggestion } from "../../judge/causes/cause.ts";
import type { Cause } from "../../judge/causes/index.ts";
import type { Shift } from "./inclusive-shares.ts";
import type { VerdictCounts } from "./tally.ts";

export interface Culprit {
  module: string;
  function: string;
  samples: number;
}

/** A line of a finding's example, leaf first. A run of frames may be left out before or after. */
export interface ExampleFrame {
  function: string;
  module: string;
  note?: string;
}

export interface Finding {
  cause: Cause;
  samples: number;
  /** From 0 to 1: its share of all samples, or of one event's if that is larger. */
  share: number;
  title: string;
  /** `error` if stacks are broken or unknown for this reason; `note` if it only comes with another, or does no harm. */
  severity: "error" | "note";
  /** Only the shape of the stacks suggests it. */
  suspected: boolean;
  /** The cures as one text. */
  advice: string;
  cures: Cure[];
  suggestion?: Suggestion;
  culprits: Culprit[];
  example: ExampleFrame[];
}

export interface EventSummary {
  name: string;
  samples: number;
  stacks: "fp" | "dwarf" | "lbr" | "kernel" | "none" | "fixed";
}

export const STACK_KINDS: Record<EventSummary["stacks"], string> = {
  fp: "frame pointers",
  dwarf: "DWARF",
  lbr: "branch records",
  kernel: "kernel stacks only",
  none: "no stacks",
  fixed: "as stackproof fix left them",
};

export interface Report {
  schemaVersion: 1;
  file: string;
  format: string;
  arch: string | null;
  /** Sample records of all events that passed the filters. */
  samples: number;
  events: EventSummary[];
  verdicts: VerdictCounts;
  /** Most samples first. */
  findings: Finding[];
  repair: { verdicts: VerdictCounts; shifts: Shift[] };
  filteredOut: number;
  lostSamples: number;
  skippedRecords: number;
}
