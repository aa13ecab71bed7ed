import type { Capture } from "../../import/capture/capture.ts";
import { threadName } from "../../judge/sample-groups.ts";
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

export function threadsOf({ log, tasks }: Capture): Threads {
  const samples = new Float64Array(tasks.length);
  for (const { task, weight } of log.rows()) samples[task] += weight;
  const threads: PageThread[] = [];
  const threadOfTask = tasks.map(() => 0);
  const ids = new Map<string, number>();
  for (const task of tasks.filter(({ id }) => samples[id] > 0).sort((a, b) => samples[b.id] - samples[a.id])) {
    const name = printable(threadName(task));
    const tid =
      task.tid >= 0 && (threads.length < MAX_THREADS || ids.has(`${task.tid} ${name}`)) ? task.tid : undefined;
    const thread = remember(ids, `${tid} ${name}`, () => threads.push({ name, tid }) - 1);
    threadOfTask[task.id] = thread;
  }
  return { threads, threadOfTask };
}
