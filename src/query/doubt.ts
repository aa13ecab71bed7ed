/** Which stacks could hide which functions. The ranges of `top`, `diff` and the HTML report all rest on this. */

import { OpKind } from "../binary/arch/arch.ts";
import { type FrameId, Role } from "../binary/frames.ts";
import type { TraceId } from "../import/capture/traces.ts";
import type { Outcome } from "../judge/outcomes.ts";
import type { Results } from "../judge/results.ts";
import { isTrusted } from "../judge/verify/judgement.ts";

/** By space: functions may be missing there, and those that repair added are guesses. */
export type MayLack = Record<"user" | "kernel", boolean>;

/** Whether a trace had a gap, or is one that joining made. */
export function wasMended({ recorded, recordedTraces }: Results, trace: TraceId): boolean {
  return trace >= recordedTraces || recorded.outcomeOf(trace).faults.some(({ kind }) => kind === "gap");
}

/** A plausible stack lacks nothing, unless it was mended. */
export function mayLackOf({ capture }: Results, outcome: Outcome, isMended: boolean): MayLack {
  const { verdict, faults, causes, inKernel } = outcome;
  const user = !isTrusted(verdict) || (verdict === "plausible" && isMended);
  const blamesKernel = faults.some(
    ({ frame }) => frame !== undefined && capture.frames.module(frame).kind === "kernel",
  );
  return { user, kernel: user && inKernel && (blamesKernel || causes.includes("no-callchains")) };
}

/** Whether the function with these frames can be a caller that a stack lacks. A signal handler can stand on any. */
export function mayCall({ sites, capture }: Results, frames: readonly FrameId[], hasSignalGap: boolean): boolean {
  const isCaller = (frame: FrameId): boolean => capture.frames.role(frame) === Role.Return;
  const hasCalls = (frame: FrameId): boolean =>
    sites.of(frame).routine?.ops.some(({ kind }) => kind === OpKind.Call) ?? true;
  return hasSignalGap || frames.some(isCaller) || frames.some(hasCalls);
}
