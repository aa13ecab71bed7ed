/** What a comparison carries for its page. */

import type { BoxMargins } from "../../query/diff/margins.ts";
import type { DiffReport } from "../../query/diff/report.ts";
import type { Unit } from "../../query/weights.ts";
import type { PageFunction } from "./data.ts";

export interface DiffPageData {
  report: DiffReport;
  unit: Unit;
  margins: BoxMargins;
  /** The whole profile, then one for each of the report's rows. */
  functions: PageFunction[];
  /** Parallel columns. Node 0 is the root, a node's parent is `backToParent` before it, and weights are its own. */
  nodes: { backToParent: number[]; functions: number[]; before: number[]; after: number[]; variance: number[] };
}
