/** The numbers of the perf.data format and of the kernel's perf_event interface. */

export const MAGIC = "PERFILE2";
export const FILE_HEADER_BYTES = 104;
export const PIPE_HEADER_BYTES = 16;
export const RECORD_HEADER_BYTES = 8;
export const MAX_RECORD_BYTES = 0xffff;

/** Offsets in the file header. Each of the middle three is a section: an offset and a size. */
export const HeaderField = { Size: 8, AttrSize: 16, Attrs: 24, Data: 40, EventTypes: 56, Features: 72 } as const;
export const SECTION_BYTES = 16;
export const FEATURE_BITS = 256;

export const RecordType = {
  Mmap: 1,
  Lost: 2,
  Comm: 3,
  Exit: 4,
  Throttle: 5,
  Unthrottle: 6,
  Fork: 7,
  Read: 8,
  Sample: 9,
  Mmap2: 10,
  LostSamples: 13,
  Switch: 14,
  CpuWideSwitch: 15,
  KernelSymbol: 17,
  DeferredChain: 22,
  /** perf itself writes the types from here on. They carry no time. */
  Attr: 64,
  EventType: 65,
  TracingData: 66,
  BuildId: 67,
  FinishedRound: 68,
  AuxTrace: 71,
  EventUpdate: 78,
  Feature: 80,
  Compressed: 81,
  Compressed2: 83,
} as const;

const LAST_KNOWN_PERF_TYPE = 86;

export function isKnownType(type: number): boolean {
  return (type >= 1 && type <= RecordType.DeferredChain) || (type >= RecordType.Attr && type <= LAST_KNOWN_PERF_TYPE);
}

/** Bits of a record's `misc`, whose meaning depends on the record's type. */
export const Misc = {
  CpuMode: 7,
  MmapData: 1 << 13,
  CommExec: 1 << 13,
  ForkOfExisting: 1 << 13,
  SwitchOut: 1 << 13,
  SwitchPreempted: 1 << 14,
  MmapBuildId: 1 << 14,
  BuildIdSize: 1 << 15,
  DroppedByFilter: 1 << 15,
} as const;

export const Feature = {
  TracingData: 1,
  BuildId: 2,
  Hostname: 3,
  KernelRelease: 4,
  PerfVersion: 5,
  Arch: 6,
  CpuCount: 7,
  CommandLine: 11,
  EventDescriptions: 12,
  BranchStack: 15,
  AuxTrace: 18,
  Stat: 19,
  SampleTime: 21,
  Directory: 24,
  Compressed: 27,
  /** Ours: what `record` measured of the run and how the command ended, as JSON. */
  Run: 254,
  /** Ours: `record` was still writing the file. */
  Unfinished: 255,
} as const;

export const SampleField = {
  Ip: 1 << 0,
  Tid: 1 << 1,
  Time: 1 << 2,
  Address: 1 << 3,
  Read: 1 << 4,
  Chain: 1 << 5,
  Id: 1 << 6,
  Cpu: 1 << 7,
  Period: 1 << 8,
  StreamId: 1 << 9,
  Raw: 1 << 10,
  Branches: 1 << 11,
  UserRegisters: 1 << 12,
  UserStack: 1 << 13,
  Identifier: 1 << 16,
} as const;

export const ReadFormat = { TimeEnabled: 1, TimeRunning: 2, Id: 4, Group: 8, Lost: 16 } as const;
export const BranchFormat = { CallStack: 1 << 11, HardwareIndex: 1 << 17, Counters: 1 << 19 } as const;

/** Offsets in `perf_event_attr`. */
export const AttrField = {
  Type: 0,
  Size: 4,
  Config: 8,
  Period: 16,
  SampleType: 24,
  ReadFormat: 32,
  Flags: 40,
  HighFlags: 44,
  BranchFormat: 72,
  UserRegisters: 80,
  UserStackSize: 88,
  ClockId: 92,
  MaxStack: 108,
} as const;
export const MIN_ATTR_BYTES = 64;

/** In the low word of the attribute's flags. */
export const AttrFlag = {
  Inherit: 1 << 1,
  ExcludeUser: 1 << 4,
  ExcludeKernel: 1 << 5,
  Frequency: 1 << 10,
  EnableOnExec: 1 << 12,
  PreciseShift: 15,
  SampleIdAll: 1 << 18,
  ExcludeKernelChain: 1 << 21,
  ExcludeUserChain: 1 << 22,
  ContextSwitch: 1 << 26,
  UseClockId: 1 << 25,
} as const;

/** An unsigned 64-bit count, size or id. Above 2^53 it is rounded, and so still too large for any bounds check. */
export function readUnsigned(view: DataView, at: number): number {
  const high = view.getUint32(at + 4, true);
  return high === 0 ? view.getUint32(at, true) : high * 2 ** 32 + view.getUint32(at, true);
}

export function bytesAt(view: DataView, at: number, length: number): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset + at, length);
}
