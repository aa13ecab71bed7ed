/** Why a stack stops short of a root. */

import { FrameState } from "../../binary/code/frame-state.ts";
import { type Site, SiteKind } from "../../binary/code/sites.ts";
import type { DepthLimit } from "../../import/capture/depth-limits.ts";
import { Ending, Method } from "../../import/capture/segments.ts";
import type { Cause } from "../../profile/causes.ts";
import { Link } from "../../profile/verdicts.ts";
import type { Draft } from "./judgement.ts";
import { isUnseen } from "./links.ts";

const UNWINDER_CAUSES: Partial<Record<Ending, Cause>> = {
  [Ending.ShortDump]: "short-dump",
  [Ending.UnreadStack]: "unread-stack",
  [Ending.RedZone]: "red-zone",
  [Ending.BadRule]: "bad-unwind-info",
};

/** `last` is the last frame that is believed. */
export function explainEnding(stack: Draft, last: Site, limit: DepthLimit | undefined): void {
  const { method, ending } = stack.spans[stack.spans.length - 1];
  const at = stack.soundLength - 1;
  const link = stack.links[at];
  const broken = (cause: Cause): void => stack.note(cause, at, "broken", "end");
  const unwinderCause = UNWINDER_CAUSES[ending];

  if (last.isOverwritten) broken("entering-handler");
  else if (link === Link.Impossible) broken("impossible-call");
  else if (link !== Link.None) explainDerailment(stack, last, method);
  else if (unwinderCause) broken(unwinderCause);
  else if (ending === Ending.NullReturn) stack.limitTo("plausible");
  else if (ending === Ending.Elided) stack.limitTo("unknown");
  else if (limit && (limit.certain || limit.piledUp || last.state === FrameState.Framed)) {
    // Without its binary, the last frame might happen to be the root.
    const suspected = isUnseen(last) && !(limit.certain && limit.piledUp);
    stack.note("max-stack", at, suspected ? "unknown" : "broken", "end", suspected);
  } else if (isUnseen(last) || last.isJunk) stack.limitTo("unknown");
  else if (method === Method.Printed) broken("unwind-stopped");
  else if (ending === Ending.NoRule && last.kind === SiteKind.BlindVdso)
    stack.note("missing-binary", at, "unknown", "end");
  else if (ending === Ending.NoRule && last.kind !== SiteKind.Jit) broken("no-unwind-info");
  // The frame pointer was sound, so the kernel could not read the page that it points to.
  else if (last.state === FrameState.Framed) broken("unread-stack");
  else explainDerailment(stack, last, method);
}

function explainDerailment(stack: Draft, last: Site, method: Method): void {
  const at = stack.soundLength - 1;
  const wasWalked = method !== Method.Printed;
  if (wasWalked && last.isCompatVdso && last.state !== FrameState.Framed)
    stack.note("syscall-clobber", at, "broken", "end");
  else if (wasWalked && !isUnseen(last) && last.state !== FrameState.Framed)
    stack.note("no-frame-pointer", at, "broken", "end", last.kind === SiteKind.Code && !last.routine);
  else {
    // The false frames are all that is known.
    const debris = stack.problems.find(({ kind }) => kind === "debris");
    if (debris) debris.kind = "end";
    else stack.limitTo("unknown");
  }
}
