/** What changed. These types are the shape of `diff --json`: fields may be added; none may change its meaning or go. */

import type { RecordingInfo } from "../../profile/recording-info.ts";
import type { ReportUnit } from "../subject.ts";
import type { Shares } from "../top.ts";
import type { Weight } from "../weights.ts";

/** `same`: any change is within `sameWithin`. `undecided`: the runs cannot tell. */
export type ChangeVerdict = "slower" | "faster" | "same" | "undecided";

export interface Change {
  /** Of the earlier figure, with the ends of its 95% interval. Null if that figure is 0. */
  percent: number | null;
  low: number | null;
  high: number | null;
  /** The same three in the figure's own unit. */
  amount: number;
  amountLow: number;
  amountHigh: number;
}

/** A figure of the whole run, as its mean on each side. */
export interface Overall {
  before: number;
  after: number;
  verdict: ChangeVerdict;
  change: Change;
  /** In percent: the smallest change that these runs could show. */
  smallestChange: number | null;
  /** If it is undecided: about how many more runs a side would settle it. Null if that cannot be told. */
  moreRuns: number | null;
}

/** Weights and samples are means over the runs. */
export interface DiffSide {
  file: string;
  /** What `compare` ran. */
  command?: string;
  runs: number;
  event: string;
  total: number;
  samples: number;
  /** The weight of the whole and plausible stacks. */
  trusted: number;
  /** How the command ended, if that was recorded: in the first run that failed, or else in the first. */
  exit?: RecordingInfo["exit"];
}

export interface DiffRow {
  function: string;
  /** Its path in the second recording, if it is in that one. */
  module: string;
  space: "user" | "kernel";
  /** If another row has its name and module: what tells the two apart. */
  definedIn?: string;
  before: Shares;
  after: Shares;
  /** For the column that `order` names. `significant` is true for `slower` and `faster`. */
  verdict: ChangeVerdict;
  change: Change;
  significant: boolean;
  /** For `total`, whose interval also allows for incomplete stacks. */
  totalVerdict: ChangeVerdict;
  totalChange: Change;
  totalSignificant: boolean;
  /** It is one of the deepest callers under which the change lies. */
  explains: boolean;
}

/** `verdict` and its neighbours are those of `cpu`, or else of the two sides' `total`. */
export interface DiffReport extends Omit<Overall, "before" | "after"> {
  schemaVersion: 1;
  event: string;
  weight: Weight;
  unit: ReportUnit;
  /** On the side that has fewer. */
  runs: number;
  before: DiffSide;
  after: DiffSide;
  significant: boolean;
  /** In percent of the earlier side: of the whole run, and of the function itself. */
  sameWithin: { whole: number; function: number };
  /** In nanoseconds, where every run has them: the kernel's count of CPU time, the wall time, and the wall time beyond that count. */
  cpu: Overall | null;
  wall: Overall | null;
  waiting: Overall | null;
  /** The part of `cpu` that no sample covers, where weights are time. */
  unsampled: Overall | null;
  /** The later command crashed, or ended otherwise than the earlier. */
  endedOtherwise: boolean;
  /** Rows are in order of the change in `self`, or in `total` for time off the CPU. */
  order: "self" | "total";
  /** What was allowed beyond the measured variation: a percentage for each figure, and a ratio common to most functions. */
  noise: { percent: number; drift: number };
  /** If the runs were brought to one speed of the machine: by how many percent the slowest was slower than the fastest. */
  speedRange: number | null;
  /** Differences that do not come from the program. */
  warnings: string[];
  functions: DiffRow[];
}

export function hasChanged(verdict: ChangeVerdict): boolean {
  return verdict === "slower" || verdict === "faster";
}

export function verdictIn(
  row: DiffRow,
  column: "self" | "total",
  { order }: DiffReport,
): Pick<DiffRow, "verdict" | "change"> {
  return column === order ? row : { verdict: row.totalVerdict, change: row.totalChange };
}
