/** Where a kernel walks frame pointers, a function that has no frame hides its caller: one function, which has. */
import type { KernelFunction } from "../../binary/code/kernel/kernel-code.ts";
import type { KernelCall, KernelSite, KernelSites } from "../../binary/code/kernel/sites.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import type { Capture } from "../../import/capture/capture.ts";
import { Space } from "../../import/capture/segments.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import { Evidence, Origin } from "../../profile/verdicts.ts";
import { lazy, remember } from "../../util/memo.ts";
import type { Insertion } from "./insertion.ts";

const STILL_OPEN: Insertion = { inner: [], outer: [], standing: "open" };

export class KernelGaps {
  constructor(
    private readonly capture: Capture,
    private readonly sites: () => KernelSites | undefined,
  ) {}

  /** Undefined for a gap that is not the kernel's. */
  between(lowerFrame: FrameId, upperFrame: FrameId): Insertion | undefined {
    const sites = this.capture.frames.module(lowerFrame).kind === "kernel" ? this.sites() : undefined;
    if (!sites) return undefined;
    const [lower, upper] = [sites.of(lowerFrame), sites.of(upperFrame)];
    if (lower.step !== "past-caller" || !lower.routine) return STILL_OPEN;
    const { direct, byPointer, open } = sites.callsBetween(lower.routine, upper);
    const possible = [...direct, ...byPointer];
    if (!open && hasOneCaller(possible)) return this.insert(possible, "whole", lower, upper);
    const seen = open ? sites.callsTo(lower.routine, this.seenBelow().get(upperFrame) ?? []).direct : [];
    const likeliest = [...direct, ...seen.filter(({ op }) => !direct.some((call) => call.op === op))];
    return hasOneCaller(likeliest) ? this.insert(likeliest, "plausible", lower, upper) : STILL_OPEN;
  }

  private insert(calls: KernelCall[], standing: Insertion["standing"], ...near: KernelSite[]): Insertion {
    const { frames } = this.capture;
    const [{ caller, op }] = calls;
    const neighbour = near.find(({ routine }) => routine?.owner === caller.owner);
    if (!neighbour) return STILL_OPEN;
    const frame = frames.intern(frames.image(neighbour.frame), op.end, Role.Return);
    const evidence = standing === "whole" && calls.length === 1 ? Evidence.Confirmed : Evidence.Consistent;
    return { inner: [{ frame, origin: Origin.Inferred, evidence }], outer: [], standing };
  }

  /** For each frame, the functions that other samples show it to have called. */
  private readonly seenBelow = lazy(() => {
    const { stacks, traces } = this.capture;
    const seen = new Map<FrameId, Set<KernelFunction>>();
    const visited = new Uint8Array(stacks.size);
    for (const { stack, space } of traces.segments.lists.flat()) {
      for (
        let at = stack;
        space === Space.Kernel && stacks.parent(at) !== NO_STACK && !visited[at];
        at = stacks.parent(at)
      ) {
        visited[at] = 1;
        const { routine, step } = this.sites()?.of(stacks.frame(at)) ?? {};
        if (routine && step === "caller") remember(seen, stacks.frame(stacks.parent(at)), () => new Set()).add(routine);
      }
    }
    return seen;
  });
}

function hasOneCaller(calls: KernelCall[]): boolean {
  return calls.length > 0 && calls.every(({ caller }) => caller === calls[0].caller);
}
