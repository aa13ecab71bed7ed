/** What a reader of perf.data hands on: its records in time order. */

import type { MappingRecord } from "../profile/recording-info.ts";
import type { Address } from "../util/address.ts";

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

/** `Unwound` is ours: the registers are blank, and the stack copy has given way to a `StoredStack`. */
export const RegisterAbi = { None: 0, Bits32: 1, Bits64: 2, Unwound: 0x5350 } as const;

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
  /** The sample's own period, or else the event's fixed one, or else 1. For a clock, what really passed. */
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

export type Moment = Pick<SampleRecord, "timeLow" | "timeHigh">;

export const STATE_KINDS = ["schedstat", "deadline", "sampling"] as const;

/** What our recorder knows of a thread beside the kernel's records. */
export interface ThreadState {
  /**
   * - `schedstat`: `value` is the nanoseconds that it has waited for a CPU in its life, and `runningNs` those on one.
   * - `deadline`: it is about to sleep, until that time at the latest.
   * - `sampling`: of no thread. `value` is 1 while switches and wake-ups are sampled, and else 0.
   */
  kind: (typeof STATE_KINDS)[number];
  pid: number;
  tid: number;
  value: number;
  runningNs?: number;
  /** If it was found asleep: in which system call. */
  syscall?: string;
}

/** A thread leaves a CPU, or comes back to one. */
export interface SwitchRecord extends Moment {
  pid: number;
  tid: number;
  isOut: boolean;
  /** It left although it could have gone on. Kernels before 4.17 never say so. */
  isPreempted: boolean;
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
  threadState?(state: ThreadState): void;
  /** The time of the fork, exit, new name or thread's state that comes next. */
  moment?(moment: Moment): void;
}
