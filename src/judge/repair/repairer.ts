import type { Hop } from "../../binary/code/gap-paths.ts";
import type { Routine } from "../../binary/code/routine.ts";
import type { Site, Sites } from "../../binary/code/sites.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { Evidence, Link, Origin } from "../../profile/verdicts.ts";
import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import { TupleTable } from "../../util/tuple-table.ts";
import { Draft, type Judgement, type Problem } from "../verify/judgement.ts";
import type { Links } from "../verify/links.ts";
import { Bridges } from "./bridges.ts";
import type { Added, Insertion } from "./insertion.ts";
import { KernelGaps } from "./kernel-gaps.ts";
import { ObservedCalls } from "./observed-calls.ts";
import type { Bridge } from "./path-choice.ts";
import { tailCallsBetween } from "./tail-calls.ts";

/** Rewrites a judged stack: cuts what is not believed, and puts back the callers that the code names. */
export class Repairer {
  private readonly bridges: Bridges;
  private readonly kernelGaps: KernelGaps;
  private readonly pairs = new TupleTable();
  private readonly insertions: Insertion[] = [];
  private readonly byBridge = new Map<Bridge, Insertion>();

  constructor(
    private readonly capture: Capture,
    private readonly sites: Sites,
    private readonly links: Links,
  ) {
    const observed = lazy(() => new ObservedCalls(capture, sites, links));
    this.kernelGaps = new KernelGaps(capture, sites.kernel);
    this.bridges = new Bridges(links, observed);
  }

  repair(judged: Judgement): Judgement {
    const { spans, soundLength } = judged;
    const repaired = new Draft();
    repaired.ceiling = judged.ceiling;
    for (const [index, span] of spans.entries()) {
      repaired.begin(span);
      for (let at = span.start; at < (spans[index + 1]?.start ?? soundLength); at++) this.carry(judged, at, repaired);
    }
    for (const problem of judged.problems) if (problem.at < 0) repaired.problems.push(problem);
    repaired.soundLength = repaired.length;
    return repaired;
  }

  /** A frame, and outside it the functions that its caller went through by tail calls. */
  withTailCalls(lower: FrameId, upper: FrameId): Judgement {
    const [{ routine }, caller] = [this.sites.of(lower), this.sites.of(upper)];
    const chain = routine ? tailCallsBetween(this.links.graphs.of(caller.image.program), routine, caller) : [];
    const stack = new Draft();
    stack.add(lower, Origin.Recorded, Evidence.Unchecked, Link.Confirmed);
    for (const { routine, op } of chain.toReversed()) {
      stack.add(this.frameAt(routine, op.end, caller), Origin.TailCall, Evidence.Consistent, Link.Confirmed);
    }
    stack.soundLength = stack.length;
    return stack;
  }

  /** Takes one believed frame over, with what is missing just outside it. */
  private carry(judged: Judgement, at: number, repaired: Draft): void {
    const { frames, links } = judged;
    const index = repaired.length;
    const isLast = at === judged.soundLength - 1;
    repaired.add(frames[at], judged.origins[at], judged.evidence[at], isLast ? Link.None : links[at]);
    if (at === judged.root) repaired.root = index;
    for (const problem of judged.problems) {
      if (problem.at !== at || problem.kind === "debris") continue;
      if (problem.kind === "gap") this.mend(repaired, problem, frames[at + 1]);
      else repaired.note(problem.cause, index, problem.verdict, problem.kind, problem.suspected);
    }
  }

  private bridge(lower: FrameId, upper: FrameId): Insertion {
    const pair = this.pairs.intern(lower, upper, 0);
    this.insertions[pair] ??=
      this.kernelGaps.between(lower, upper) ??
      this.insertionOf(this.bridges.between(this.sites.of(lower), this.sites.of(upper)), upper);
    return this.insertions[pair];
  }

  private insertionOf(bridge: Bridge, upper: FrameId): Insertion {
    return remember(this.byBridge, bridge, () => {
      const added = (hops: Hop[]): Added[] =>
        hops.map((hop) => this.inferred(hop, this.sites.of(upper), bridge)).reverse();
      return { inner: added(bridge.inner), outer: added(bridge.outer), standing: bridge.standing };
    });
  }

  private mend(stack: Draft, gap: Problem, upper: FrameId): void {
    const { inner, outer, standing } = this.bridge(stack.frames[stack.length - 1], upper);
    const link = standing === "plausible" ? Link.Unchecked : Link.Confirmed;
    const gapLink = stack.links[stack.length - 1];
    const append = ({ frame, origin, evidence }: Added): void => {
      stack.links[stack.length - 1] = link;
      stack.add(frame, origin, evidence, link);
    };
    inner.forEach(append);
    const openAt = stack.length - 1;
    outer.forEach(append);
    if (standing === "open") {
      stack.links[openAt] = gapLink;
      stack.note(gap.cause, openAt, gap.verdict, gap.kind, gap.suspected);
    } else stack.limitTo(standing);
  }

  private inferred({ site, oneOfSeveral }: Hop, upper: Site, { standing }: Bridge): Added {
    const evidence = standing === "whole" && !oneOfSeveral ? Evidence.Confirmed : Evidence.Consistent;
    return { frame: this.frameAt(site.routine, site.op.end, upper), origin: Origin.Inferred, evidence };
  }

  private frameAt({ code }: Routine, returnAddress: Address, near: Site): FrameId {
    const { binaries } = this.sites;
    const images = [near.image, ...near.image.program.images];
    const image = images.find(({ module }) => binaries.of(module).code === code) ?? near.image;
    return this.capture.frames.intern(image, (code.elf.offsetOfAddress(returnAddress - 1) ?? 0) + 1, Role.Return);
  }
}
