/** How a choice of threads is written in the URL: a kind, and the row of any thread that it takes. */

import type { Profile, Thread } from "../../../../profile/profile.ts";
import { NONE } from "../../../../profile/profile.ts";
import type { SampleFilter } from "../../../../profile/sample-filter.ts";
import { threadName } from "../../../../query/shown-frames.ts";
import { indexIn } from "../store.ts";

/** One thread under one name, all threads of its name, that thread under any name, or its process. */
type Kind = "" | "all" | "tid" | "pid";

export function threadChoice(kind: Kind, thread: number): string {
  return kind ? `${kind}-${thread}` : String(thread);
}

/** Undefined for all threads. */
export function chosenThreads(
  { threads }: Profile,
  choice: string,
): { filter: SampleFilter; words: string } | undefined {
  const [, kind = "", index = ""] = /^(?:(all|tid|pid)-)?(\d+)$/.exec(choice) ?? [];
  const thread: Thread | undefined = threads[indexIn(threads, index) ?? NONE];
  if (!thread) return undefined;
  const [{ pid, tid, comm }, name] = [thread, threadName(thread)];
  if (kind === "pid" && pid >= 0) return { filter: { pids: [pid] }, words: `${name}: process ${pid}` };
  if (kind === "all" || (tid < 0 && pid < 0)) return { filter: { comms: [comm] }, words: `${name}: all threads` };
  if (tid < 0) return { filter: { pids: [pid], comms: [comm] }, words: `${name}: ${pid}` };
  return { filter: { tids: [tid], comms: kind ? undefined : [comm] }, words: `${name}: ${tid}` };
}
