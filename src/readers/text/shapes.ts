/** What only text shows, and what a stack's shape suggests where its code cannot be read. */

import type { Cause } from "../../causes/index.ts";
import { type Site, SiteKind, type Sites } from "../../code/sites.ts";
import { type FrameId, Role } from "../../profile/frames.ts";
import type { Profile } from "../../profile/profile.ts";
import { Ending } from "../../profile/segments.ts";
import { NO_STACK } from "../../profile/stacks.ts";
import type { TraceId } from "../../profile/traces.ts";
import { lazy } from "../../util/memo.ts";
import type { Annotator } from "../../verify/annotator.ts";
import { repeatingTail } from "../../verify/cycles.ts";
import type { Draft } from "../../verify/judgement.ts";
import { isUnseen } from "../../verify/links.ts";

/** The name and the module of the frame that stands for lines left out. */
export const GAP = "[...]";

export interface TextMarks {
  /** Frames that were printed more than once, as if they had called themselves. */
  repeatedInline: Set<FrameId>;
  absurdOffset: Set<FrameId>;
}

const EXPLAINS_END: Cause[] = ["syscall-clobber", "cycle", "junk-frames", "unwind-stopped"];
const COUNTING_RUN = 4;
/** No call instruction is shorter than two bytes, and functions are not all calls. */
const LARGEST_COUNTING_STEP = 8;
const MMAP = /^(?:_*(?:GI_+)?mmap(?:2|64)?|\w*sys(?:32)?_mmap\w*|\w+_mmap_pgoff)(?:@|$)/i;
const FAST_32_BIT_ENTRY = /fast_syscall_32|sysenter|sysret32|SYSCALL_compat|ia32_cstar/i;
const ANY_32_BIT_ENTRY = /int80|ia32_|syscall_32|sys32_|^syscall_call$/i;
const SHOWS_64_BITS = /syscall_64|system_call_fastpath|__x64_|^el0|x86_64|aarch64|lib64/i;
/** Old 32-bit kernels map their system-call gate at a fixed address. */
const [GATE_START, GATE_END] = [0xffffe000, 0xfffff000];

export class Shapes implements Annotator {
  constructor(
    private readonly profile: Profile,
    private readonly sites: Sites,
    private readonly marks: TextMarks,
    /** By event: whether perf may have printed a line for each inlined function. */
    private readonly expandsInlines: boolean[],
  ) {}

  concerns(trace: TraceId): boolean {
    const { traces } = this.profile;
    const odd = this.oddStacks();
    const user = traces.user(trace);
    return user === NO_STACK || odd[user] !== 0 || traces.inner(trace).some(({ stack }) => odd[stack] !== 0);
  }

  /** By stack: 1 if it has a frame that is marked, or whose code is not at hand. */
  private readonly oddStacks = lazy((): Uint8Array => {
    const { stacks, frames } = this.profile;
    const { repeatedInline, absurdOffset } = this.marks;
    const oddFrames = new Uint8Array(frames.size).map((_, frame) => {
      const site = this.sites.of(frame);
      const isOddLeaf = site.role === Role.Instruction && site.kind !== SiteKind.Code && site.kind !== SiteKind.Kernel;
      return Number(isOddLeaf || isUnseen(site) || repeatedInline.has(frame) || absurdOffset.has(frame));
    });
    const odd = new Uint8Array(stacks.size);
    for (let stack = 0; stack < odd.length; stack++) {
      const parent = stacks.parent(stack);
      odd[stack] = oddFrames[stacks.frame(stack)] | (parent === NO_STACK ? 0 : odd[parent]);
    }
    return odd;
  });

  amend(trace: TraceId, stack: Draft): void {
    const { traces } = this.profile;
    this.noteMarked(stack, this.marks.repeatedInline, "repeated-inline", false);
    this.noteMarked(stack, this.marks.absurdOffset, "bad-symbol-offset", true);
    if (traces.ending(trace) === Ending.NotRecorded) return;
    if (stack.length === 0) stack.note("text-only", -1, "unknown", "note");
    if (stack.firstUser === stack.length) return;
    const last = stack.soundLength - 1;
    if (stack.root < 0 && this.address(stack, stack.length - 1) === -1) note(stack, "unwind-stopped", last, true);
    const user = stack.frames.slice(stack.firstUser, stack.length).map((frame) => this.sites.of(frame));
    if (user[0].kind === SiteKind.Code && !user.some(isUnseen)) return;

    if (stack.root < 0 && this.isClobbered(stack)) note(stack, "syscall-clobber", last, true);
    if (!this.noteLoop(stack)) this.noteRepeats(stack, this.expandsInlines[traces.event(trace)]);
    this.noteCounting(stack);
    // Where the shape says something, that the text says little would only crowd it out.
    if (stack.verdict === "broken" || stack.problems.some(({ suspected }) => suspected)) return;
    const checked = stack.root < 0 ? user : user.slice(0, stack.root - stack.firstUser + 1);
    const unplaced = checked.findIndex((site) => this.lacksPlace(site));
    if (unplaced >= 0) stack.note("text-only", stack.firstUser + unplaced, "unknown", "note");
  }

  private noteMarked(stack: Draft, frames: Set<FrameId>, cause: Cause, suspected: boolean): void {
    const at =
      frames.size > 0 ? stack.frames.findIndex((frame, index) => index < stack.length && frames.has(frame)) : -1;
    if (at >= 0) note(stack, cause, at, suspected);
  }

  private lacksPlace({ kind, frame, image }: Site): boolean {
    if (image.module.path === GAP) return false;
    return kind === SiteKind.Unplaced || !this.profile.frames.hasAddress(frame);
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

  /** i386 passes a sixth argument in ebp, and its fast system calls use that register whatever the arguments. */
  private isClobbered(stack: Draft): boolean {
    const { firstUser, soundLength } = stack;
    const names = stack.frames
      .slice(0, soundLength)
      .map((frame) => this.profile.frames.printed.get(frame)?.symbol ?? "");
    const last = this.siteAt(stack, soundLength - 1);
    const isAlone = soundLength === firstUser + 1 || this.siteAt(stack, firstUser).isJunk;
    if (last.kind === SiteKind.Code || last.image.module.path === GAP) return false;
    const leaf = this.address(stack, firstUser);
    if (isAlone && leaf >= GATE_START && leaf < GATE_END) return true;
    if (leaf >= 2 ** 32 || [...names, last.image.module.path].some((name) => SHOWS_64_BITS.test(name))) return false;
    const has = (pattern: RegExp): boolean => names.some((name) => pattern.test(name));
    if (soundLength <= firstUser + 2 && MMAP.test(names[soundLength - 1])) return true;
    return isAlone && (has(FAST_32_BIT_ENTRY) || (has(ANY_32_BIT_ENTRY) && has(MMAP)));
  }

  /** NaN where the text gave none. */
  private address(stack: Draft, at: number): number {
    const { frames } = this.profile;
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
