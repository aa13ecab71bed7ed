/** The shape of `check --json`. Fields may be added; none may change its meaning or go. */

import type { ModuleSummary, Shift, Finding as StoredFinding, VerdictCounts } from "../profile/diagnosis.ts";
import type { Unsampled } from "./unsampled.ts";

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
  /** As `top` gives them, for the whole recording. Only the parts that matter are listed, each with its share of all. */
  measured: number | null;
  unsampled: (Unsampled & { share: number })[];
  /** The kernel was neither sampled nor measured, and may have had most of the time. */
  mayLackKernelTime: boolean;
  warnings: string[];
  skippedRecords: number;
}

export function isAllWell({ samples, findings, verdicts, unsampled, warnings }: Report): boolean {
  return samples > 0 && findings.length + verdicts.unknown + unsampled.length + warnings.length === 0;
}
