import type { Cause } from "../../verify/judgement.ts";
import type { CauseText } from "./cause.ts";
import { EVIDENCE_CAUSES } from "./evidence-missing.ts";
import { FRAME_POINTER_CAUSES } from "./frame-pointers.ts";
import { TEXT_CAUSES } from "./text.ts";
import { UNWINDING_CAUSES } from "./unwinding.ts";

export const CAUSES: Record<Cause, CauseText> = {
  ...FRAME_POINTER_CAUSES,
  ...UNWINDING_CAUSES,
  ...EVIDENCE_CAUSES,
  ...TEXT_CAUSES,
};
