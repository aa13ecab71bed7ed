import type { FrameId } from "../../binary/frames.ts";
import { Space } from "../../import/capture/segments.ts";
import { NO_STACK } from "../../import/capture/stacks.ts";
import type { Leaves } from "../causes/cause.ts";
import type { Results } from "../results.ts";

export function leavesOf({ capture, recordedTraces }: Results, event?: number): Leaves {
  const { traces, stacks, frames } = capture;
  const samples = { user: new Float64Array(frames.size), kernel: new Float64Array(frames.size) };
  const samplesOf = (trace: number): number =>
    event === undefined || traces.event(trace) === event ? traces.samples[trace] : 0;
  let total = 0;
  for (let trace = 0; trace < recordedTraces; trace++) {
    total += samplesOf(trace);
    const user = traces.user(trace);
    const kernel = traces.inner(trace).find(({ space }) => space === Space.Kernel)?.stack ?? NO_STACK;
    if (user !== NO_STACK) samples.user[stacks.frame(user)] += samplesOf(trace);
    if (kernel !== NO_STACK) samples.kernel[stacks.frame(kernel)] += samplesOf(trace);
  }
  return { user: withoutZeros(samples.user), kernel: withoutZeros(samples.kernel), total, samplesOf };
}

function withoutZeros(samples: Float64Array): Map<FrameId, number> {
  const map = new Map<FrameId, number>();
  for (let frame = 0; frame < samples.length; frame++) if (samples[frame] > 0) map.set(frame, samples[frame]);
  return map;
}
