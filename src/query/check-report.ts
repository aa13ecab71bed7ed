/** The shape of `check --json`. Fields may be added; none may change its meaning or go. */

import type { ModuleSummary, Shift, Finding as StoredFinding, VerdictCounts } from "../profile/diagnosis.ts";

export interface Finding extends Omit<StoredFinding, "mended"> {
  /** The cures as one text. */
  advice: string;
}

/** With `--verbose`. */
export interface ModuleReport extends ModuleSummary {
  path: string;
  buildId: string | null;
  /** Samples with a believed frame in it. */
  samples: number;
  /** Samples that are broken and blame a frame in it. */
  broken: number;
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
