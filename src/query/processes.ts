/** The weight of each process. The type is part of `top --json`. */
import type { Profile } from "../profile/profile.ts";
import type { RecordedProcess } from "../profile/recording-info.ts";
import { originOf, timeAxisOf } from "../profile/time.ts";
import { groupBy, lazy, remember } from "../util/memo.ts";
import { shellCommand } from "../util/text.ts";
import type { CountedStacks } from "./counted-stacks.ts";
import { threadName } from "./shown-frames.ts";

export interface ProcessRow {
  pid: number;
  /** Its command line as a shell would take it, or else its name. */
  command: string;
  /** Null if its command line was not recorded. */
  words: string[] | null;
  /** The index of its parent's row. */
  parent: number | null;
  total: number;
  /** With all its descendants. */
  treeTotal: number;
  /** Nanoseconds, whatever `--time`: the CPU time that the kernel counted, and its life within the recording. Null if unknown. */
  cpuNs: number | null;
  wallNs: number | null;
}

/** Gives each trace's process. Text says nothing of processes, so there each id gets one. */
export function processesOfTraces(profile: Profile): (trace: number) => RecordedProcess {
  const byPid = groupBy(profile.processes ?? [], (process) => process.pid);
  const firstTimes = lazy(() => {
    const { trace, timeLow, timeHigh, length } = profile.samples;
    const times = new Map<number, number>();
    for (let sample = length - 1; sample >= 0; sample--)
      times.set(profile.traces.thread[trace[sample]], timeHigh[sample] * 2 ** 32 + timeLow[sample]);
    return times;
  });
  const unlisted = new Map<number | string, RecordedProcess>();
  const ofThread = new Map<number, RecordedProcess>();
  return (trace) =>
    remember(ofThread, profile.traces.thread[trace], (id) => {
      const thread = profile.threads[id];
      const pid = thread.pid >= 0 ? thread.pid : thread.tid;
      const uses = byPid.get(pid) ?? [
        remember(unlisted, pid >= 0 ? pid : thread.comm, () => ({ pid, name: threadName(thread) })),
      ];
      const time = uses.length > 1 ? (firstTimes().get(id) ?? thread.life?.start ?? 0) : 0;
      return uses.findLast(({ start = 0 }) => start <= time) ?? uses[0];
    });
}

/** Heaviest first. A process with no weight is there if it started one that has some. */
export function processRows({ profile, traces, weightOf }: CountedStacks): ProcessRow[] {
  const processOf = processesOfTraces(profile);
  const parents = parentsIn(profile.processes ?? []);
  type Sums = { total: number; treeTotal: number; name?: string };
  const sums = new Map<RecordedProcess, Sums>();
  const sumsOf = (process: RecordedProcess): Sums => remember(sums, process, () => ({ total: 0, treeTotal: 0 }));
  for (const trace of traces) {
    const own = sumsOf(processOf(trace));
    own.total += weightOf[trace];
    own.name ??= threadName(profile.threads[profile.traces.thread[trace]]);
  }
  for (const [process, { total }] of [...sums])
    for (let at: RecordedProcess | undefined = process; at; at = parents.get(at)) sumsOf(at).treeTotal += total;
  const ranked = [...sums].sort(([, a], [, b]) => b.total - a.total || b.treeTotal - a.treeTotal);
  const indexes = new Map<RecordedProcess | undefined, number>(ranked.map(([process], at) => [process, at]));
  const counted = countedTimes(profile);
  return ranked.map(([process, { total, treeTotal, name }]) => ({
    pid: process.pid,
    command: process.command ? shellCommand(process.command) : (process.name ?? name ?? "[unknown]"),
    words: process.command ?? null,
    parent: indexes.get(parents.get(process)) ?? null,
    total,
    treeTotal,
    cpuNs: process.start === undefined || process.end === undefined ? null : (counted.get(process.pid) ?? null),
    wallNs: lifeOf(profile, process),
  }));
}

/** A parent comes before its children, so no process is its own ancestor. */
function parentsIn(processes: readonly RecordedProcess[]): Map<RecordedProcess, RecordedProcess | undefined> {
  const latest = new Map<number | undefined, RecordedProcess>();
  return new Map(
    processes.map((process) => {
      const parent = latest.get(process.parent);
      latest.set(process.pid, process);
      return [process, parent];
    }),
  );
}

/** By pid, for those that only one process had. */
function countedTimes({ recording, processes = [] }: Profile): Map<number, number> {
  const times = new Map<number, number>();
  for (const { pid, cpuNs } of recording.coverage?.times ?? []) times.set(pid, (times.get(pid) ?? 0) + cpuNs);
  const seen = new Set<number>();
  for (const { pid } of processes) {
    if (seen.has(pid)) times.delete(pid);
    seen.add(pid);
  }
  return times;
}

function lifeOf(profile: Profile, { start, end }: RecordedProcess): number | null {
  if (start !== undefined && end !== undefined) return end - start;
  if (start === undefined && end === undefined && profile.recording.run) return profile.recording.run.wallNs;
  const axis = profile.processes && timeAxisOf(profile);
  if (!axis) return null;
  const origin = originOf(axis);
  return Math.max((end ?? origin + axis.length) - (start ?? origin), 0);
}
