/** What a page carries beside its profile. A page reads only the data that it was written with. */

import type { Finding } from "../../profile/diagnosis.ts";
import type { FunctionCode } from "../../profile/function-code.ts";
import type { Weight } from "../../query/weights.ts";

/** What a box stands for. A `heading` is no code: it is the whole profile, a thread, a cause, or time with no sample. */
export interface PageFunction {
  name: string;
  /** A path; empty if there is none. */
  module: string;
  kind: "physical" | "inlined" | "heading";
  /** What tells it from another of its name in its module. */
  definedIn?: string;
  /** The index of the same function where it is inlined, or where it is not. */
  twin?: number;
}

export const WHOLE_PROFILE: PageFunction = { name: "all", module: "", kind: "heading" };

export interface PageSettings {
  /** `verdicts` opens on the stacks as recorded, and `profile` on the repaired ones. */
  opensOn: "verdicts" | "profile";
  weight?: Weight;
  hideRuntime?: boolean;
  /** By function, for those whose source and instructions were embedded. */
  code?: Record<number, FunctionCode>;
}

/** The page counts its samples itself, and puts the share that repair mends into the cures. */
export type PageFinding = Pick<Finding, "cause" | "title" | "severity" | "suspected" | "samples" | "cures">;

export interface PageData extends PageSettings {
  file: string;
  /** What holds for the whole file, whatever is selected. */
  facts: string;
  findings: PageFinding[];
  /** The same for each event by itself, where several have samples. */
  findingsByEvent?: PageFinding[][];
  /** What to add to a time in the page's profile, to get the one that `--time` takes. Filters may have cut its start. */
  timeShift: number;
}
