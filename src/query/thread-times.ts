import type { Profile } from "../profile/profile.ts";
import { remember } from "../util/memo.ts";
import type { CountedStacks } from "./counted-stacks.ts";
import { threadKey, threadName } from "./shown-frames.ts";
import { sampledEvents, waitEvents } from "./weights.ts";

/** Nanoseconds. The other four add up to `life`. */
export interface ThreadTimes {
  /** The part of the recording that the thread lived through. */
  life: number;
  running: number;
  runnable: number;
  blocked: number;
  /** Records were lost. */
  unknown: number;
}

/** By row of the profile's threads, for those that the filters left. Empty unless the profile times each wait. */
export function threadTimes(profile: Profile): Map<number, ThreadTimes> {
  const { threads, traces, waits, events } = profile;
  const times = new Map<number, ThreadTimes>();
  const timing = waitEvents(profile, "runnable");
  const { thread, event, blocked, runnable } = traces;
  const lacksWaits = events[timing[0]]?.switches?.timed && !event.some((each) => timing.includes(each));
  if (timing.length === 0 || lacksWaits) return times;
  const add = (trace: number, state: keyof ThreadTimes, ns: number): void => {
    const own = times.get(thread[trace]);
    if (!own || !timing.includes(event[trace])) return;
    own[state] += ns;
    own.running -= ns;
  };
  for (let trace = 0; trace < traces.length; trace++) {
    const { life: { start, end } = { start: 0, end: 0 } } = threads[thread[trace]];
    const life = end - start;
    if (!times.has(thread[trace]))
      times.set(thread[trace], { life, running: life, runnable: 0, blocked: 0, unknown: 0 });
    add(trace, "blocked", blocked[trace]);
    add(trace, "runnable", runnable[trace]);
  }
  for (const [wait, ns] of waits.unknown.entries()) if (ns > 0) add(waits.trace[wait], "unknown", ns);
  return times;
}

/** The times are there if the input has them. */
export interface ThreadRow extends Partial<ThreadTimes> {
  pid: number;
  tid: number;
  comm: string;
  total: number;
}

export function threadRows({ profile, traces, weightOf }: CountedStacks): ThreadRow[] {
  const rows = new Map<string, ThreadRow>();
  const byId = new Map<number, ThreadRow>();
  const rowOf = (id: number): ThreadRow => {
    const own = profile.threads[id];
    return remember(rows, threadKey(own), () => ({ pid: own.pid, tid: own.tid, comm: threadName(own), total: 0 }));
  };
  const { thread } = profile.traces;
  for (const trace of traces) remember(byId, thread[trace], rowOf).total += weightOf[trace];
  for (const [id, times] of threadTimes(profile)) {
    if (times.life === 0) continue;
    const row = rowOf(id);
    for (const state of Object.keys(times) as (keyof ThreadTimes)[]) row[state] = (row[state] ?? 0) + times[state];
  }
  return [...rows.values()].sort((a, b) => b.total - a.total || (b.life ?? 0) - (a.life ?? 0));
}

export interface WaitTotals {
  blocked: number;
  runnable?: number;
  running?: number;
}

/** Over all the threads. Undefined if the input does not time waits. */
export function waitTotals(profile: Profile): WaitTotals | undefined {
  const { traces, events } = profile;
  const timing = waitEvents(profile);
  if (timing.length === 0 || !sampledEvents(profile).some((event) => timing.includes(event))) return undefined;
  const { event } = traces;
  const sumOf = (amounts: Float64Array): number =>
    amounts.reduce((sum, amount, trace) => sum + (timing.includes(event[trace]) ? amount : 0), 0);
  if (events[timing[0]].periodIsBlocked) return { blocked: sumOf(traces.blocked) };
  const running = [...threadTimes(profile).values()].reduce((sum, times) => sum + times.running, 0);
  return { blocked: sumOf(traces.blocked), runnable: sumOf(traces.runnable), running };
}
