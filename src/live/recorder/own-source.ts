/** Our own recorder: opens the events, starts the command, and drains the rings until the end. */

import { PerfEvent } from "../../import/perf-data/event.ts";
import { MadeRecords } from "../../import/perf-data/made-records.ts";
import { attach, describeThreads } from "./attach.ts";
import { Child } from "./child.ts";
import { onlineCpus } from "./cpus.ts";
import { Crowd } from "./crowd.ts";
import { deadlineEvent } from "./deadlines.ts";
import { describeKernel } from "./existing-code.ts";
import { Flood } from "./flood.ts";
import { type OpenEvent, OpenEvents, THIS_THREAD } from "./open-events.ts";
import type { Outlet } from "./outlet.ts";
import { Pace, twinPeriod } from "./pace.ts";
import { mayPrecedeAll, takePrecedence } from "./precedence.ts";
import type { OwnJob, RunEnd } from "./protocol.ts";
import { SlowClock, slowestPeriod, slowPeriod } from "./slow-clock.ts";
import { SpareCpus } from "./spare-cpus.ts";
import { SpeedGauge } from "./speed-gauge.ts";
import { PollSet } from "./system.ts";
import { TaskClock } from "./task-clock.ts";
import { WaitWatcher } from "./wait-watcher.ts";

const LIVENESS_CHECK_MS = 100;
const SHORTEST_ROUND_MS = 15;
const EXIT_CHECK_MS = 20;

type Rates = Partial<{ crowd: Crowd; flood: Flood; pace: Pace; slowClock: SlowClock }>;

export function recordOwn(job: OwnJob, outlet: Outlet): RunEnd {
  const events = new OpenEvents(job);
  const clock = new TaskClock(events.events[0]);
  // A runtime's memory is read soonest from the program's own CPU.
  const spare = new SpareCpus(mayPrecedeAll() && !job.isUrgent);
  let child: Child | undefined;
  try {
    const { crowd, flood, pace, slowClock } = ratesFor(job, events);
    const forWaits = events.events.find(({ isForWaits }) => isForWaits);
    if (forWaits && job.timer) events.unlisted.push(deadlineEvent(job.timer, forWaits.attribute));
    events.mapRings();
    // This thread's own events stay disabled. The command inherits them, and its exec enables them.
    if (!job.attach) events.openOn(THIS_THREAD);
    // Running tasks are sampled from now on, and their memory cannot be read until all is set up.
    if (job.attach) takePrecedence();
    const threads = job.attach ? attach(job.attach, events) : [];
    if (!job.attach) clock.openForCommand(job.pageSize);
    for (const { tid } of threads) clock.openOn(tid);
    const startedAt = process.hrtime.bigint();
    const made = describeEvents(events, outlet);
    const waits = forWaits && new WaitWatcher(events, outlet, job.timer);
    if (job.tracingData) outlet.header(job.tracingData);
    describeThreads(threads, made, outlet);
    if (crowd) crowd.threads = threads.length;
    const gauge = job.gaugesSpeed ? new SpeedGauge() : undefined;
    for (const observer of [crowd, flood, slowClock, pace, waits, gauge]) if (observer) outlet.observers.push(observer);
    child = job.command && new Child(job.command);
    if (!job.attach) takePrecedence();
    outlet.send({ kind: "started", pid: child?.pid });
    waits?.start(threads);
    drainUntilEnd({ events, clock, spare, waits }, outlet, child, job.attach && new PollSet(events.descriptors));
    const wallNs = Number(process.hrtime.bigint() - startedAt);
    const counted = {
      counts: events.counts(),
      observedNs: clock.totalNs(),
      isPaced: pace?.wasRaised,
      wasSlowed: slowClock?.wasSlowed,
      wasCrowded: crowd?.wasPresent,
      wasFlooded: flood?.wasPresent,
      gaugeNs: gauge?.meanNs,
    };
    if (child) endCommand(child, outlet);
    const { thinnedSamples } = outlet;
    const { status = null, signal = null, usage } = child?.ending ?? {};
    if (!job.attach)
      return { status, signal, wallNs: child?.ending?.wallNs ?? wallNs, usage, ...counted, thinnedSamples };
    // A command that only says for how long has not failed if we ended it.
    return { status, signal: signal === "SIGTERM" ? null : signal, wallNs, ...counted, thinnedSamples };
  } finally {
    spare.release();
    child?.close();
    clock.close();
    events.close();
  }
}

function describeEvents({ events }: OpenEvents, outlet: Outlet): MadeRecords {
  for (const { name, attribute, described = attribute, ids, twins } of events)
    outlet.describe(name, described.bytes, [...ids, ...twins.flatMap((twin) => twin.ids)]);
  const made = new MadeRecords(outlet.events.all[0]);
  if (events.some(({ attribute }) => !attribute.has("excludeKernel"))) describeKernel(made, outlet);
  return made;
}

/** A counter of cycles needs neither: it sets no timer, and under a frequency each task starts with a short period. */
function ratesFor({ fastestHertz }: OwnJob, events: OpenEvents): Rates {
  const described = events.events.map(
    ({ attribute }, index) => new PerfEvent(index, attribute.bytes, new Uint8Array()),
  );
  const clock = described.find(({ info }) => info.periodUnit === "nanoseconds" && info.opened?.isFrequency);
  if (!clock || !fastestHertz) return {};
  const crowd = mayPrecedeAll() ? undefined : new Crowd(onlineCpus().length);
  const flood = new Flood(clock.index, recordsWaits(events));
  const pace = paceFor(clock, fastestHertz, events, crowd);
  return { crowd, flood, pace, slowClock: slowClockFor(clock, events, flood, crowd) };
}

const recordsWaits = ({ events }: OpenEvents): boolean => events.some(({ isForWaits }) => isForWaits);

function slowClockFor(clock: PerfEvent, events: OpenEvents, flood: Flood, crowd?: Crowd): SlowClock {
  const [event, usual] = [events.events[clock.index], clock.defaultPeriod];
  const inFlood = recordsWaits(events) ? slowestPeriod(usual) : slowPeriod(usual);
  const longest = crowd ? slowestPeriod(usual) : inFlood;
  const twins = new Map<number, OpenEvent>();
  if (inFlood !== longest) twins.set(inFlood, events.addTwin(event, inFlood));
  twins.set(usual, events.handOverToTwin(event, usual, longest));
  return new SlowClock(
    clock.index,
    usual,
    () => (crowd?.isPresent ? longest : flood.isPresent ? inFlood : usual),
    (period, isEnabled) => {
      const twin = twins.get(period);
      if (twin) events.setEnabled(twin, isEnabled);
    },
  );
}

function paceFor(clock: PerfEvent, fastestHertz: number, events: OpenEvents, crowd?: Crowd): Pace | undefined {
  const mostFactor = Math.floor((fastestHertz * clock.defaultPeriod) / 1e9);
  if (!clock.isInherited || mostFactor < 2) return undefined;
  const twin = events.addTwin(events.events[clock.index], twinPeriod(clock.defaultPeriod));
  return new Pace(
    clock.index,
    clock.defaultPeriod,
    mostFactor,
    {
      setPeriod: (period) => events.setPeriod(twin, period),
      setEnabled: (isEnabled) => events.setEnabled(twin, isEnabled),
    },
    crowd,
  );
}

/** An event hangs up when its task, and all that inherited from it, have ended. */
function drainUntilEnd(
  { events, clock, spare, waits }: { events: OpenEvents; clock: TaskClock; spare: SpareCpus; waits?: WaitWatcher },
  outlet: Outlet,
  child: Child | undefined,
  attached?: PollSet,
): void {
  const wakers = new PollSet([
    ...[...events.rings, ...events.waitRings, ...clock.rings].map(({ descriptor }) => descriptor),
    child?.descriptor ?? -1,
  ]);
  let [nextCheck, nextRound] = [0, 0];
  for (let isOver = false; !isOver; ) {
    wakers.wait(outlet.longestWaitMs);
    if (performance.now() >= nextRound) outlet.beginRound();
    isOver = outlet.queue.stopRequests > 0 || Boolean(child?.hasEnded());
    if (attached && performance.now() >= nextCheck) {
      isOver ||= attached.haveAllHungUp();
      nextCheck = performance.now() + LIVENESS_CHECK_MS;
    }
    if (isOver) for (const each of [events, clock]) each.disable();
    if (isOver) waits?.stop();
    for (const [at, ring] of events.rings.entries()) spare.count(events.cpus[at].number, ring.drain(outlet));
    waits?.drain();
    // An observer may have it drained for each sample, but the other thread need not wake so often.
    if (!isOver && performance.now() < nextRound) continue;
    clock.drain(outlet);
    outlet.endRound();
    spare.choose(outlet.queue.fullness);
    nextRound = performance.now() + SHORTEST_ROUND_MS;
  }
}

/** A runtime may name its code only as it exits. */
function endCommand(child: Child, { queue }: Outlet): void {
  child.terminate();
  const exit = new PollSet([child.descriptor]);
  while (!child.hasEnded() && queue.stopRequests < 2) exit.wait(EXIT_CHECK_MS);
}
