/** Judges the step from one kernel frame to the next. */
import type { KernelFunction } from "../../../binary/code/kernel/kernel-code.ts";
import { isProcessorStart, isReturnHook, isThunk } from "../../../binary/code/kernel/kinds.ts";
import { isEntryHook, type KernelSite, type KernelSites } from "../../../binary/code/kernel/sites.ts";
import { Role } from "../../../binary/frames.ts";
import { Evidence, Link } from "../../../profile/verdicts.ts";

/** `evidence` and `reason` are those of the outer frame. */
export interface KernelLink {
  readonly link: Link;
  readonly evidence: Evidence;
  readonly reason: string;
}

const result = (link: Link, evidence: Evidence, reason: string): KernelLink => ({ link, evidence, reason });
const { Confirmed, Consistent, Refuted, Unchecked } = Evidence;

const LINKS = {
  called: result(Link.Confirmed, Confirmed, "its call leads to the inner frame"),
  byPointer: result(Link.Confirmed, Consistent, "it calls through a pointer, or by a jump that boot may have changed"),
  interrupted: result(Link.Confirmed, Consistent, "interrupted here: the entry code saved this address"),
  traced: result(Link.Unchecked, Consistent, "ftrace has put a call at this function's entry"),
  repeated: result(Link.Confirmed, Consistent, "a tracepoint's walk gives its first frame twice"),
  booted: result(Link.Confirmed, Consistent, "a return address that the boot code planted"),
  hooked: result(Link.Unchecked, Consistent, "a tracer put this in place of the return address"),
  followsCall: result(Link.Unchecked, Consistent, "follows a call; its callee cannot be checked"),
  afterMadeCode: result(
    Link.Unchecked,
    Unchecked,
    "follows no call, but a probe's code can stand in for any instruction",
  ),
  made: result(Link.Unchecked, Unchecked, "code that the kernel made or loaded later: there is no file to check it by"),
  module: result(Link.Unchecked, Unchecked, "its module's file was not found"),
  skipped: result(Link.Skipped, Confirmed, "a true frame, but not the caller: the inner function had no frame"),
  doubtful: result(Link.Doubtful, Consistent, "follows a call, but the inner function had no frame to name its caller"),
  notCode: result(Link.Invalid, Refuted, "false: not in the kernel's code"),
  noCall: result(Link.Invalid, Refuted, "false: follows no call instruction"),
  impossible: result(Link.Impossible, Refuted, "its call cannot lead to the inner frame, even by tail calls"),
  beyondRoot: result(Link.Impossible, Refuted, "false: the inner frame is where the kernel's stack starts"),
};

/** The step after a false frame says nothing of the next. */
export function afterFalseFrame(link: KernelLink): KernelLink {
  return link.link === Link.Invalid || link.evidence === Unchecked ? link : LINKS.followsCall;
}

export function judgeKernelLink(sites: KernelSites, lower: KernelSite, upper: KernelSite): KernelLink {
  if (upper.place === "junk") return LINKS.notCode;
  if (lower.step === "root") return LINKS.beyondRoot;
  if (!upper.routine) return upper.place === "made" ? LINKS.made : LINKS.module;
  if (upper.role === Role.Instruction) return isReturnHook(upper.routine) ? LINKS.hooked : LINKS.interrupted;
  const { routine, step } = lower;
  const isSound = step === "caller" || step === "interrupted";
  if (routine && isSound && sites.calls.callsDirectly(upper.routine, upper.address, routine)) return LINKS.called;
  if (step === "interrupted") return LINKS.interrupted;
  if (lower.address === upper.address && lower.role === Role.Instruction) return LINKS.repeated;
  if (isEntryHook(lower, upper)) return LINKS.traced;
  const calls = sites.callsBefore(upper);
  if (calls.length === 0) {
    if (isProcessorStart(upper.routine)) return LINKS.booted;
    return lower.place === "made" ? LINKS.afterMadeCode : LINKS.noCall;
  }
  if (!routine || isReturnHook(routine)) return LINKS.followsCall;
  const callees = sites.calls.callees(calls);
  const leadsHere = sites.calls.includes(callees, routine);
  if (step === "past-caller") return judgeGap(sites, routine, upper, leadsHere);
  if (leadsHere) return LINKS.called;
  if (isThunk(routine)) return LINKS.followsCall;
  if (!isSound) return sites.steps.walksFramePointers() && !callees.open ? LINKS.doubtful : LINKS.followsCall;
  if (callees.open) return LINKS.byPointer;
  return isLivePatch(routine, callees.functions) ? LINKS.followsCall : LINKS.impossible;
}

/** A probe at a function's entry, and ftrace, make a frame record for a function that has none yet. */
function judgeGap(sites: KernelSites, lower: KernelFunction, upper: KernelSite, leadsHere: boolean): KernelLink {
  const between = sites.callsBetween(lower, upper);
  if (between.direct.length > 0) return LINKS.skipped;
  if (leadsHere) return LINKS.called;
  return between.open || between.byPointer.length > 0 ? LINKS.doubtful : LINKS.impossible;
}

/** ftrace sends the calls of a patched function to its namesake in a module. */
function isLivePatch({ names, owner }: KernelFunction, callees: ReadonlySet<KernelFunction>): boolean {
  return [...callees].some((callee) => callee.owner !== owner && callee.names.some((name) => names.includes(name)));
}
