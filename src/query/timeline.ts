/** When things happened. The types are the shape of `timeline --json`. Times are seconds, and amounts nanoseconds. */
import { type Profile, type Thread, type TimeRange, WaitFlag } from "../profile/profile.ts";
import { rowsWhere } from "../profile/tables.ts";
import { originOf, requiredTimeAxis, timeRangeText } from "../profile/time.ts";
import { remember } from "../util/memo.ts";
import { Activity, type Leaders } from "./activity.ts";
import { findBursts } from "./bursts.ts";
import { type Lane, type LaneQuestion, type Lanes, laneKey, lanesOf, STATES, type State } from "./lanes.ts";
import { findPhases } from "./phases.ts";
import { type Showing, threadName } from "./shown-frames.ts";
import { waitSites } from "./wait-sites.ts";
import { stackReader } from "./wait-stacks.ts";
import { waitEvents } from "./weights.ts";

export interface TimelineQuestion extends Showing {
  /** The default is `thread`, unless there are many threads in several processes. */
  by?: LaneQuestion["by"];
  buckets: number;
  repair?: boolean;
}

export interface Span {
  start: number;
  end: number;
  /** What `--time` takes to select it. */
  time: string;
}

export interface InThread {
  pid: number;
  tid: number;
  comm: string;
}

export interface Phase extends Span, Leaders {
  running: number;
  /** The name of the threads that ran most. */
  comm: string | null;
}

export interface LongWait extends Span, InThread {
  /** Where waits are not timed, this is only a time without samples, and the rest is null. */
  function: string | null;
  syscall: string | null;
  /** The thread was waiting for work. */
  idle: boolean | null;
}

export interface Timeline extends Span {
  schemaVersion: 1;
  file: string;
  by: LaneQuestion["by"];
  bucketNs: number;
  basis: Lanes["basis"];
  hasWaits: boolean;
  /** In order of appearance. Each state has an amount for each bucket. */
  lanes: (Pick<Lane, "pid" | "tid" | "name" | "totals"> & Record<State, number[]>)[];
  phases: Phase[];
  /** Longest first. Waits for work come after the others. */
  bursts: (Span & InThread & Leaders & { running: number })[];
  waits: LongWait[];
}

const [MOST_LISTED, MANY_THREADS] = [5, 16];
/** A busy machine explains a shorter time without samples. */
const LEAST_GAP_NS = 50e6;
const LEAST_WAIT_S = 0.001;
/** A phase with this many times the CPU of its neighbour is another, whatever it does. */
const OTHER_LOAD = 2;

const spanOf = (range: TimeRange): Span => ({
  start: Math.round(range.from) / 1e9,
  end: Math.round(range.to) / 1e9,
  time: timeRangeText(range),
});
const inThread = (thread: Thread): InThread => ({ pid: thread.pid, tid: thread.tid, comm: threadName(thread) });

export function timeline(profile: Profile, question: TimelineQuestion): Timeline {
  const range = requiredTimeAxis(profile);
  const { by = usualGrouping(profile), buckets } = question;
  const { bucketNs, basis, hasWaits, lanes } = lanesOf(profile, { by, buckets });
  const activity = new Activity(profile, question);
  const threadAt = (index: number): Thread => profile.threads[activity.threads[index]];
  const commonestName = (indexes: Int32Array): string | null => {
    const sums = new Float64Array(profile.threads.length);
    for (let at = 0; at < indexes.length; at++) sums[activity.threads[indexes[at]]] += activity.ns[indexes[at]];
    const byName = new Map<string, number>();
    for (const [id, thread] of profile.threads.entries())
      if (sums[id] > 0) byName.set(threadName(thread), (byName.get(threadName(thread)) ?? 0) + sums[id]);
    return [...byName].sort((a, b) => b[1] - a[1])[0]?.[0] ?? null;
  };
  const describePhase = (phase: TimeRange): Phase => ({
    ...spanOf(phase),
    ...activity.leadersOf(activity.within(phase)),
    comm: commonestName(activity.within(phase)),
  });
  return {
    schemaVersion: 1,
    file: profile.file,
    ...spanOf(range),
    ...{ by, bucketNs, basis, hasWaits },
    lanes: lanes
      .sort((a, b) => a.seen.from - b.seen.from)
      .map((lane) => {
        const [running, queued, asleep] = STATES.map((state) => Array.from(lane[state], Math.round));
        const totals = Object.fromEntries(
          STATES.map((state) => [state, Math.round(lane.totals[state])]),
        ) as Lane["totals"];
        return { pid: lane.pid, tid: lane.tid, name: lane.name, totals, running, queued, asleep };
      }),
    phases: withoutLookalikes(findPhases(activity, range), describePhase),
    bursts: findBursts(activity, range, MOST_LISTED).map((burst) => ({
      ...spanOf(burst),
      ...inThread(threadAt(burst.indexes[burst.indexes.length - 1])),
      ...activity.leadersOf(burst.indexes),
    })),
    waits: hasWaits ? longestWaits(profile, question) : longestGaps(activity),
  };
}

/** Neighbours that would be described alike are one phase. */
function withoutLookalikes(ranges: TimeRange[], describe: (range: TimeRange) => Phase): Phase[] {
  const loadOf = ({ running, start, end }: Phase): number => running / (end - start);
  const groups: { first: Phase; range: TimeRange; isJoined?: boolean }[] = [];
  for (const range of ranges) {
    const [phase, last] = [describe(range), groups.at(-1)];
    const isAlike =
      last && last.first.comm === phase.comm && last.first.function?.function === phase.function?.function;
    const ratio = isAlike ? loadOf(phase) / loadOf(last.first) : 0;
    if (last && ratio < OTHER_LOAD && ratio > 1 / OTHER_LOAD)
      Object.assign(last, { range: { ...last.range, to: range.to }, isJoined: true });
    else groups.push({ first: phase, range });
  }
  return groups.map(({ first, range, isJoined }) => (isJoined ? describe(range) : first));
}

function usualGrouping({ traces, threads }: Profile): LaneQuestion["by"] {
  const [hasTrace, { thread }] = [new Uint8Array(threads.length), traces];
  for (let trace = 0; trace < thread.length; trace++) hasTrace[thread[trace]] = 1;
  const present = threads.filter((_, id) => hasTrace[id]);
  const [lanes, processes] = (["thread", "process"] as const).map(
    (by) => new Set(present.map((each) => laneKey(each, by))).size,
  );
  return processes > 1 && lanes > MANY_THREADS ? "process" : "thread";
}

function longestWaits(profile: Profile, question: TimelineQuestion): LongWait[] {
  const { traces, threads, texts, waits } = profile;
  const { trace, start, blocked, flags, syscall } = waits;
  const [timing, origin] = [waitEvents(profile), originOf(requiredTimeAxis(profile))];
  const read = stackReader(profile, question);
  const stackOf = question.repair === false ? traces.recordedStack : traces.repairedStack;
  const sites = waitSites(profile, question);
  const holdsUp = new Set(sites.filter(({ idle }) => !idle).map((site) => `${site.function} ${site.syscall}`));
  const longestOf = new Map<number, number[]>();
  const timed = rowsWhere(waits.length, (wait) => blocked[wait] > 0 && timing.includes(traces.event[trace[wait]]));
  for (const wait of timed) {
    const longest = remember(longestOf, trace[wait], () => []);
    if (longest.length === MOST_LISTED && blocked[wait] <= blocked[longest[MOST_LISTED - 1]]) continue;
    longest.push(wait);
    longest.sort((a, b) => blocked[b] - blocked[a]).splice(MOST_LISTED);
  }
  const rows = [...longestOf.values()].flat().map((wait): LongWait => {
    const reading = read(stackOf[trace[wait]]);
    const [name, call] = [
      reading.user[reading.own]?.function ?? null,
      reading.syscall ?? (texts[syscall[wait]] || null),
    ];
    // Such a wait's stack is another's.
    const isKnown = !(flags[wait] & WaitFlag.Borrowed);
    return {
      ...spanOf({ from: start[wait] - origin, to: start[wait] - origin + blocked[wait] }),
      ...inThread(threads[traces.thread[trace[wait]]]),
      function: isKnown ? name : null,
      syscall: isKnown ? call : null,
      idle: name !== null && !holdsUp.has(`${name} ${call}`),
    };
  });
  // A server's longest waits are its idle workers'. Some of the others are shown first, if they are not negligible.
  rows.sort((a, b) => b.end - b.start - (a.end - a.start));
  const busy = rows.filter(({ idle, start, end }) => !idle && end - start >= LEAST_WAIT_S);
  return [...busy, ...rows.filter((row) => !busy.includes(row))].slice(0, MOST_LISTED);
}

function longestGaps({ profile, times, ns, threads }: Activity): LongWait[] {
  const lanes = new Map<string, number>();
  const laneOf = profile.threads.map((thread) => remember(lanes, laneKey(thread, "thread"), () => lanes.size));
  const lastTimes = new Float64Array(lanes.size).fill(Number.POSITIVE_INFINITY);
  const gaps: (TimeRange & { thread: Thread })[] = [];
  for (let at = 0; at < times.length; at++) {
    const id = threads[at];
    const from = lastTimes[laneOf[id]] + 1;
    const to = times[at] - ns[at];
    if (to - from > LEAST_GAP_NS) gaps.push({ from, to, thread: profile.threads[id] });
    lastTimes[laneOf[id]] = times[at];
  }
  return gaps
    .sort((a, b) => b.to - b.from - (a.to - a.from))
    .slice(0, MOST_LISTED)
    .map((gap) => ({ ...spanOf(gap), ...inThread(gap.thread), function: null, syscall: null, idle: null }));
}
