/** Why time can have no sample, and what to do about it. */

import type { Profile } from "../profile/profile.ts";

export const REASONS = ["short-tasks", "kernel", "exit", "lost", "throttled", "multiplexed", "other"] as const;
export type Reason = (typeof REASONS)[number];

export interface Unsampled {
  reason: Reason;
  total: number;
  title: string;
  cure: string;
}

/** Such time was spent in code like that of the samples, so any function may have had its share. */
const LIKE_THE_SAMPLES: Reason[] = ["short-tasks", "lost", "throttled", "multiplexed"];
const WHOLE_CPUS = "As root, `stackproof record -a -- COMMAND` samples it, along with all else that runs";

const WORDS: Record<Reason, (recording: Profile["recording"]) => [title: string, cure: string]> = {
  "short-tasks": ({ run }) => [
    "threads and processes ran on after their last sample, or ended before their first",
    run?.wasCrowded
      ? "The rate was lowered for so many busy threads. Record as root, which keeps it, or for longer"
      : run?.isPaced
        ? "A higher rate covers more of them: add -F 25000"
        : run?.observedNs
          ? "A higher rate covers more of them: use -F 10000"
          : "`stackproof record` with no -F or -c samples such tasks faster",
  ],
  kernel: () => [
    "it was spent in the kernel, which was not sampled",
    "Record as root, or with kernel.perf_event_paranoid at 1, and with no :u on the event",
  ],
  exit: () => ["the kernel stops sampling a task as it begins to exit, and then frees its memory", WHOLE_CPUS],
  lost: () => ["the kernel had no room for its samples", "Record with a larger ring buffer (-m) or a lower rate (-F)"],
  throttled: () => [
    "the kernel paused sampling, which went over kernel.perf_event_max_sample_rate",
    "Record at a lower rate (-F)",
  ],
  multiplexed: () => ["the event took turns with others at the hardware's counters", "Record fewer events at once"],
  other: ({ coverage }) =>
    coverage?.privileged.length
      ? [
          `the kernel does not follow a program that is setuid or unreadable: ${coverage.privileged.join(", ")}. This includes all exits`,
          "Record as the user that it runs as",
        ]
      : [
          "it went to switches between tasks, or to interrupts or a hypervisor that held the timer up",
          `For the switches: ${WHOLE_CPUS.replace("As", "as")}`,
        ],
};

/** Largest first. */
export function worded(parts: Partial<Record<Reason, number>>, { recording }: Profile): Unsampled[] {
  return REASONS.map((reason) => {
    const [title, cure] = WORDS[reason](recording);
    return { reason, total: parts[reason] ?? 0, title, cure };
  })
    .filter(({ total }) => total > 0)
    .sort((a, b) => b.total - a.total);
}

/** The name of its row or box. */
export const unsampledName = ({ reason }: Pick<Unsampled, "reason">): string => `[unsampled: ${reason}]`;

/** The part that widens the functions' intervals. */
export function missedByFunctions(unsampled: readonly Unsampled[]): number {
  return unsampled.reduce((sum, { reason, total }) => sum + (LIKE_THE_SAMPLES.includes(reason) ? total : 0), 0);
}
