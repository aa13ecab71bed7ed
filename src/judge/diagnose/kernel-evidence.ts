/** The evidence for each kernel frame, in words. */

import type { KernelStep } from "../../binary/code/kernel/steps.ts";
import type { Sites } from "../../binary/code/sites.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import { Evidence, Origin } from "../../profile/verdicts.ts";
import type { Results } from "../results.ts";
import type { Judgement } from "../verify/judgement.ts";
import { afterFalseFrame, judgeKernelLink } from "../verify/kernel/links.ts";

const STEPS: Record<KernelStep, string> = {
  caller: "finds the caller",
  "past-caller": "passes over the caller, since no frame is set up",
  interrupted: "finds what was interrupted",
  root: "ends here",
  unknown: "has no rule here",
};

/** What a kernel frame's call goes to, in words: a function's name, or "through a pointer". */
export function kernelCallee(sites: Sites, frame: FrameId): string | undefined {
  const kernel = sites.kernel();
  const site = kernel?.of(frame);
  const calls = kernel && site?.role === Role.Return ? kernel.callsBefore(site) : [];
  const names = calls.map(
    ({ target, certain }) => (certain && target && kernel?.code.functionAt(target)?.names[0]) || "through a pointer",
  );
  return [...new Set(names)].join(" or ") || undefined;
}

export function kernelRule(sites: Sites, frame: FrameId): string | undefined {
  const kernel = sites.kernel();
  const site = kernel?.of(frame);
  if (!kernel || !site?.routine) return undefined;
  return `the kernel's ${kernel.steps.walksFramePointers() ? "frame-pointer walk" : "ORC unwinder"} ${STEPS[site.step]}`;
}

export function kernelConclusionAt({ sites, capture }: Results, stack: Judgement, at: number): string {
  if (stack.origins[at] === Origin.Inferred)
    return "added: the outer frame calls this function, which calls the inner one";
  const kernel = sites.kernel();
  const { frames, evidence } = stack;
  if (!kernel) {
    const wasChecked = capture.info.fixed && evidence[at] !== Evidence.Unchecked;
    return wasChecked ? "a kernel frame, checked when the file was fixed" : "a kernel frame, taken as recorded";
  }
  const site = kernel.of(frames[at]);
  const root = site.step === "root" ? "; where the kernel's stack starts" : "";
  if (at === 0) return site.routine ? `the sampled instruction${root}` : "sampled in kernel code that is not at hand";
  if (stack.origins[at - 1] === Origin.Inferred) return `its call can lead to the frame that was added${root}`;
  const link = judgeKernelLink(kernel, kernel.of(frames[at - 1]), site);
  return (evidence[at - 1] === Evidence.Refuted ? afterFalseFrame(link) : link).reason + root;
}
