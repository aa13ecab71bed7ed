import type { Capture } from "./capture.ts";
import { Ending } from "./segments.ts";
import { NO_STACK, type StackTable, Step } from "./stacks.ts";
import type { TraceId } from "./traces.ts";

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
  private readonly limits: (DepthLimit | undefined)[] = [];

  constructor(private readonly capture: Capture) {
    const { info } = capture;
    this.depths = recordedDepths(capture);
    for (const [event, histogram] of this.histograms().entries()) {
      this.limits.push(undefined);
      if (histogram.length === 0) continue;
      const deepest = histogram.length - 1;
      const stated = info.events[event].maxStack;
      const depth = stated && (!info.printed || deepest >= stated) ? stated : deepest;
      const below = histogram.slice(Math.max(deepest - 4, 0), deepest).reduce((sum, count) => sum + count, 0);
      const piledUp = deepest >= LOWEST_LIKELY_LIMIT && histogram[deepest] >= Math.max(5, below);
      this.limits[event] = { depth, certain: depth === stated || USUAL_LIMITS.includes(depth), piledUp };
    }
  }

  of(event: number): DepthLimit | undefined {
    return this.limits[event];
  }

  /** The limit, if a trace is that deep. */
  reachedBy(trace: TraceId): DepthLimit | undefined {
    const { traces } = this.capture;
    const limit = traces.ending(trace) === Ending.Unstated ? this.limits[traces.event(trace)] : undefined;
    return limit && this.depths[trace] >= limit.depth ? limit : undefined;
  }

  /** For each event, its samples by depth. */
  private histograms(): number[][] {
    const { traces, info } = this.capture;
    const histograms = info.events.map((): number[] => []);
    for (let trace = 0; trace < traces.size; trace++) {
      if (traces.ending(trace) !== Ending.Unstated) continue;
      const histogram = histograms[traces.event(trace)];
      const depth = this.depths[trace];
      while (histogram.length <= depth) histogram.push(0);
      histogram[depth] += traces.samples[trace];
    }
    return histograms;
  }
}

/** By trace: the entries that its chain had. */
function recordedDepths({ stacks, traces }: Capture): Int32Array {
  const depths = depthsOf(stacks);
  const inner = traces.segments.lists.map((list) => list.reduce((sum, { stack }) => sum + depths[stack - NO_STACK], 0));
  return new Int32Array(traces.size).map((_, trace) => {
    const user = traces.user(trace);
    const fromLinkRegister = user !== NO_STACK && stacks.step(user) === Step.Unwind;
    return inner[traces.innerId(trace)] + depths[user - NO_STACK] - (fromLinkRegister ? 1 : 0);
  });
}

/** By stack, counted from `NO_STACK`. */
function depthsOf(stacks: StackTable): Int32Array {
  const depths = new Int32Array(stacks.size + 1);
  for (let stack = 0; stack < stacks.size; stack++)
    depths[stack - NO_STACK] = depths[stacks.parent(stack) - NO_STACK] + 1;
  return depths;
}
