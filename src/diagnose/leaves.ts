import type { Results } from "../analysis/results.ts";
import type { Leaves } from "../causes/cause.ts";
import type { FrameId } from "../profile/frames.ts";
import { Space } from "../profile/segments.ts";
import { NO_STACK } from "../profile/stacks.ts";

export function leavesOf({ profile, recordedTraces }: Results): Leaves {
  const { traces, stacks, frames } = profile;
  const samples = { user: new Float64Array(frames.size), kernel: new Float64Array(frames.size) };
  for (let trace = 0; trace < recordedTraces; trace++) {
    const user = traces.user(trace);
    const kernel = traces.inner(trace).find(({ space }) => space === Space.Kernel)?.stack ?? NO_STACK;
    if (user !== NO_STACK) samples.user[stacks.frame(user)] += traces.samples[trace];
    if (kernel !== NO_STACK) samples.kernel[stacks.frame(kernel)] += traces.samples[trace];
  }
  return { user: withoutZeros(samples.user), kernel: withoutZeros(samples.kernel) };
}

function withoutZeros(samples: Float64Array): Map<FrameId, number> {
  const map = new Map<FrameId, number>();
  for (let frame = 0; frame < samples.length; frame++) if (samples[frame] > 0) map.set(frame, samples[frame]);
  return map;
}
