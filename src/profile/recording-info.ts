/** What a recording says of itself. */
import type { Address } from "../util/address.ts";
import type { TracepointField } from "./tracepoint-fields.ts";

export interface EventInfo {
  /** As perf names it: `cpu-clock`, `cycles:u`, `sched:sched_switch`. */
  name: string;
  /** How user stacks were asked for. `none` also covers `--kernel-callchains`. */
  userStacks: "none" | "fp" | "dwarf" | "lbr";
  kernelStacks: boolean;
  /** The depth limit, when the event states one. */
  maxStack?: number;
  /** Bytes of stack that each sample asks for; 0 without stack copies. */
  dumpSize: number;
  /** The low 53 bits of `sample_regs_user`: which of perf's registers each sample holds. */
  registerMask: number;
  /** `precise_ip`. Above 0, a sample's address can be older than its registers and stack. */
  precise: number;
  /** What a period counts: `nanoseconds` for the clock events, otherwise `events`. */
  periodUnit: "nanoseconds" | "events";
  /** Each period is a time for which the thread was blocked at that stack, as under `perf record --off-cpu`. */
  periodIsBlocked?: boolean;
  /** It was counted at the samples of its group's leader, so its samples do not say where or when it happened. */
  isOnlyCounted?: boolean;
  /** How to read a tracepoint's own data. */
  fields?: TracepointField[];
  /** Its times are those of `CLOCK_MONOTONIC`, as a jitdump's are. */
  monotonic?: boolean;
  /** How it was opened, where the input has its attribute. `tasks` were running already. */
  opened?: { target: "command" | "tasks" | "cpus"; rate: number; isFrequency: boolean };
}

export interface BuildIdEntry {
  path: string;
  /** Hex. Old files pad short ids with zeros to 20 bytes. */
  buildId: string;
  kernel: boolean;
}

export interface Printing {
  /** Folded stacks do not say what recorded them. */
  tool: "perf" | "bpftrace" | "bcc" | "unknown";
}

/** What `record` measured of the run as a whole. */
export interface RunFacts {
  /** How long it recorded: for a command, from its start to its end. */
  wallNs: number;
  /** The command's user and system time, with that of the children that it waited for. Null if we did not start it. */
  cpuNs: number | null;
  /** The rest is known only to our own recorder. These two are from the same source as `cpuNs`. */
  systemNs?: number;
  switches?: number;
  /** How long all tasks ran while they could be sampled. That ends when a task begins to exit. */
  observedNs?: number;
  /** By event: all that it counted, and for how long it had a counter. */
  counts?: { value: number; runningNs: number }[];
  /** The rate rose while tasks were short-lived. */
  isPaced?: boolean;
  /** The rate was lowered for a while, for any reason. */
  wasSlowed?: boolean;
  /** The rate was lowered while busy threads far outnumbered the CPUs. */
  wasCrowded?: boolean;
  /** Under `compare`: how long a fixed piece of work took on the command's CPUs, on average. */
  gaugeNs?: number;
}

/** One process, from its fork to the end of its last thread. An id that is used again has a row for each use. */
export interface RecordedProcess {
  pid: number;
  parent?: number;
  /** The last name of its first thread. */
  name?: string;
  /** The words of the last program that it ran, if `record` could read them in time. They can hold secrets. */
  command?: string[];
  /** By the recording's clock: its fork, its last exec and its end, if those were recorded. */
  start?: number;
  exec?: number;
  end?: number;
}

export interface TaskTime {
  pid: number;
  tid: number;
  /** Its last name. */
  comm: string;
  cpuNs: number;
}

/** What the records say of the time that no sample covers, whatever the filters. */
export interface Coverage {
  /** By event. `countedShare` is under 1 if it took turns at a counter with others. */
  events: { samples: number; period: number; throttledNs: number; countedShare: number }[];
  /** From the first record to the last. */
  spanNs: number;
  /** All that were seen. */
  tasks: number;
  /** An estimate of how long the tasks that ended ran after their last sample of a clock. */
  remainderNs: number;
  /** Those that the kernel counted, or whose switches were recorded. `isWhole` if no task lacks one. */
  times: TaskTime[];
  isWhole: boolean;
  /** Programs that the kernel stopped following as they began, since they are setuid or unreadable. */
  privileged: string[];
  /** Processes that were still there when the command had ended. */
  survivors: { pid: number; comm: string }[];
}

/** A pipe delivers these piece by piece, so the reader fills the object in as it goes, always before first use. */
export interface RecordingInfo {
  /** `perf.data`, or the name of a text form such as `perf script`. */
  format: string;
  /** `uname -m` of the machine that recorded. */
  arch?: string;
  hostname?: string;
  /** How many CPUs were online. */
  cpuCount?: number;
  kernelRelease?: string;
  perfVersion?: string;
  commandLine?: string[];
  /** How the command that `record` ran ended: with a status, or by a signal. */
  exit?: { status: number | null; signal: string | null };
  run?: RunFacts;
  coverage?: Coverage;
  processes?: RecordedProcess[];
  /** The times of the first and last samples, where the header states them. */
  sampledNs?: { first: number; last: number };
  /** `stackproof fix` wrote the file, so its events no longer say how the stacks were recorded. */
  fixed?: boolean;
  /** Another program printed the stacks, and may have cut them at a limit of its own. */
  printed?: Printing;
  /** It says when each thread left a CPU and came back, as `--switch-events` asks. */
  hasSwitchRecords?: boolean;
  events: EventInfo[];
  buildIds: BuildIdEntry[];
  /** Samples that the kernel reported as lost. */
  lostSamples: number;
  /** Records of types that the reader does not know, counted by type. */
  skippedRecords: Map<number, number>;
}

export function emptyInfo(format: string): RecordingInfo {
  return { format, events: [], buildIds: [], lostSamples: 0, skippedRecords: new Map() };
}

/** Its samples are taken as a thread leaves the CPU. */
export function isSwitchEvent({ name, isOnlyCounted }: EventInfo): boolean {
  return !isOnlyCounted && /^(sched:sched_switch|context-switches|cs)([:/]|$)/.test(name);
}

/** The stacks that `record --blocked` read from threads that were asleep already. */
export const SLEEPER_EVENT = "sleeping-threads";

export function isSleeperEvent({ name }: Pick<EventInfo, "name">): boolean {
  return name === SLEEPER_EVENT;
}

/** Its samples are taken as one thread makes another runnable. */
export function isWakeUpEvent({ name }: Pick<EventInfo, "name">): boolean {
  return /^sched:sched_wak(eup|ing)(\/|$)/.test(name);
}

export interface MappingRecord {
  /** -1 for the kernel and its modules. */
  pid: number;
  kernel: boolean;
  start: Address;
  /** Exclusive. Old kernels' mappings that run to the top of memory end at 0. */
  end: Address;
  fileOffset: number;
  executable: boolean;
  writable?: boolean;
  path: string;
  buildId?: string;
  /** MMAP2's file identity, when it has that instead of a build id. */
  inode?: { major: number; minor: number; number: bigint };
  /** Tells the files apart that have had one inode number. 0 where the file system or perf does not say. */
  generation?: number;
  /** By the recording's clock, and not exact beyond 2^53. */
  timeNs?: number;
}

/** A hybrid CPU has an event for each kind of core, and they are one measurement: `cpu_atom/cycles/Pu` is part of `cycles:u`. */
export function measurementOf(name: string): string {
  const [, event, inner = "", outer] =
    /^(?:cpu_\w+|armv\d\w+|apple_\w+)\/([\w.-]+)(?::(\w+))?(?:,[^/]*)?\/:?(\w*)$/.exec(name) ?? [];
  if (!event) return name;
  const spaces = (inner + outer).replace(/[^ukh]/g, "");
  return spaces ? `${event}:${spaces}` : event;
}
