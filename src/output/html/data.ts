/** What a report carries for its page. A page reads only the data that it was written with. */

import type { Cause } from "../../causes/index.ts";
import type { ModuleSummary } from "../../diagnose/modules.ts";
import type { Report } from "../../diagnose/report-types.ts";
import type { Verdict } from "../../verify/judgement.ts";

/** How a frame is coloured. `Heading` is for the boxes that are not frames: a thread's name, or a cause. */
export const Tone = { Confirmed: 0, Added: 1, Unchecked: 2, Refuted: 3, Heading: 4 } as const;
export type Tone = (typeof Tone)[keyof typeof Tone];

/** An index into `PageData.texts`, where 0 is the empty text. */
export type TextId = number;

/** A physical frame, with the conclusion that was reached about it. Fields that do not apply are left out. */
export interface FrameView {
  /** Indexes into `PageData.names`: the physical function, then those inlined into it. */
  names: number[];
  tone: Tone;
  /** `file:line` for each of `names`. */
  places?: TextId[];
  module?: TextId;
  /** In hex: an offset in the module's file, or else an address. */
  offset?: string;
  address?: string;
  /** The evidence, then the origin unless it is `recorded`. */
  standing?: TextId;
  conclusion?: TextId;
  instruction?: TextId;
  rule?: TextId;
  framePointer?: TextId;
  /** The causes that blame it. */
  marks?: TextId[];
  /** It is shown that the frame's caller is missing. */
  gap?: true;
}

export interface PageEvent {
  name: string;
  samples: number;
  /** `assumed` if the recording neither states nor shows it. */
  limit?: { depth: number; assumed: boolean };
  dumpSize: number;
}

export interface PageThread {
  name: string;
  /** Absent for the entry that stands for all the minor threads of one name. */
  tid?: number;
  samples: number;
}

/** What the samples of a row have in common besides their stacks. The verdict and causes are as recorded. */
export interface Outcome {
  event: number;
  verdict: Verdict;
  causes: Cause[];
}

export interface PageData {
  report: Report;
  modules: Omit<ModuleSummary, "searches">[];
  events: PageEvent[];
  threads: PageThread[];
  outcomes: Outcome[];
  names: string[];
  texts: string[];
  frameViews: FrameView[];
  /** Both views' stacks as one tree of frame views. Node 0 is the root, and a node's parent is `backToParent` before it. */
  nodes: { backToParent: number[]; frameViews: number[] };
  /** Parallel columns. Each stack is a node, given as a difference, which compresses well. */
  rows: {
    /** From the row before. */
    recorded: number[];
    /** From the row's recorded stack. */
    repaired: number[];
    threads: number[];
    outcomes: number[];
    samples: number[];
  };
}
