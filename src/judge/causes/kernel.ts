/** What goes wrong when the kernel unwinds its own stack. No option of perf's changes how it does that. */
import type { CauseText } from "./cause.ts";
import { mendingCure } from "./cures.ts";

export const KERNEL_CAUSES = {
  "kernel-gap": {
    title: "a kernel caller is missing, because the function that it called had no frame at that moment",
    mark: "has no frame here: its caller is missing",
    needsOriginal: true,
    cures(context) {
      const why = "This kernel follows frame pointers through its own stack, whatever perf is told.";
      const mending = mendingCure(
        context,
        (share) => `${why} Its code names the missing callers for ${share} of these`,
      );
      return [mending ?? { text: `${why} Its code does not settle who is missing; the other frames are true.` }];
    },
  },
  "kernel-false-frame": {
    title: "the kernel's code rules out a kernel frame",
    mark: "the next frame cannot be its caller",
    cures: () => [
      {
        text: "Either the kernel's unwinder went astray, or something other than boot and tracing changed its code. Do not trust the kernel callers in these samples; their user frames are judged apart.",
      },
    ],
  },
  "kernel-stopped": {
    title: "the kernel's unwinder stopped before it reached the kernel's entry",
    mark: "its kernel callers are lost",
    cures: () => [
      {
        text: "It has no rule for some instructions, such as those of retpolines and of tracers' trampolines, and no option of perf's helps. The frames that are there are true, and user frames are judged apart.",
      },
    ],
  },
} satisfies Record<string, CauseText>;
