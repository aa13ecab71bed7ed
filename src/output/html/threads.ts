import type { Profile } from "../../profile/profile.ts";
import { threadName } from "../../query/shown-frames.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import type { PageThread } from "./data.ts";

/** Each thread that can be chosen repeats its stacks' rows, so the minor ones are offered by name only. */
const MAX_THREADS = 200;

/** The threads to choose from, most samples first, and the index of each task's. */
export interface Threads {
  threads: PageThread[];
  threadOfTask: number[];
}

export function threadsOf({ traces, threads: tasks }: Profile): Threads {
  const samples = new Float64Array(tasks.length);
  for (let trace = 0; trace < traces.length; trace++) samples[traces.thread[trace]] += traces.count[trace];
  const threads: PageThread[] = [];
  const threadOfTask = tasks.map(() => 0);
  const ids = new Map<string, number>();
  for (const id of [...tasks.keys()].filter((id) => samples[id] > 0).sort((a, b) => samples[b] - samples[a])) {
    const task = tasks[id];
    const name = printable(threadName(task));
    const tid =
      task.tid >= 0 && (threads.length < MAX_THREADS || ids.has(`${task.tid} ${name}`)) ? task.tid : undefined;
    const thread = remember(ids, `${tid} ${name}`, () => threads.push({ name, tid }) - 1);
    threadOfTask[id] = thread;
  }
  return { threads, threadOfTask };
}
