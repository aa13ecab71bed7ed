import type { Cause } from "../../profile/causes.ts";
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

export const CAUSES: Record<Cause, CauseText> = {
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
