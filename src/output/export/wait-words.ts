import type { Waker } from "../../query/wait-sites.ts";

/** How a wait ended, where no thread ended it. */
export const ENDINGS: Record<Exclude<Waker["kind"], "thread">, string> = {
  timer: "woken by a timer",
  network: "woken by the network",
  disk: "woken by a disk",
  device: "woken by a device",
  exit: "woken as the thread or process that it waited for ended",
  outside: "woken from outside the recorded threads",
  unfinished: "still waiting when the recording ended",
  unknown: "waker unknown",
};
