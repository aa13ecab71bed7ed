/** Judges steps out of code that a runtime made. */

import type { Reach } from "../../binary/code/call-graph.ts";
import { FrameState } from "../../binary/code/frame-state.ts";
import type { JitSite } from "../../binary/code/jit/jit-sites.ts";
import type { Site, Sites } from "../../binary/code/sites.ts";
import { Role } from "../../binary/frames.ts";
import type { Cause } from "../../profile/causes.ts";
import { Link, type Verdict } from "../../profile/verdicts.ts";
import { type FramePointerEvidence, Kept } from "./frame-pointer-evidence.ts";
import type { Draft } from "./judgement.ts";

/** Whether `JitLinks.note` has something to say of a frame even when its caller is confirmed. */
export function lacksSomething({ read, name, symbol }: JitSite): boolean {
  return Boolean(read) || name?.kind === "interpreter" || symbol === undefined;
}

export class JitLinks {
  constructor(
    private readonly sites: Sites,
    private readonly evidence: FramePointerEvidence,
    private readonly calleesOf: (caller: Site) => Reach,
  ) {}

  judge(lower: Site, jit: JitSite, upper: Site, walked: boolean): Link {
    if (!walked || jit.state === FrameState.Framed) return jit.row ? this.judgeCall(jit, upper) : Link.Unchecked;
    if (jit.state === FrameState.Unknown) return this.judgeBlindWalk(lower, jit, upper);
    // The walk passes over the interpreter's call of a trampoline, and over none of the program's functions.
    if (jit.runtime?.template && lower.role === Role.Return) return Link.Unchecked;
    return jit.state === FrameState.Reused && jit.name?.frame !== "continued" ? Link.Derailed : Link.Doubtful;
  }

  /** The way that the caller was found is sound, so it stands unless its call rules it out. */
  private judgeCall({ body }: JitSite, upper: Site): Link {
    if (!upper.jit) return !upper.call ? Link.Unchecked : this.calleesOf(upper).open ? Link.Confirmed : Link.Impossible;
    const { call } = upper.jit;
    if (!call) return Link.Unchecked;
    if (call.target === undefined || !call.certain || body?.contains(call.target)) return Link.Confirmed;
    const called = this.sites.jit.onlyBodyAt(upper.image, call.target);
    return called && !called.jumpsOut() ? Link.Impossible : Link.Confirmed;
  }

  /** Notes, once for each stack, what a frame lacks. */
  note(stack: Draft, at: number, site: Site, jit: JitSite): void {
    const note = (cause: Cause, verdict: Verdict, suspected: boolean): void => {
      if (!stack.problems.some((problem) => problem.cause === cause)) stack.note(cause, at, verdict, "note", suspected);
    };
    if (jit.read === "gap") note("unread-frames", "unknown", false);
    else if (jit.read === "likely") note("alike-callers", "unknown", false);
    // Its memory was read after the sample.
    else if (jit.read) stack.limitTo("plausible");
    if (jit.name?.kind === "interpreter") note("interpreter-frames", "plausible", false);
    if (jit.symbol === undefined) note(jit.candidates.length > 0 ? "jit-overlap" : "jit-unmapped", "plausible", false);
    if (stack.links[at] !== Link.Unseen) return;
    note(this.keptAt(site, jit) === Kept.Yes ? "skipped-caller" : "no-frame-pointer", "unknown", true);
  }

  /** With no instructions to read, the walk is believed only of code that is known to keep frame pointers. */
  private judgeBlindWalk(lower: Site, jit: JitSite, upper: Site): Link {
    const kept = this.keptAt(lower, jit);
    if (kept === Kept.No) return Link.Derailed;
    if (kept === Kept.Unknown || this.evidence.seemsFrameless(lower)) return Link.Unseen;
    // A compiler's code can reach the code of a runtime only through a pointer.
    return upper.call && !this.calleesOf(upper).open ? Link.Doubtful : Link.Unchecked;
  }

  private keptAt({ image }: Site, { name, runtime }: JitSite): Kept {
    return name?.frame === "always" ? Kept.Yes : this.evidence.of(image.module, runtime);
  }
}
