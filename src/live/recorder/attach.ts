/** Opens events on tasks that are running already. */
import type { MadeRecords } from "../../import/perf-data/made-records.ts";
import { InputError } from "../../util/errors.ts";
import { namesIn } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";
import { describeProcess } from "./existing-code.ts";
import type { OpenEvents } from "./open-events.ts";
import type { Outlet } from "./outlet.ts";
import type { OwnJob } from "./protocol.ts";

export interface Thread {
  pid: number;
  tid: number;
}

const MOST_LISTINGS = 4;

function listThreads({ ids, withThreads }: NonNullable<OwnJob["attach"]>): Thread[] {
  return ids.flatMap((id) => {
    const pid = Number(kernelText(`/proc/${id}/status`)?.match(/^Tgid:\s*(\d+)/m)?.[1]);
    const tids = !pid ? [] : withThreads ? namesIn(`/proc/${pid}/task`).map(Number) : [id];
    return tids.map((tid) => ({ pid, tid }));
  });
}

/**
 * Gives the threads that now have events. One that is born meanwhile inherits them if its parent had them by then, and
 * the kernel reports its birth. Any other is found by listing the threads again.
 */
export function attach(target: NonNullable<OwnJob["attach"]>, events: OpenEvents): Thread[] {
  const attached: Thread[] = [];
  const known = new Set<number>();
  for (let listing = 0; listing < MOST_LISTINGS; listing++) {
    const threads = listThreads(target);
    const births = new Set(events.rings.flatMap((ring) => ring.births()));
    const fresh = threads.filter(({ tid }) => !known.has(tid) && !births.has(tid));
    if (fresh.length === 0) break;
    for (const thread of fresh) {
      if (!known.has(thread.tid) && events.openOn(thread.tid)) attached.push(thread);
      known.add(thread.tid);
    }
  }
  if (attached.length === 0) throw new InputError(`there is no process ${target.ids[0]}`);
  return attached;
}

export function describeThreads(threads: readonly Thread[], made: MadeRecords, outlet: Outlet): void {
  const described = new Set<number>();
  for (const { pid, tid } of threads) {
    if (!described.has(pid) && describeProcess(pid, tid, made, outlet)) described.add(pid);
    const name = kernelText(`/proc/${pid}/task/${tid}/comm`);
    if (name !== undefined) outlet.madeUp(made.comm(pid, tid, name.replace(/\n$/, "")));
  }
}
