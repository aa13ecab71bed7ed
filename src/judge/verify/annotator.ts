import type { TraceId } from "../../import/capture/traces.ts";
import type { Draft } from "./judgement.ts";

/** What an input says of its traces besides their frames. */
export interface Annotator {
  /** False if it has nothing to say of the trace beyond what its outline decides. */
  concerns(trace: TraceId): boolean;
  /** Fills the draft with a judgement that is repaired already, if the input has one. */
  replace?(trace: TraceId, draft: Draft): boolean;
  /** Adds to the verifier's judgement. */
  amend?(trace: TraceId, draft: Draft): void;
}
