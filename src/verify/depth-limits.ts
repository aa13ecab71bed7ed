import type { Profile } from "../profile/profile.ts";
import { NO_STACK, type StackId, Step } from "../profile/stacks.ts";
import { Ending, type TraceId } from "../profile/traces.ts";
import { remember } from "../util/memo.ts";

export const DEFAULT_MAX_STACK = 127;

export interface DepthLimit {
  depth: number;
  /** The recording states it, or it is a limit that kernels use. Otherwise it is only the greatest depth seen. */
  certain: boolean;
  /** Far more samples have exactly this depth than the depths just below. */
  piledUp: boolean;
}

/** Kernels before 4.7 counted the context markers, against a limit of 127 or 255. */
const USUAL_LIMITS = [125, 126, 127, 253, 254];
const LOWEST_LIKELY_LIMIT = 32;

/** The depth at which each event's chains are cut. The header holds it only if it was set for the event. */
export class DepthLimits {
  private readonly depths: Int32Array;
  private readonly limits = new Map<number, DepthLimit>();

  constructor(private readonly profile: Profile) {
    const { stacks, traces, info } = profile;
    this.depths = new Int32Array(stacks.size);
    for (let stack = 0; stack < stacks.size; stack++) this.depths[stack] = this.depthOf(stacks.parent(stack)) + 1;

    const histograms = new Map<number, number[]>();
    for (let trace = 0; trace < traces.size; trace++) {
      if (traces.ending(trace) !== Ending.Walked && traces.ending(trace) !== Ending.Given) continue;
      const histogram = remember(histograms, traces.event(trace), () => []);
      const depth = this.recordedDepth(trace);
      while (histogram.length <= depth) histogram.push(0);
      histogram[depth] += traces.samples[trace];
    }
    for (const [event, histogram] of histograms) {
      const deepest = histogram.length - 1;
      const stated = info.events[event].maxStack;
      // `perf script` cuts at a limit of its own.
      const depth = stated && (info.format === "perf.data" || deepest >= stated) ? stated : deepest;
      const below = histogram.slice(Math.max(deepest - 4, 0), deepest).reduce((sum, count) => sum + count, 0);
      const piledUp = deepest >= LOWEST_LIKELY_LIMIT && histogram[deepest] >= Math.max(5, below);
      this.limits.set(event, { depth, certain: depth === stated || USUAL_LIMITS.includes(depth), piledUp });
    }
  }

  of(event: number): DepthLimit | undefined {
    return this.limits.get(event);
  }

  /** The limit, if a trace is that deep. */
  reachedBy(trace: TraceId): DepthLimit | undefined {
    const { traces } = this.profile;
    const limit = traces.ending(trace) <= Ending.Given ? this.limits.get(traces.event(trace)) : undefined;
    return limit && this.recordedDepth(trace) >= limit.depth ? limit : undefined;
  }

  private recordedDepth(trace: TraceId): number {
    const { stacks, traces } = this.profile;
    const user = traces.user(trace);
    const fromLinkRegister = user !== NO_STACK && stacks.step(user) === Step.Unwind;
    return this.depthOf(traces.kernel(trace)) + this.depthOf(user) - Number(fromLinkRegister);
  }

  private depthOf(stack: StackId): number {
    return stack === NO_STACK ? 0 : this.depths[stack];
  }
}
