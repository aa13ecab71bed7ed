/** What each thread or process did over time: running, queued for a CPU, or asleep. */
import type { Profile, Thread, TimeRange } from "../profile/profile.ts";
import { originOf, requiredTimeAxis, sampleTimes } from "../profile/time.ts";
import { remember } from "../util/memo.ts";
import { type Running, runningOf } from "./running.ts";
import { threadName } from "./shown-frames.ts";
import { waitEvents } from "./weights.ts";

export const STATES = ["running", "queued", "asleep"] as const;
export type State = (typeof STATES)[number];

export interface LaneQuestion {
  by: "thread" | "process";
  buckets: number;
  /** The default is all that the profile covers. */
  range?: TimeRange;
}

/** Each state has the nanoseconds in each bucket. A process's threads add up, so those can exceed the bucket. */
export interface Lane extends Record<State, Float64Array> {
  pid: number;
  /** Null for a process. */
  tid: number | null;
  /** The last name of the thread, or of the process's first thread. */
  name: string;
  /** Its rows among the profile's threads. */
  threads: number[];
  totals: Record<State, number>;
  /** From the first that was seen of it in the range, to the last. */
  seen: TimeRange;
}

export interface Lanes {
  range: TimeRange;
  bucketNs: number;
  basis: Running["basis"];
  /** Without timed waits, only `running` is known. */
  hasWaits: boolean;
  /** In order of appearance. */
  lanes: Lane[];
}

export function lanesOf(profile: Profile, { by, buckets, range = requiredTimeAxis(profile) }: LaneQuestion): Lanes {
  const { from, to } = range;
  const bucketNs = (to - from) / buckets;
  const { basis, ns, waitEvent } = runningOf(profile);
  const [{ trace, length }, { thread, event }] = [profile.samples, profile.traces];
  const times = sampleTimes(profile);
  const lanes = new Map<string, Lane>();
  const laneOfThread = new Array<Lane | undefined>(profile.threads.length).fill(undefined);
  const laneOf = (id: number): Lane => {
    const own = profile.threads[id];
    const lane = remember(lanes, laneKey(own, by), () => emptyLane(own, by, buckets));
    // A later name has a later row, whichever is seen first here.
    const isLatest = lane.threads.every((other) => other < id || profile.threads[other].tid !== own.tid);
    if (isLatest && (by === "thread" || own.tid === own.pid)) lane.name = threadName(own);
    lane.threads.push(id);
    laneOfThread[id] = lane;
    return lane;
  };
  /** `density` is above 1 only where more time has to fit between the two than there is. */
  const spread = (id: number, state: State, start: number, end: number, density: number): void => {
    const first = Math.max(start, from);
    const last = Math.min(end, to);
    if (last <= first) return;
    const lane = laneOfThread[id] ?? laneOf(id);
    const amounts = lane[state];
    for (let bucket = Math.floor((first - from) / bucketNs), at = first; at < last && bucket < buckets; bucket++) {
      const next = Math.min(from + (bucket + 1) * bucketNs, last);
      amounts[bucket] += Math.max(next - at, 0) * density;
      at = next;
    }
    lane.totals[state] += (last - first) * density;
    lane.seen.from = Math.min(lane.seen.from, first);
    lane.seen.to = Math.max(lane.seen.to, last);
  };
  const begin = requiredTimeAxis(profile).from;
  for (let sample = 0; sample < length; sample++) {
    const time = times[sample];
    if (ns[sample] > 0) {
      // The first samples stand for time before the axis begins, and none of it is lost.
      const start = Math.max(time + 1 - ns[sample], begin);
      spread(thread[trace[sample]], "running", start, time + 1, ns[sample] / (time + 1 - start));
    }
  }
  const { waits } = profile;
  const [{ start, blocked, runnable }, timing] = [waits, waitEvents(profile)];
  const origin = originOf(requiredTimeAxis(profile));
  for (const [wait, id] of waits.trace.entries()) {
    if (!timing.includes(event[id])) continue;
    const woken = start[wait] - origin + blocked[wait];
    spread(thread[id], "asleep", start[wait] - origin, woken, 1);
    spread(thread[id], "queued", woken, woken + runnable[wait], 1);
  }
  return { range: { from, to }, bucketNs, basis, hasWaits: waitEvent !== undefined, lanes: [...lanes.values()] };
}

/** Text may give only one of the ids, or only a name. */
export function laneKey({ pid, tid, comm }: Thread, by: LaneQuestion["by"]): string {
  const id = by === "process" && pid >= 0 ? pid : tid >= 0 ? tid : pid;
  return id >= 0 ? String(id) : ` ${comm}`;
}

function emptyLane(thread: Thread, by: LaneQuestion["by"], buckets: number): Lane {
  return {
    pid: thread.pid < 0 && by === "process" ? thread.tid : thread.pid,
    tid: by === "thread" ? thread.tid : null,
    name: threadName(thread),
    threads: [],
    running: new Float64Array(buckets),
    queued: new Float64Array(buckets),
    asleep: new Float64Array(buckets),
    totals: { running: 0, queued: 0, asleep: 0 },
    seen: { from: Number.POSITIVE_INFINITY, to: 0 },
  };
}
