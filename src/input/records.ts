/** What a reader of perf.data hands on: facts about the recording, then its records in time order. */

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
  /** A few stacks that someone pasted, most likely from another machine. */
  isExcerpt: boolean;
}

/** A pipe delivers these piece by piece, so the reader fills the object in as it goes, always before first use. */
export interface RecordingInfo {
  /** `perf.data`, or the name of a text form such as `perf script`. */
  format: string;
  /** `uname -m` of the machine that recorded. */
  arch?: string;
  hostname?: string;
  kernelRelease?: string;
  perfVersion?: string;
  commandLine?: string[];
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

export const CpuMode = { Unknown: 0, Kernel: 1, User: 2, Hypervisor: 3, GuestKernel: 4, GuestUser: 5 } as const;

/** Callchain entries that say whose addresses follow, as signed numbers. Anything from `Lowest` to -1 is one. */
export const ChainMarker = {
  Hypervisor: -32,
  Kernel: -128,
  User: -512,
  UserDeferred: -640,
  Guest: -2048,
  GuestKernel: -2176,
  GuestUser: -2560,
  Lowest: -4095,
} as const;

export const RegisterAbi = { None: 0, Bits32: 1, Bits64: 2 } as const;

/** What `stackproof fix` concluded about a sample, as it stored it. Samples with the same notes share one object. */
export interface FixNotes {
  /** The judgement. Empty if the notes are lost. */
  readonly text: string;
  /** The user frames, other than the first, that a signal interrupted: their addresses are not return addresses. */
  readonly interrupted: readonly number[];
}

/** One sample. The reader reuses this object and the bytes behind it: copy what must outlive the call. */
export interface SampleRecord {
  /** An index into `RecordingInfo.events`. */
  event: number;
  /** -1 when not recorded, as are `tid` and `cpu`. */
  pid: number;
  tid: number;
  cpu: number;
  /** Nanoseconds in unsigned halves, since they can exceed 2^53. Both 0 when not recorded. */
  timeLow: number;
  timeHigh: number;
  /** The sample's own period, or else the event's fixed one, or else 1. */
  period: number;
  cpuMode: number;
  hasIp: boolean;
  /** In signed halves. */
  ipLow: number;
  ipHigh: number;
  /** Holds the chain, the registers and the stack copy, at the byte offsets below. */
  view: DataView;
  chainAt: number;
  /** In 8-byte entries, markers included. A deferred user chain is already spliced in, after a `User` marker. */
  chainLength: number;
  registerAbi: number;
  /** 8 bytes for each bit of the event's `registerMask`, lowest bit first. */
  registersAt: number;
  stackAt: number;
  /** Bytes that the kernel really copied, out of the `stackCapacity` that the record has room for. */
  stackSize: number;
  stackCapacity: number;
  /** A tracepoint's or probe's own data. The size is 0 when there is none. */
  rawAt: number;
  rawSize: number;
  /** Only in a file that `stackproof fix` wrote. */
  notes?: FixNotes;
}

export function rawDataOf({ view, rawAt, rawSize }: SampleRecord): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset + (rawSize > 0 ? rawAt : 0), rawSize);
}

/** A thread leaves a CPU, or comes back to one. */
export interface SwitchRecord {
  tid: number;
  timeLow: number;
  timeHigh: number;
  isOut: boolean;
  /** It left although it could have gone on. Kernels before 4.17 never say so. */
  isPreempted: boolean;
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
  path: string;
  buildId?: string;
  /** MMAP2's file identity, when it has that instead of a build id. */
  inode?: { major: number; minor: number; number: bigint };
  /** Tells the files apart that have had one inode number. 0 where the file system or perf does not say. */
  generation?: number;
  /** By the recording's clock, and not exact beyond 2^53. */
  timeNs?: number;
}

export interface RecordSink {
  mapping(record: MappingRecord): void;
  comm(pid: number, tid: number, name: string, isExec: boolean): void;
  /** `existing` marks the forks that perf makes up for tasks that were already running: they inherit no mappings. */
  fork(pid: number, tid: number, parentPid: number, parentTid: number, existing: boolean): void;
  /** Code that the kernel made at run time, such as a BPF program. */
  /** With no name, the code is gone. */
  kernelSymbol(start: Address, size: number, name: string | undefined): void;
  sample(record: SampleRecord): void;
  switch?(record: SwitchRecord): void;
  exit?(tid: number): void;
}
