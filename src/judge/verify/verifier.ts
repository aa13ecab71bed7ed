import { basename } from "node:path";
import { archOfProcess } from "../../binary/arch/select.ts";
import { mayBeInjected } from "../../binary/code/go-runtime.ts";
import { isLibc, type Site, SiteKind, type Sites } from "../../binary/code/sites.ts";
import type { Module } from "../../binary/module.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { DepthLimits } from "../../import/capture/depth-limits.ts";
import { Ending, isCut, type Segment, Space } from "../../import/capture/segments.ts";
import { NO_STACK, Step } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import type { Cause } from "../../profile/causes.ts";
import { Evidence, Link, Origin } from "../../profile/verdicts.ts";
import { lazy } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import type { Loop } from "./cycles.ts";
import { explainEnding } from "./endings.ts";
import type { Draft } from "./judgement.ts";
import { KernelJudge } from "./kernel/judge.ts";
import { isUnseen, type Links, leavesChainIntact } from "./links.ts";
import { Outlines } from "./outlines.ts";
import { type InnerSpace, type SegmentJudge, UNLIKE_ANY } from "./segment-judge.ts";
import { SoundParts } from "./sound-part.ts";

const ORIGIN_BY_STEP: Record<Step, Origin> = {
  [Step.Walk]: Origin.Recorded,
  [Step.WalkFromProbe]: Origin.Recorded,
  [Step.Unwind]: Origin.Unwound,
  [Step.WalkInCopy]: Origin.Unwound,
  [Step.Given]: Origin.Recorded,
  [Step.Join]: Origin.Joined,
  [Step.Scan]: Origin.Unwound,
};

export const IN_FULL = 2 ** 29;

/** Gives a trace its verdict, evidence and causes, from the links between its frames. */
export class Verifier {
  readonly limits: DepthLimits;
  private readonly soundParts: SoundParts;
  private readonly isForeign: boolean;
  readonly outlines = lazy(() => new Outlines(this.capture.stacks, this.sites, this.links));
  private readonly innerJudges: Record<InnerSpace, SegmentJudge>;
  private readonly likenesses = new TupleTable();

  constructor(
    private readonly capture: Capture,
    private readonly sites: Sites,
    private readonly links: Links,
  ) {
    this.limits = new DepthLimits(capture);
    this.soundParts = new SoundParts(sites, links.graphs);
    this.innerJudges = { [Space.Kernel]: new KernelJudge(capture, sites.kernel, this.limits) };
    const { arch } = capture.info;
    this.isForeign = arch !== undefined && !archOfProcess(arch, false);
  }

  /** A dense id that traces share only if their events, outlines, verdicts and problems are the same. */
  likenessOf(trace: TraceId): number {
    const { stacks, traces } = this.capture;
    const ending = traces.ending(trace);
    const isComplete = ending === Ending.Unstated || ending === Ending.Outermost;
    if (!(isComplete || isCut(ending)) || this.isForeign) return UNLIKE_ANY;
    const outlines = this.outlines();
    const user = traces.user(trace);
    const inner = this.innerLikenesses()[traces.innerId(trace)];
    if (!outlines.has(user) || inner === UNLIKE_ANY) return UNLIKE_ANY;
    const isAtLimit = this.limits.reachedBy(trace) !== undefined;
    // The walk may have gone round a loop, which no outline shows.
    if (isAtLimit && stacks.repeatsOutermost(user)) return UNLIKE_ANY;
    // Each cut stack is joined to its own callers.
    if (!isComplete) return this.likenesses.intern(~trace, 0, 0);
    const traits = 4 * inner + 2 * Number(isAtLimit) + Number(outlines.isPlain(user));
    return this.likenesses.intern(outlines.of(user), traces.kind(trace), traits);
  }

  /** By list of segments. */
  private readonly innerLikenesses = lazy((): number[] => {
    const ids = new TupleTable();
    const extended = (inner: number, segment: Segment): number => {
      const own = this.innerJudges[segment.space as InnerSpace].likenessOf(segment);
      return inner === UNLIKE_ANY || own === UNLIKE_ANY ? UNLIKE_ANY : 1 + ids.intern(inner, segment.space, own);
    };
    return this.capture.traces.segments.lists.map((list) => list.reduce(extended, 0));
  });

  /**
   * Beyond the innermost `spelledOut` user frames, each run of plain frames inside the base is listed as only its first.
   * That changes nothing about the others, provided that the trace has a likeness.
   */
  judge(trace: TraceId, stack: Draft, spelledOut: number): void {
    const { traces, info } = this.capture;
    const ending = traces.ending(trace);
    const checkable = ending !== Ending.NotRecorded && ending !== Ending.Foreign && !this.isForeign;
    this.list(trace, stack, checkable, spelledOut);
    const leaf = stack.length > stack.firstUser ? stack.firstUser : stack.length - 1;
    if (ending === Ending.NotRecorded) stack.note("no-callchains", leaf, "unknown", "end");
    else if (ending === Ending.InExec) stack.note("in-exec", leaf, "unknown", "end");
    else if (!checkable) stack.note("unsupported-architecture", leaf, "unknown", "end");
    else if (stack.length > stack.firstUser)
      this.judgeUserFrames(trace, stack, info.events[traces.event(trace)].precise > 0);
    else if (this.limits.reachedBy(trace)?.certain) stack.note("max-stack", leaf, "broken", "end");
    else if (stack.length === 0 || ending === Ending.Elided) stack.limitTo("unknown");
    else if (stack.links.includes(Link.Unchecked)) stack.limitTo("plausible");
  }

  private list(trace: TraceId, stack: Draft, checkable: boolean, spelledOut: number): void {
    const { stacks, traces } = this.capture;
    for (const segment of traces.segmentsOf(trace)) {
      stack.begin(segment);
      if (segment.space !== Space.User) this.innerJudges[segment.space].judge(segment, stack);
    }
    let origin: Origin = Origin.Recorded;
    let outlines = spelledOut === IN_FULL ? undefined : this.outlines();
    for (let at = traces.user(trace), depth = 0; at !== NO_STACK; at = stacks.parent(at), depth++) {
      stack.add(stacks.frame(at), origin, Evidence.Unchecked, checkable ? this.links.above(at) : Link.Unseen);
      if (outlines?.isBase(at)) outlines = undefined;
      if (outlines && depth >= spelledOut) at = outlines.endOfPlainRun(at);
      if (origin !== Origin.Joined) origin = ORIGIN_BY_STEP[stacks.step(at)];
    }
    stack.soundLength = stack.length;
  }

  private judgeUserFrames(trace: TraceId, stack: Draft, isPrecise: boolean): void {
    if (this.siteAt(stack, stack.firstUser).isJunk) {
      this.judgeWithoutMappings(stack);
      return;
    }
    const limit = this.limits.reachedBy(trace);
    const loop = this.soundParts.find(stack, this.capture.traces.thread(trace), limit !== undefined);
    const last = this.siteAt(stack, stack.soundLength - 1);
    this.weighSoundPart(stack, isPrecise);
    if (stack.soundLength < stack.length) this.weighDebris(stack, last, loop);
    if (stack.root < 0) explainEnding(stack, last, limit);
  }

  /** A sampled address is real, so if it is in no code, the mappings are at fault and say nothing of the callers. */
  private judgeWithoutMappings(stack: Draft): void {
    const { firstUser } = stack;
    if (this.siteAt(stack, firstUser).kind === SiteKind.Zero) {
      stack.evidence[firstUser] = Evidence.Refuted;
      stack.note("zero-frames", firstUser, "broken", "end");
      return;
    }
    stack.note("no-mapping", firstUser, "unknown", "end");
    for (let at = firstUser + 1; at < stack.length; at++) {
      if (this.siteAt(stack, at).kind !== SiteKind.Zero) continue;
      stack.soundLength = at;
      stack.evidence.fill(Evidence.Refuted, at, stack.length);
      stack.note("zero-frames", at - 1, "broken", "debris");
      return;
    }
  }

  private weighSoundPart(stack: Draft, isPrecise: boolean): void {
    const { firstUser, soundLength, root } = stack;
    let noted: Module | undefined;
    let wasWritable = false;
    for (let at = firstUser; at < soundLength; at++) {
      const site = this.siteAt(stack, at);
      const below = at > firstUser ? stack.links[at - 1] : Link.Confirmed;
      const isFirm =
        below === Link.Confirmed || (below === Link.Skipped && leavesChainIntact(this.siteAt(stack, at - 1)));
      stack.evidence[at] = evidenceFor(site, below, isFirm && stack.origins[at] !== Origin.Joined);
      if (root >= 0 && at > root) continue;
      if (site.kind !== SiteKind.Code && site.image.module !== noted) {
        noted = site.image.module;
        this.noteModule(stack, at, site);
      }
      if (!wasWritable && site.wasWritable) {
        wasWritable = true;
        stack.note("writable-code", at, "plausible", "note");
      }
      if (site.jit) this.links.jit.note(stack, at, site, site.jit);
      if (at === firstUser && isUnseen(site)) stack.limitTo("unknown");
      if (stack.origins[at] === Origin.Joined && stack.origins[at - 1] !== Origin.Joined) {
        stack.note("joined", at - 1, "plausible", "note");
      }
      if (below !== Link.Confirmed) this.noteLink(stack, at - 1, isPrecise && at - 1 === firstUser);
    }
  }

  private noteModule(stack: Draft, at: number, { kind }: Site): void {
    if (kind === SiteKind.MissingBinary) stack.note("missing-binary", at, "unknown", "note");
    else if (kind === SiteKind.WrongBinary) stack.note("wrong-binary", at, "unknown", "note");
    else if (kind === SiteKind.Foreign) stack.note("unsupported-architecture", at, "unknown", "note");
  }

  private noteLink(stack: Draft, at: number, maySkew: boolean): void {
    const link = stack.links[at];
    const lower = this.siteAt(stack, at);
    if (link === Link.Unseen) stack.limitTo("unknown");
    else if (link === Link.Unchecked) {
      if (lower.kind === SiteKind.Code && !lower.routine) stack.note("no-unwind-info", at, "plausible", "note");
      const wasSearched = stack.origins[at + 1] === Origin.Unwound && this.siteAt(stack, at + 1).kind === SiteKind.Code;
      if (wasSearched && lower.row?.cfaExpression) stack.note("red-zone", at, "plausible", "note");
      stack.limitTo("plausible");
    } else if (link === Link.Impossible) stack.note(maySkew ? "precise-skew" : "impossible-call", at, "broken", "gap");
    else if (lower.isSignalReturn) stack.note("signal-gap", at, "plausible", "gap");
    else stack.note("skipped-caller", at, "broken", "gap");
  }

  private weighDebris(stack: Draft, last: Site, loop: Loop | undefined): void {
    const { soundLength, length, root } = stack;
    const causes = new Set<Cause>(loop ? ["cycle"] : []);
    for (let at = soundLength; at < length; at++) {
      const site = this.siteAt(stack, at);
      const isStray = site.isUncalled && !mayBeInjected(this.siteAt(stack, at - 1).routine);
      const isJunk = site.isJunk || isStray || last.hasNoCaller;
      if (isJunk) causes.add(site.kind === SiteKind.Zero ? "zero-frames" : "junk-frames");
      const isRepeat = loop !== undefined && at >= loop.start + loop.period;
      if (isJunk || isRepeat || (at === soundLength && stack.links[at - 1] === Link.Impossible)) {
        stack.evidence[at] = Evidence.Refuted;
      }
    }
    const verdict =
      root >= 0 ? "whole" : mayBeUnseenRoot(last, soundLength - 1 > stack.firstUser) ? "unknown" : "broken";
    for (const cause of causes) stack.note(cause, soundLength - 1, verdict, "debris");
  }

  private siteAt(stack: Draft, at: number): Site {
    return this.sites.of(stack.frames[at]);
  }
}

function evidenceFor(site: Site, below: Link, isEstablished: boolean): Evidence {
  if (below === Link.Impossible) return Evidence.Refuted;
  if (site.kind !== SiteKind.Code && !site.jit?.body) return Evidence.Unchecked;
  return isEstablished ? Evidence.Confirmed : Evidence.Consistent;
}

/** A caller in a system library that is not at hand could be a root, and junk beyond a root does no harm. */
function mayBeUnseenRoot(site: Site, isCaller: boolean): boolean {
  const { path } = site.image.module;
  return isCaller && isUnseen(site) && (isLibc(path) || basename(path).startsWith("libstdc++"));
}
