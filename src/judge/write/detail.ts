import type { Hiding } from "../../profile/hiding.ts";
import type { View } from "../../profile/profile.ts";

/** How much of a profile a question needs. The rest is left empty, or 0. A stored profile has everything. */
export interface Detail extends Hiding {
  /** Only this view's stacks, which then stand in for the other's too. */
  onlyView?: View;
  /** Each costs more than the one before. */
  names: "functions" | "inlined" | "lines";
  /** `summed` gives the traces, with no row for each sample. `none` gives no stacks either. */
  samples: "none" | "summed" | "each";
  /** Each sample, with times that count from the recording's start whatever the filters. */
  timeAxis?: boolean;
  /** Only the sample with this index. */
  onlySample?: number;
  tailCalls?: boolean;
  /** Each frame's evidence in words, and what was at hand for each module. */
  evidence?: boolean;
  /** Each caller's call instruction, where its binary is at hand. */
  instructions?: boolean;
  /** The stacks are only written out: no range is worked out from them, and no later choice hides a runtime. */
  onlyExported?: boolean;
  diagnosis?: boolean;
  sourceChecksums?: boolean;
}

export const STORED_DETAIL: Detail = {
  names: "lines",
  samples: "each",
  tailCalls: true,
  evidence: true,
  diagnosis: true,
  sourceChecksums: true,
};

/** Of the stacks, `check` reads only what they amount to. */
export const CHECK_DETAIL: Detail = { names: "functions", samples: "none", diagnosis: true };

/** For `top` and `diff`. Ranges come from the repaired stacks, whichever are counted. */
export function countingDetail({
  repair = true,
  inline,
  by,
  hide,
  hideRuntime,
}: Hiding & {
  repair?: boolean;
  inline?: boolean;
  by?: string;
}): Detail {
  const names = by === "line" ? "lines" : inline ? "inlined" : "functions";
  // Only their times tell the samples of two processes with one id apart.
  return {
    names,
    samples: by === "process" ? "each" : "summed",
    onlyView: repair ? "repaired" : undefined,
    hide,
    hideRuntime,
  };
}
