import type { CauseText } from "./cause.ts";
import { DOUBT_CAUSES } from "./doubts.ts";
import { EVIDENCE_CAUSES } from "./evidence-missing.ts";
import { FRAME_POINTER_CAUSES } from "./frame-pointers.ts";
import { KERNEL_CAUSES } from "./kernel.ts";
import { MISSING_NAMES } from "./missing-names.ts";
import { MISSING_SAMPLES } from "./missing-samples.ts";
import { RUNTIME_CAUSES } from "./runtimes.ts";
import { TEXT_CAUSES } from "./text.ts";
import { UNWINDING_CAUSES } from "./unwinding.ts";

const TABLES = {
  ...FRAME_POINTER_CAUSES,
  ...UNWINDING_CAUSES,
  ...DOUBT_CAUSES,
  ...EVIDENCE_CAUSES,
  ...RUNTIME_CAUSES,
  ...TEXT_CAUSES,
  ...MISSING_NAMES,
  ...MISSING_SAMPLES,
  ...KERNEL_CAUSES,
};

/** Reports and fixed files store these ids, so none is ever renamed or removed. */
export type Cause = keyof typeof TABLES;

export const CAUSES: Record<Cause, CauseText> = TABLES;
export const CAUSE_IDS = Object.keys(CAUSES) as Cause[];
