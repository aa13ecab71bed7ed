import type { KernelSite, KernelSites } from "../../../binary/code/kernel/sites.ts";
import type { FrameId } from "../../../binary/frames.ts";
import type { Capture } from "../../../import/capture/capture.ts";
import type { DepthLimits } from "../../../import/capture/depth-limits.ts";
import { Ending, type Segment } from "../../../import/capture/segments.ts";
import { NO_STACK, type StackId } from "../../../import/capture/stacks.ts";
import { Evidence, Link, Origin } from "../../../profile/verdicts.ts";
import { lazy } from "../../../util/memo.ts";
import { TupleTable } from "../../../util/tuple-table.ts";
import type { Draft } from "../judgement.ts";
import { type SegmentJudge, UNLIKE_ANY } from "../segment-judge.ts";
import { afterFalseFrame, judgeKernelLink, type KernelLink } from "./links.ts";

/** How a kernel stack holds together from one frame outwards, worst last. */
const Proof = { Undecided: 0, Proven: 1, Unproven: 2, Faulty: 3 } as const;

/** Checks kernel frames against the kernel's code. Without that code they are taken as recorded. */
export class KernelJudge implements SegmentJudge {
  private readonly pairs = new TupleTable();
  private readonly links: KernelLink[] = [];
  private readonly standings = lazy(() => new Uint8Array(this.capture.stacks.size));

  constructor(
    private readonly capture: Capture,
    private readonly sites: () => KernelSites | undefined,
    private readonly limits: DepthLimits,
  ) {}

  likenessOf({ stack, ending }: Segment): number {
    const sites = this.sites();
    if (!sites || ending !== Ending.Unstated) return Proof.Unproven;
    const standing = this.standingOf(sites, stack);
    return standing === Proof.Faulty ? UNLIKE_ANY : standing;
  }

  judge({ stack, ending }: Segment, draft: Draft): void {
    const { stacks } = this.capture;
    const first = draft.length;
    for (let at = stack; at !== NO_STACK; at = stacks.parent(at)) {
      draft.add(stacks.frame(at), Origin.Recorded, Evidence.Unchecked, Link.Unchecked);
    }
    const sites = this.sites();
    if (!sites) return;
    if (sites.of(draft.frames[first]).routine) draft.evidence[first] = Evidence.Confirmed;
    for (let at = first + 1; at < draft.length; at++) {
      const found = this.linkBetween(sites, draft.frames[at - 1], draft.frames[at]);
      const { link, evidence } = draft.evidence[at - 1] === Evidence.Refuted ? afterFalseFrame(found) : found;
      draft.links[at - 1] = link;
      draft.evidence[at] = evidence;
      if (link >= Link.Invalid) draft.note("kernel-false-frame", at - 1, "broken", "gap");
      else if (link >= Link.Skipped) draft.note("kernel-gap", at - 1, "broken", "gap");
    }
    const last = draft.length - 1;
    const standing = this.standingAtEnd(sites.of(draft.frames[last]));
    if (standing === Proof.Proven) draft.links[last] = Link.None;
    const isExplained = draft.evidence[last] === Evidence.Refuted || draft.length - first >= this.depthLimit();
    if (standing === Proof.Faulty && ending === Ending.Unstated && !isExplained) {
      draft.note("kernel-stopped", last, "broken", "end");
    }
  }

  private linkBetween(sites: KernelSites, lower: FrameId, upper: FrameId): KernelLink {
    const pair = this.pairs.intern(lower, upper, 0);
    this.links[pair] ??= judgeKernelLink(sites, sites.of(lower), sites.of(upper));
    return this.links[pair];
  }

  private standingOf(sites: KernelSites, leaf: StackId): number {
    const { stacks } = this.capture;
    const standings = this.standings();
    const waiting: StackId[] = [];
    for (let at = leaf; at !== NO_STACK && !standings[at]; at = stacks.parent(at)) waiting.push(at);
    for (const at of waiting.reverse()) {
      const [frame, parent] = [stacks.frame(at), stacks.parent(at)];
      if (parent === NO_STACK) standings[at] = this.standingAtEnd(sites.of(frame));
      else {
        const { link } = this.linkBetween(sites, frame, stacks.frame(parent));
        const own = link === Link.Confirmed ? Proof.Proven : link < Link.Skipped ? Proof.Unproven : Proof.Faulty;
        standings[at] = Math.max(own, standings[parent]);
      }
    }
    return standings[leaf];
  }

  /** After an interrupt's entry the unwinder stops at a program's instruction, but also at any that it does not know. */
  private standingAtEnd({ step, frame }: KernelSite): number {
    if (step === "root") return Proof.Proven;
    const isGuest = this.capture.frames.module(frame).kind !== "kernel";
    return step === "interrupted" || isGuest ? Proof.Unproven : Proof.Faulty;
  }

  private readonly depthLimit = lazy((): number => {
    const limits = this.capture.info.events.map((_, event) => this.limits.of(event));
    return Math.min(...limits.map((limit) => (limit?.certain ? limit.depth : Infinity)));
  });
}
