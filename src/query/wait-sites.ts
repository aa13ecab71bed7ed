/** Where a program waits, and who ends each wait. The types are part of `top --json`. */
import { NO_STACK_NAME, NONE, type Profile, WaitFlag } from "../profile/profile.ts";
import { isWakeUpEvent } from "../profile/recording-info.ts";
import type { Verdict } from "../profile/verdicts.ts";
import { groupsOf, remember } from "../util/memo.ts";
import { type Activity, awaitsExit, idleAmong, type Sleep } from "./idle-waits.ts";
import { type Showing, threadName } from "./shown-frames.ts";
import { interruptIn, type NamedFrame, onlySourceFor, type StackReading, stackReader } from "./wait-stacks.ts";
import { type Weight, waitEvents } from "./weights.ts";

export interface WaitStack {
  /** The user's functions, innermost first. */
  frames: Omit<NamedFrame, "id">[];
  verdict: Verdict;
  total: number;
}

export interface Waker {
  /**
   * - `thread`: a recorded thread did.
   * - `timer`, `network`, `disk`, `device`: an interrupt did, or nothing else ends such a sleep.
   * - `exit`: the thread or process that it waited for ended. By then that has no events to report the wake-up.
   * - `outside`: no recorded thread did, so another program, a device or a timer that was not seen.
   * - `unfinished`: the wait outlasted the recording.
   * - `unknown`: wake-ups were not sampled then.
   */
  kind: "thread" | "timer" | "network" | "disk" | "device" | "exit" | "outside" | "unfinished" | "unknown";
  /** The thread's own innermost function, or else the kind in brackets. */
  function: string;
  comm: string | null;
  total: number;
  /** Largest first, as all the lists here are. */
  stacks: WaitStack[];
}

export interface WaitSite {
  function: string;
  module: string;
  /** `page fault` and `preempted` are no system calls. Null if it is not known. */
  syscall: string | null;
  /** The threads were waiting for work, or for other threads to end. */
  idle: boolean;
  count: number;
  total: number;
  /** Null where the input only has sums. */
  longest: number | null;
  /** The part of `total` from waits that had no sample, and were placed like others that had. */
  estimated: number;
  wakers: Waker[];
  stacks: (WaitStack & { wakers: Waker[] })[];
}

export interface WaitQuestion extends Showing {
  /** The default is `blocked`. */
  weight?: Weight;
  repair?: boolean;
}

/** The waits of one trace that agree in all that a site says of them. */
interface Batch extends Sleep {
  trace: number;
  isPreempted: boolean;
  /** A row of the profile's wakers, or else a kind. */
  waker: number | Waker["kind"];
  total: number;
  longest: number | null;
  estimated: number;
}

const KINDS_BY_FLAG: [number, Waker["kind"]][] = [
  [WaitFlag.Unfinished, "unfinished"],
  [WaitFlag.TimedOut, "timer"],
  [WaitFlag.Unwatched, "unknown"],
];

const largestFirst = <T extends { total: number }>(rows: T[]): T[] => rows.sort((a, b) => b.total - a.total);
const sumOf = (batches: Batch[], field: "total" | "count" | "estimated"): number =>
  batches.reduce((sum, batch) => sum + batch[field], 0);

function recordsWakers({ events }: Profile): boolean {
  return events.some((event) => isWakeUpEvent(event) && event.fields);
}

export function wakerWarnings(profile: Profile): string[] {
  const cure = "`sudo stackproof record --blocked` adds it where tracefs is mounted, or may be";
  return recordsWakers(profile)
    ? []
    : [`the recording lacks sched:sched_waking, so it does not say which thread ended a wait. ${cure}`];
}

/** Those that hold work up come first. */
export function waitSites(profile: Profile, question: WaitQuestion = {}): WaitSite[] {
  return new WaitSites(profile, question).rows();
}

class WaitSites {
  private readonly read: (stack: number) => StackReading;
  private readonly stackOf: Int32Array;
  private readonly outcomeOf: Int32Array;

  constructor(
    private readonly profile: Profile,
    private readonly question: WaitQuestion,
  ) {
    const view = question.repair === false ? "recorded" : "repaired";
    this.read = stackReader(profile, question);
    this.stackOf = profile.traces[`${view}Stack`];
    this.outcomeOf = profile.traces[`${view}Outcome`];
  }

  rows(): WaitSite[] {
    const batches = this.batches();
    const idle = this.idleOnes(batches);
    const keyOf = (batch: Batch): string =>
      `${batch.reading.user[batch.reading.own]?.id} ${batch.syscall} ${idle.has(batch)}`;
    const sites = groupsOf(batches, keyOf).map((group): WaitSite => {
      const [{ reading, syscall }] = group;
      const { function: name = reading.kernel.length > 0 ? "[kernel]" : NO_STACK_NAME, module = "" } =
        reading.user[reading.own] ?? {};
      const verdictOf = ({ trace }: Batch): Verdict => this.profile.outcomes[this.outcomeOf[trace]].verdict;
      return {
        ...{ function: name, module, syscall, idle: idle.has(group[0]) },
        ...{ count: sumOf(group, "count"), total: sumOf(group, "total") },
        longest:
          group[0].longest === null ? null : group.reduce((most, { longest }) => Math.max(most, longest ?? 0), 0),
        estimated: sumOf(group, "estimated"),
        wakers: this.wakersOf(group),
        stacks: stacksOf(
          group,
          (batch) => batch.reading,
          verdictOf,
          (part) => ({ wakers: this.wakersOf(part) }),
        ),
      };
    });
    return largestFirst(sites).sort((a, b) => Number(a.idle) - Number(b.idle));
  }

  private batches(): Batch[] {
    const { profile, stackOf } = this;
    const { weight = "blocked" } = this.question;
    const { traces, waits, texts, events } = profile;
    const timing = waitEvents(profile, weight);
    const start = (trace: number, waker: Batch["waker"], isPreempted: boolean, named?: string): Batch => {
      const reading = this.read(stackOf[trace]);
      const syscall = isPreempted ? "preempted" : (reading.syscall ?? named ?? null);
      return { trace, reading, syscall, isPreempted, waker, count: 0, total: 0, longest: 0, estimated: 0 };
    };
    if (events[timing[0]]?.periodIsBlocked) {
      return [...traces.event.keys()]
        .filter((trace) => timing.includes(traces.event[trace]))
        .map((trace) => ({
          ...start(trace, "unknown", false),
          count: traces.count[trace],
          total: traces.blocked[trace],
          longest: null,
        }));
    }
    const { trace, blocked, runnable, flags, waker, syscall } = waits;
    const unseen = recordsWakers(profile) ? "outside" : "unknown";
    const byTrace = new Map<number, Map<unknown, Batch>>();
    const foundIn = new Map<number, string>();
    for (let wait = 0; wait < waits.length; wait++) if (syscall[wait]) foundIn.set(trace[wait], texts[syscall[wait]]);
    for (let wait = 0; wait < waits.length; wait++) {
      const ns = (weight === "runnable" ? 0 : blocked[wait]) + (weight === "blocked" ? 0 : runnable[wait]);
      if (ns === 0 || !timing.includes(traces.event[trace[wait]])) continue;
      const [id, flag] = [trace[wait], flags[wait]];
      const isPreempted = (flag & WaitFlag.Preempted) !== 0;
      const by = waker[wait] !== NONE ? waker[wait] : (KINDS_BY_FLAG.find(([bit]) => flag & bit)?.[1] ?? unseen);
      const own = remember(byTrace, id, () => new Map<unknown, Batch>());
      const batch = remember(own, isPreempted || by, () => start(id, by, isPreempted, foundIn.get(id)));
      batch.count++;
      batch.total += ns;
      batch.longest = Math.max(batch.longest ?? 0, ns);
      if (flag & WaitFlag.Borrowed) batch.estimated += ns;
    }
    return [...byTrace.values()].flatMap((own) => [...own.values()]);
  }

  private idleOnes(batches: Batch[]): Set<Sleep> {
    const { traces, threads } = this.profile;
    const { thread, running, count } = traces;
    const waking = new Set(this.profile.wakers.thread);
    const work = new Map<number, Activity[]>();
    for (let trace = 0; trace < traces.length; trace++) {
      if (running[trace] > 0)
        remember(work, thread[trace], () => []).push({ reading: this.read(this.stackOf[trace]), count: count[trace] });
    }
    const sleeps = batches.filter(({ isPreempted, reading }) => !isPreempted && reading.user.length > 0);
    const idle = new Set(
      groupsOf(sleeps, ({ trace }) => thread[trace]).flatMap((own) => {
        const id = thread[own[0].trace];
        return [
          ...idleAmong(own, work.get(id) ?? [], {
            isFirstThread: threads[id].pid === threads[id].tid,
            wakesOthers: waking.has(id),
          }),
        ];
      }),
    );
    // A sleep with no stack is taken to be like all its thread's others.
    const isAlwaysIdle = new Map<number, boolean>();
    for (const sleep of sleeps)
      isAlwaysIdle.set(thread[sleep.trace], idle.has(sleep) && isAlwaysIdle.get(thread[sleep.trace]) !== false);
    for (const batch of batches)
      if (this.stackOf[batch.trace] === NONE && !batch.isPreempted && isAlwaysIdle.get(thread[batch.trace]))
        idle.add(batch);
    return idle;
  }

  private wakersOf(batches: Batch[]): Waker[] {
    const { wakers, threads, outcomes } = this.profile;
    const readingOf = ({ waker }: Batch): StackReading => this.read(wakers.stack[Number(waker)]);
    const nameOf = (batch: Batch): Pick<Waker, "kind" | "function" | "comm"> => {
      const { waker, reading, syscall } = batch;
      const kind =
        typeof waker === "number"
          ? interruptIn(readingOf(batch))
          : (waker !== "unfinished" && onlySourceFor(reading, syscall)) ||
            (waker === "outside" && awaitsExit(batch) ? "exit" : waker);
      if (kind) return { kind, function: `[${kind}]`, comm: null };
      const { user, own } = readingOf(batch);
      const name = user[own]?.function ?? (readingOf(batch).kernel.length > 0 ? "[kernel]" : NO_STACK_NAME);
      return { kind: "thread", function: name, comm: threadName(threads[wakers.thread[Number(waker)]]) };
    };
    const sleeps = batches.filter(({ isPreempted }) => !isPreempted);
    const rows = groupsOf(sleeps, (batch) => Object.values(nameOf(batch)).join("\n")).map((group) => {
      const name = nameOf(group[0]);
      const verdictOf = ({ waker }: Batch): Verdict => outcomes[wakers.outcome[Number(waker)]].verdict;
      const stacks = name.kind === "thread" ? stacksOf(group, readingOf, verdictOf, () => ({})) : [];
      return { ...name, total: sumOf(group, "total"), stacks };
    });
    return largestFirst(rows);
  }
}

function stacksOf<More>(
  batches: Batch[],
  readingOf: (batch: Batch) => StackReading,
  verdictOf: (batch: Batch) => Verdict,
  moreOf: (part: Batch[]) => More,
): (WaitStack & More)[] {
  const keyOf = (batch: Batch): string => `${verdictOf(batch)} ${readingOf(batch).user.map(({ id }) => id)}`;
  const rows = groupsOf(batches, keyOf).map((part) => ({
    frames: readingOf(part[0]).user.map(({ id, ...frame }) => frame),
    verdict: verdictOf(part[0]),
    total: sumOf(part, "total"),
    ...moreOf(part),
  }));
  return largestFirst(rows);
}
