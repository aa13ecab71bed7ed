/** What broke a recording's stacks, and how to cure it. Cures rest on the machine code, so they are worded while judging. */
import type { Cause } from "./causes.ts";
import type { Verdict } from "./verdicts.ts";

/** In a cure, these stand for what only its reader knows: the input with its flags, and the share that repair mends. */
export const INPUT_PLACEHOLDER = "@INPUT@";
export const MENDED_PLACEHOLDER = "@MENDED@";

/** One thing to do. `command` is quoted for a shell. */
export interface Cure {
  text: string;
  command?: string;
}

/** Values for a program that records again. */
export interface Suggestion {
  dumpSize?: number;
  maxStack?: number;
}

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
  cures: Cure[];
  suggestion?: Suggestion;
  culprits: Culprit[];
  example: ExampleFrame[];
  /** The samples that no longer have the cause after repair. */
  mended: number;
}

/** A function whose inclusive share the broken stacks got wrong. Shares are percentages of one event's samples. */
export interface Shift {
  function: string;
  module: string;
  event: string;
  recorded: number;
  repaired: number;
}

/** Smaller shifts, in percentage points, alter no conclusion. */
export const SMALLEST_SHIFT = 0.1;
export const MAX_SHIFTS = 20;
export const MAX_CULPRITS = 20;

export type VerdictCounts = Record<Verdict, number>;

export const noVerdicts = (): VerdictCounts => ({ whole: 0, plausible: 0, broken: 0, unknown: 0 });

export interface Diagnosis {
  /** The samples that it was made from. */
  samplesByEvent: number[];
  verdicts: VerdictCounts;
  repair: { verdicts: VerdictCounts; shifts: Shift[] };
  /** Most samples first. */
  findings: Finding[];
  /** The same for each event by itself, where several have samples. */
  findingsByEvent?: Finding[][];
  /** The same for whoever takes the repaired stacks as the recording's own, as a file from `fix` does. */
  asRepaired?: Diagnosis;
  /** The profile has since been filtered, or given more names. The cures still hold, and the counts do not. */
  isOutdated?: true;
}

/** What was at hand for a module. */
export interface ModuleSummary {
  binary: "found" | "missing" | "wrong" | "foreign" | "none";
  /** The percentage of its stack-using functions that keep a frame pointer; null if unknown. */
  framePointers: number | null;
  unwindTables: boolean | null;
  symbols:
    | "debug information"
    | "symbol table"
    | "exported only"
    | "kallsyms"
    | "JIT map"
    | "the runtime's memory"
    | "none";
  /** Every path that was tried, by what it was tried for. */
  searches: { purpose: string; attempts: { path: string; outcome: string; reason: string }[] }[];
}
