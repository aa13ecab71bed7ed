/** What a report carries for its page. A page reads only the data that it was written with. */

import type { Cause } from "../../profile/causes.ts";
import type { Outcome } from "../../profile/profile.ts";
import type { ModuleReport, Report } from "../../query/check-report.ts";
import type { Unit, Weight } from "../../query/weights.ts";

/** How a frame is coloured. `Heading` is for the boxes that are not frames: a thread's name, or a cause. */
export const Tone = { Confirmed: 0, Added: 1, Unchecked: 2, Refuted: 3, Heading: 4 } as const;
export type Tone = (typeof Tone)[keyof typeof Tone];

/** An index into `PageData.texts`, where 0 is the empty text. */
export type TextId = number;

/** What a box stands for. A `heading` is no code: it is the whole profile, a thread or a cause. */
export interface PageFunction {
  name: string;
  /** A path; empty if there is none. */
  module: string;
  kind: "physical" | "inlined" | "heading";
  /** In a report: the space whose incomplete stacks could hide it. Absent if it calls nothing, so that none can. */
  hidesIn?: keyof Outcome["mayLack"];
}

/** A physical frame, with the conclusion that was reached about it. Fields that do not apply are left out. */
export interface FrameView {
  /** Indexes into `PageData.functions`: the physical function, then those inlined into it. */
  functions: number[];
  tone: Tone;
  /** `file:line` for each of `functions`. */
  places?: TextId[];
  /** An index into `PageData.modules`. */
  module?: number;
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
  blames?: { cause: Cause; mark: TextId }[];
  /** The stack is broken because of it. */
  breaks?: true;
  /** It lies beyond the stack's root. */
  startUp?: true;
  /** It is shown that the frame's caller is missing. */
  gap?: true;
}

export interface PageEvent {
  name: string;
  /** The weights that it has, the usual one first, and what each counts. */
  weights: { weight: Weight; unit: Unit; warnings: string[] }[];
  /** Its samples do not all weigh the same. */
  isUneven: boolean;
  /** `assumed` if the recording neither states nor shows it. */
  limit?: { depth: number; assumed: boolean };
  dumpSize: number;
}

export interface PageThread {
  name: string;
  /** Absent for the entry that stands for all the minor threads of one name. */
  tid?: number;
}

/** What the samples of a row have in common besides their stacks. */
export interface RowKind {
  event: number;
  recorded: Outcome;
  repaired: Outcome;
}

export interface PageData {
  report: Report;
  modules: Omit<ModuleReport, "searches" | "samples" | "broken">[];
  events: PageEvent[];
  /** What the page opens with. */
  firstEvent: number;
  firstWeight?: Weight;
  threads: PageThread[];
  outcomes: RowKind[];
  /** The first stands for the whole profile. */
  functions: PageFunction[];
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
    weights: { samples: number[] } & Partial<Record<Weight, number[]>>;
  };
}
