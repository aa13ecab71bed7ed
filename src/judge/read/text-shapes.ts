/** What only text shows, and what a stack's shape suggests where its code cannot be read. */

import { FrameState } from "../../binary/code/frame-state.ts";
import { type Site, SiteKind, type Sites } from "../../binary/code/sites.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { Ending } from "../../import/capture/segments.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import type { TraceId } from "../../import/capture/traces.ts";
import { GAP, UNKNOWN } from "../../import/text/printed.ts";
import type { Convention } from "../../import/text/translate/conventions.ts";
import type { TextMarks } from "../../import/text/translate/text-frames.ts";
import { CAUSE_IDS, type Cause } from "../../profile/causes.ts";
import { Evidence } from "../../profile/verdicts.ts";
import { lazy } from "../../util/memo.ts";
import type { Annotator } from "../verify/annotator.ts";
import { repeatingTail } from "../verify/cycles.ts";
import type { Draft } from "../verify/judgement.ts";
import { isUnseen } from "../verify/links.ts";
import { isClobbered } from "./text-clobbering.ts";

const EXPLAINS_END: Cause[] = ["syscall-clobber", "cycle", "junk-frames", "unwind-stopped", "no-frame-pointer"];
const THREAD_START_FRAMES = 2;
const COUNTING_RUN = 4;
/** No call instruction is shorter than two bytes, and functions are not all calls. */
const LARGEST_COUNTING_STEP = 8;

export class Shapes implements Annotator {
  constructor(
    private readonly capture: Capture,
    private readonly sites: Sites,
    private readonly marks: TextMarks,
    /** By event. */
    private readonly conventions: Convention[],
  ) {}

  concerns(trace: TraceId): boolean {
    const { traces } = this.capture;
    const odd = this.oddStacks();
    const user = traces.user(trace);
    if (this.conventions[traces.event(trace)].onlyLeaves) return true;
    return user === NO_STACK || odd[user] !== 0 || traces.inner(trace).some(({ stack }) => odd[stack] !== 0);
  }

  /** By stack: 1 if it has a frame that is marked, or whose code is not at hand. */
  private readonly oddStacks = lazy((): Uint8Array => {
    const { stacks, frames } = this.capture;
    const { repeatedInline, absurdOffset } = this.marks;
    const oddFrames = new Uint8Array(frames.size).map((_, frame) => {
      const site = this.sites.of(frame);
      const isOddLeaf = site.role === Role.Instruction && site.kind !== SiteKind.Code && site.kind !== SiteKind.Kernel;
      return Number(
        isOddLeaf ||
          isUnseen(site) ||
          !frames.hasAddress(frame) ||
          repeatedInline.has(frame) ||
          absurdOffset.has(frame),
      );
    });
    const odd = new Uint8Array(stacks.size);
    for (let stack = 0; stack < odd.length; stack++) {
      const parent = stacks.parent(stack);
      odd[stack] = oddFrames[stacks.frame(stack)] | (parent === NO_STACK ? 0 : odd[parent]);
    }
    return odd;
  });

  amend(trace: TraceId, stack: Draft): void {
    const { traces } = this.capture;
    this.noteMarked(stack, this.marks.repeatedInline, "repeated-inline", false);
    this.noteMarked(stack, this.marks.absurdOffset, "bad-symbol-offset", true);
    if (traces.ending(trace) === Ending.NotRecorded) return;
    const { unwound, marksInlined, onlyLeaves } = this.conventions[traces.event(trace)];
    if (stack.length === 0)
      stack.note(this.emptyEvents()[traces.event(trace)] ? "empty-callchains" : "text-only", -1, "unknown", "note");
    if (stack.firstUser === stack.length) return;
    const last = stack.soundLength - 1;
    if (stack.root < 0 && this.address(stack, stack.length - 1) === -1) note(stack, "unwind-stopped", last, true);
    if (onlyLeaves && stack.root < 0 && traces.ending(trace) === Ending.Unstated) this.noteLoneLeaf(stack, unwound);
    this.doubtStandIns(stack);
    const user = stack.frames.slice(stack.firstUser, stack.length).map((frame) => this.sites.of(frame));
    if (user[0].kind === SiteKind.Code && !user.some(isUnseen)) return;

    if (stack.root < 0 && isClobbered(stack, this.capture.frames, this.sites))
      note(stack, "syscall-clobber", last, true);
    if (!this.noteLoop(stack)) this.noteRepeats(stack, unwound || marksInlined);
    this.noteCounting(stack);
    if (stack.root < 0 && !unwound) this.noteNamelessEnd(stack);
    this.noteEarlierVerdict(stack);
    // Where the shape says something, that the text says little would only crowd it out.
    if (stack.verdict === "broken" || stack.problems.some(({ suspected }) => suspected)) return;
    const checked = stack.root < 0 ? user : user.slice(0, stack.root - stack.firstUser + 1);
    const unplaced = checked.findIndex((site) => this.lacksPlace(site));
    if (unplaced >= 0) stack.note("text-only", stack.firstUser + unplaced, "unknown", "note");
  }

  /** By event: whether no sample has any frame. */
  private readonly emptyEvents = lazy((): boolean[] => {
    const { traces, info } = this.capture;
    const empty = info.events.map(() => true);
    for (let trace = 0; trace < traces.size; trace++) {
      if (traces.user(trace) !== NO_STACK || traces.inner(trace).length > 0) empty[traces.event(trace)] = false;
    }
    return empty;
  });

  /** A walk with no frame pointer to start from, and an unwinder that fails at once, both print only the leaf. */
  private noteLoneLeaf(stack: Draft, unwound: boolean): void {
    const leaf = stack.firstUser;
    if (isClobbered(stack, this.capture.frames, this.sites) || stack.causes.includes("max-stack")) return;
    if (!isUnseen(this.siteAt(stack, leaf))) {
      for (const problem of stack.problems) problem.suspected ||= problem.cause === "no-frame-pointer";
    } else if (this.capture.samples > 1) note(stack, unwound ? "unwind-stopped" : "no-frame-pointer", leaf, true);
  }

  /** A frame that had only a name was judged at one of the places where it could have been. */
  private doubtStandIns(stack: Draft): void {
    const isAssumed = (frame: FrameId): boolean => this.capture.frames.printed.get(frame)?.address === "assumed";
    if (!stack.frames.some(isAssumed)) return;
    stack.limitTo("plausible");
    for (const [at, frame] of stack.frames.entries()) {
      if (isAssumed(frame) && stack.evidence[at] === Evidence.Confirmed) stack.evidence[at] = Evidence.Consistent;
    }
    for (const problem of stack.problems) {
      // False frames were printed as addresses, and are false wherever the others were.
      const isCertain = problem.cause === "zero-frames" || problem.cause === "junk-frames";
      if (problem.verdict === "broken" && !isCertain) Object.assign(problem, { verdict: "unknown", suspected: true });
    }
  }

  /** Where no module is printed, what a derailed walk read looks like any frame that has no name. */
  private noteNamelessEnd(stack: Draft): void {
    if (stack.verdict === "broken" || stack.problems.some(({ suspected }) => suspected)) return;
    const isNameless = (at: number): boolean => {
      const { frame, image } = this.siteAt(stack, at);
      return image.module.path === UNKNOWN && this.capture.frames.printed.get(frame)?.symbol === undefined;
    };
    let last = stack.length - 1;
    while (last >= stack.firstUser && isNameless(last)) last--;
    // A thread starts in two functions of the C library, which are often nameless too.
    const mayBeRoot = stack.length - 1 - last === THREAD_START_FRAMES && last > stack.firstUser;
    if (last < stack.firstUser || last === stack.length - 1 || mayBeRoot) return;
    if (this.siteAt(stack, last).state !== FrameState.Framed) note(stack, "no-frame-pointer", last, true);
  }

  /** Our own folded stacks hang an incomplete stack under a frame that names the cause. */
  private noteEarlierVerdict(stack: Draft): void {
    const name = this.capture.frames.printed.get(stack.frames[stack.length - 1])?.symbol ?? "";
    const cause = CAUSE_IDS.find((id) => name === `[broken: ${id}]`);
    if (cause) stack.note(cause, Math.max(stack.length - 2, stack.firstUser), "unknown", "note", true);
  }

  private noteMarked(stack: Draft, frames: Set<FrameId>, cause: Cause, suspected: boolean): void {
    const at =
      frames.size > 0 ? stack.frames.findIndex((frame, index) => index < stack.length && frames.has(frame)) : -1;
    if (at >= 0) note(stack, cause, at, suspected);
  }

  private lacksPlace({ kind, frame, image }: Site): boolean {
    if (image.module.path === GAP) return false;
    return kind === SiteKind.Unplaced || (kind !== SiteKind.Code && !this.capture.frames.hasAddress(frame));
  }

  /** Without the code, a walk that loops cannot be told from recursion that runs past the depth limit. */
  private noteLoop(stack: Draft): boolean {
    const loop = stack.root < 0 ? repeatingTail(stack) : undefined;
    if (!loop) return false;
    const { kind } = this.siteAt(stack, loop.start);
    if (kind !== SiteKind.Zero && kind !== SiteKind.Code) {
      note(stack, "cycle", Math.min(loop.start, stack.soundLength - 1), true);
    }
    return true;
  }

  private noteRepeats(stack: Draft, expandsInlines: boolean): void {
    for (let at = stack.firstUser; at < stack.soundLength - 1; at++) {
      const [lower, upper] = [this.siteAt(stack, at), this.siteAt(stack, at + 1)];
      if (!isUnseen(lower) || lower.image.module !== upper.image.module) continue;
      // Unwound callers have had one added, so a leaf that was printed twice differs from its copy by that.
      const distance = this.address(stack, at + 1) - this.address(stack, at);
      if (distance !== 0 && !(expandsInlines && distance === upper.role - lower.role)) continue;
      note(stack, expandsInlines ? "repeated-inline" : "repeated-address", at, true);
      return;
    }
  }

  /** A walk through an array of numbers. Where perf printed modules, such frames are already known to be junk. */
  private noteCounting(stack: Draft): void {
    for (let at = stack.firstUser + 2, run = 2; at < stack.soundLength; at++) {
      const step = this.address(stack, at) - this.address(stack, at - 1);
      const goesOn = step === this.address(stack, at - 1) - this.address(stack, at - 2);
      run = goesOn && step !== 0 && Math.abs(step) <= LARGEST_COUNTING_STEP ? run + 1 : 2;
      if (run >= COUNTING_RUN && isUnseen(this.siteAt(stack, at))) {
        note(stack, "junk-frames", Math.max(at - run, stack.firstUser), true);
        return;
      }
    }
  }

  /** NaN where the text gave none. */
  private address(stack: Draft, at: number): number {
    const { frames } = this.capture;
    return !frames.hasAddress(stack.frames[at]) ? Number.NaN : frames.offset(stack.frames[at]);
  }

  private siteAt(stack: Draft, at: number): Site {
    return this.sites.of(stack.frames[at]);
  }
}

/** None of these lowers a verdict: a suspicion proves nothing, and a repeated line has been merged. Some say why it is unknown. */
function note(stack: Draft, cause: Cause, at: number, suspected: boolean): void {
  const verdict = suspected && stack.verdict === "unknown" && EXPLAINS_END.includes(cause) ? "unknown" : "whole";
  if (!stack.causes.includes(cause)) stack.note(cause, at, verdict, "note", suspected);
}
