/**
 * A judged recording as plain data. Judging writes it, and every answer is read from it.
 *
 *     samples ─▶ traces ─▶ stacks ─▶ judgedFrames ─▶ frames ─▶ locations ─▶ functions ─▶ modules
 *       waits ─────▲ ├─▶ threads, events
 *         └─▶ wakers └─▶ outcomes
 *
 * A table is a set of parallel columns, and an id is a row's index. `schema.ts` checks what is promised here.
 */
import type { Cause } from "./causes.ts";
import type { Diagnosis, ModuleSummary } from "./diagnosis.ts";
import type { EventInfo, MappingRecord, RecordedProcess, RecordingInfo } from "./recording-info.ts";
import type { SampleFilter } from "./sample-filter.ts";
import type { ProblemKind, Verdict } from "./verdicts.ts";

/** Each stack is there twice: as it was recorded, and with false frames cut and missing ones put back. */
export const VIEWS = ["recorded", "repaired"] as const;
export type View = (typeof VIEWS)[number];

/** The id of no row. */
export const NONE = -1;
/** The name of the first function, which stands in where a sample has no frame. */
export const NO_STACK_NAME = "[no stack]";

export interface Profile {
  /** The input as the user named it. */
  readonly file: string;
  readonly recording: RecordingFacts;
  readonly events: readonly ProfileEvent[];
  readonly threads: readonly Thread[];
  /** In order of their starts. Text has none. */
  readonly processes?: readonly RecordedProcess[];
  /** The first stands for every address that lies in no mapping. */
  readonly modules: readonly ProfileModule[];
  readonly outcomes: readonly Outcome[];

  readonly samples: SampleTable;
  readonly waits: WaitTable;
  readonly wakers: WakerTable;
  readonly traces: TraceTable;
  readonly stacks: StackTable;
  readonly judgedFrames: JudgedFrameTable;
  readonly frames: FrameTable;
  readonly locations: LocationTable;
  readonly functions: FunctionTable;
  readonly tailCalls: TailCallTable;

  /** Names of functions and files, and evidence in words. The first is empty, and stands for none. */
  readonly texts: readonly string[];
  /** For each cause in `outcomes`: what happened. */
  readonly causeTitles: Readonly<Partial<Record<Cause, string>>>;
  /** Lists of the problems that blame one frame. The first is empty. */
  readonly blames: readonly (readonly Blame[])[];
  /** By address space and image: what to add to a frame's offset to get its address at run time. Absent means 0. */
  readonly loadBiases: readonly Readonly<Record<number, number>>[];
  /** The samples' own data, such as a tracepoint's fields, end to end. */
  readonly payloads: { readonly length: number; readonly bytes: Uint8Array };
  /** What broke the stacks, and the cures. Undefined if it was not asked for. */
  readonly diagnosis: Diagnosis | undefined;
  /** By path: the MD5 of each source file that was at hand when it was stored, or "" if it was newer than its code. */
  readonly sourceChecksums?: Readonly<Record<string, string>>;
  /** If samples were left out of a profile: that profile, and the time that was kept, if one was chosen. Never stored. */
  readonly selection?: { whole: Profile; time?: TimeRange };
}

export interface RecordingFacts extends Omit<RecordingInfo, "events" | "skippedRecords" | "processes"> {
  /** Records of types that the reader does not know. */
  skippedRecords: number;
  /** Samples that filters left out. */
  filteredOut: number;
  /** The filters that chose its threads. */
  threadFilters?: SampleFilter[];
  /** Its samples were chosen one by one, as for a range of time. */
  isExcerpt?: boolean;
}

/** Nanoseconds since the recording's first sample, whatever the filters. It holds `from`, and ends just before `to`. */
export interface TimeRange {
  from: number;
  to: number;
}

export interface ProfileEvent extends EventInfo {
  /** What it measures: `cycles` for `cycles:u` and for `cycles/period=1000/`. */
  quantity: string;
  omitsKernel: boolean;
  /** How many samples had a period that no CPU could count in the time. Each was given the period before it. */
  impossiblePeriods?: number;
  /** The period that all its samples have, if they have the same. */
  commonPeriod?: number;
  /** Where its chains are cut. `assumed` if the recording neither states nor shows it. */
  depthLimit?: { depth: number; assumed: boolean };
  /** For an event that samples threads as they leave the CPU. */
  switches?: SwitchCounts;
}

export interface SwitchCounts {
  /** The switches whose end was seen, and those whose end was not, or that had no sample. */
  timed: number;
  untimed: number;
  /** The waits that are told apart into sleep and queue. The others count as sleep until the thread has a CPU again. */
  wakeUps: number;
  /** The nanoseconds of all the timed waits. */
  blocked: number;
  runnable: number;
  /** Those of the waits whose end was not seen, up to the next sign of their threads. */
  unknown: number;
  /** `perf record -C` left out some CPUs. */
  onlySomeCpus: boolean;
  /** The waits that went on at the last record, if the recording may have gone on long after that. */
  cutShort: number;
  /** All in all, the lengths of the waits can be believed. Otherwise the profile has none. */
  isTimed: boolean;
}

/** A thread under one name and one program: an exec or a new name makes another. An id is -1 if it was not recorded. */
export interface Thread {
  pid: number;
  tid: number;
  comm: string;
  /** An index into `loadBiases`. */
  addressSpace: number;
  /** Where waits are timed: the part of the recording that it lived through, by the recording's clock. */
  life?: { start: number; end: number };
}

/**
 * - `file`: a mapped file; a frame's offset is a file offset.
 * - `vdso`: the same, with no file on disk.
 * - `jit`: executable memory with no ELF file behind it, one module for each process; offsets are addresses.
 * - `kernel`: the kernel, one of its modules, or code that it made; offsets are addresses.
 * - `special`: pages that the kernel maps into a process, such as `[vsyscall]` and `[uprobes]`.
 * - `unmapped`: stands for every address that lies in no executable mapping; offsets are addresses.
 */
export type ModuleKind = "file" | "vdso" | "jit" | "kernel" | "special" | "unmapped";

export interface ProfileModule {
  kind: ModuleKind;
  path: string;
  buildId?: string;
  /** The first mapping of it that was seen. Text may have none. */
  mapping?: Omit<MappingRecord, "inode"> & { inode?: { major: number; minor: number; number: string } };
  /** What was at hand when it was judged. Only with the evidence. */
  summary?: ModuleSummary;
}

/** What a stack's judgement concludes. */
export interface Outcome {
  verdict: Verdict;
  causes: Cause[];
  /** The cause that best says why the stack is incomplete, if it is. */
  mainCause?: Cause;
  /** By space: functions may be missing there, and those that repair added are guesses. */
  mayLack: { user: boolean; kernel: boolean };
}

export interface Blame {
  cause: Cause;
  /** The best verdict that a stack can have with this problem. */
  verdict: Verdict;
  kind: ProblemKind;
  /** A few words to put beside the frame. */
  mark: string;
}

/** In time order. */
export interface SampleTable {
  readonly length: number;
  readonly trace: Int32Array;
  /** Nanoseconds in halves, since they can exceed 2^53. */
  readonly timeLow: Uint32Array;
  readonly timeHigh: Uint32Array;
  /** -1 if it was not recorded. */
  readonly cpu: Int32Array;
  /** How many samples the row stands for: 1, except in text that merges them. */
  readonly count: Float64Array;
  readonly period: Float64Array;
  /** For a sample that a thread left the CPU with: the nanoseconds that it slept, and that it then waited for a CPU. */
  readonly blocked: Float64Array;
  readonly runnable: Float64Array;
  /** Where waits are timed: the nanoseconds on a CPU that it stands for. */
  readonly running: Float64Array;
  /** Where its data lies in `payloads`. */
  readonly payloadStart: Uint32Array;
  readonly payloadSize: Uint16Array;
}

export const WaitFlag = {
  /** The thread could have gone on running. */
  Preempted: 1,
  /** A new thread's wait for its first CPU. */
  First: 2,
  /** It outlasted the recording. */
  Unfinished: 4,
  /** Its end was not seen, so all its time is `unknown`. */
  Lost: 8,
  /** It had no sample, and has the trace of a like wait that had one. */
  Borrowed: 16,
  /** Its wake-up may have gone unsampled. */
  Unwatched: 32,
  /** The end of its sleep is known, from the wake-up or from `schedstat`. */
  Split: 64,
  /** It lasted until the timer that the thread had set for it. */
  TimedOut: 128,
} as const;

/** Every time that a thread was off the CPU: asleep from `start`, and then runnable. An event's are in order of `start`. */
export interface WaitTable {
  readonly length: number;
  readonly trace: Int32Array;
  /** Nanoseconds. `start` is by the recording's clock, and not exact beyond 2^53. */
  readonly start: Float64Array;
  readonly blocked: Float64Array;
  readonly runnable: Float64Array;
  readonly unknown: Float64Array;
  /** Bits of `WaitFlag`. */
  readonly flags: Uint8Array;
  /** `NONE` if no wake-up was seen. */
  readonly waker: Int32Array;
  /** A text, for a stack that was read while the thread slept, and so has no kernel frames. */
  readonly syscall: Int32Array;
}

/** What was running when waits were ended. No filter removes a row. */
export interface WakerTable {
  readonly length: number;
  readonly thread: Int32Array;
  /** As repaired. `NONE` if there is none. */
  readonly stack: Int32Array;
  readonly outcome: Int32Array;
}

/** The samples that share an event, a thread and a stack, with their sums. Most questions need no more than these. */
export interface TraceTable {
  readonly length: number;
  readonly event: Int32Array;
  readonly thread: Int32Array;
  /** `NONE` for a sample with no frame. */
  readonly recordedStack: Int32Array;
  readonly repairedStack: Int32Array;
  readonly recordedOutcome: Int32Array;
  readonly repairedOutcome: Int32Array;
  readonly count: Float64Array;
  readonly period: Float64Array;
  /** The sum of the squares of the periods, which is the variance that sampling gives `period`. */
  readonly periodVariance: Float64Array;
  readonly running: Float64Array;
  /** The sums of its waits. A thread's waits that have no stack have a trace with no samples. */
  readonly blocked: Float64Array;
  readonly runnable: Float64Array;
}

/**
 * A stack is its innermost frame and the stack of its callers. Kernel frames stand on the user's.
 *
 *     id   parent   frame
 *      0   NONE     main
 *      1   0        parse      main → parse
 *      2   0        print      main → print
 */
export interface StackTable {
  readonly length: number;
  /** Always below the row's own id. */
  readonly parent: Int32Array;
  readonly judgedFrame: Int32Array;
}

/** A frame's part in a stack. */
export const Position = {
  Kernel: 1,
  /** It lies beyond the point where the stack stops making sense. Repair cuts it. */
  Disbelieved: 2,
  /** It lies beyond the root, as the code that calls `main` does. */
  StartUp: 4,
} as const;

/** A frame with what was concluded about it. One address can be confirmed in one stack, and refuted in another. */
export interface JudgedFrameTable {
  readonly length: number;
  readonly frame: Int32Array;
  /** The `Origin`, the `Evidence`, and the `Link` to its caller. */
  readonly origin: Uint8Array;
  readonly evidence: Uint8Array;
  readonly link: Uint8Array;
  /** Bits of `Position`. */
  readonly position: Uint8Array;
  readonly blames: Int32Array;
  /** A text: why it is believed, or not. */
  readonly conclusion: Int32Array;
}

export const FrameFlag = {
  /** It is a return address, just past the call. Otherwise it is inside the instruction that ran. */
  Return: 1,
  /** Text gave only its name. */
  NoAddress: 2,
  /** Its offset is an address as text printed it, which could not be tied to a place in a binary. */
  Unplaced: 4,
  /** It is a language runtime's own, among the program's functions. */
  Runtime: 8,
  /** Its function calls nothing, so it cannot be a caller that some stack lacks. Set only if a stack may lack one. */
  CallsNothing: 16,
  /** No symbol covers it. */
  Unnamed: 32,
  /** It was read from a runtime's memory. What is inlined there changes as the program runs, so that is always shown. */
  Read: 64,
} as const;

/** A place in a module's code, the same in every run of a program. */
export interface FrameTable {
  readonly length: number;
  readonly module: Int32Array;
  /** The module as one program maps it, which `loadBiases` go by. */
  readonly image: Int32Array;
  /** In halves, so that junk is kept bit for bit. */
  readonly offsetLow: Int32Array;
  readonly offsetHigh: Int32Array;
  /** Bits of `FrameFlag`. */
  readonly flags: Uint8Array;
  /** The innermost. */
  readonly location: Int32Array;
  /** The location that stands for it when the runtime's frames are hidden, such as `(garbage collector)`, or 0. */
  readonly activity: Int32Array;
  /** Bytes from its function's start to the instruction: for a return address, to the call's last byte. */
  readonly distance: Float64Array;
  /** Texts: a JIT compiler's own name for the code, the unwind rule, what the frame pointer holds, and the call. */
  readonly jitSymbol: Int32Array;
  readonly rule: Int32Array;
  readonly framePointer: Int32Array;
  /** Empty in a stored profile, which holds no machine code. */
  readonly instruction: Int32Array;
}

/** A line of a function, which may have been inlined into another. The first is that of a sample with no frame. */
export interface LocationTable {
  readonly length: number;
  readonly function: Int32Array;
  /** A text: what the code is called here, such as `parse.cold`. 0 if it has no name of its own. */
  readonly name: Int32Array;
  /** A text, and 0 for a line that is not known. */
  readonly file: Int32Array;
  readonly line: Uint32Array;
  /** `NONE` for the function that the code belongs to. Otherwise below the row's own id. */
  readonly inlinedInto: Int32Array;
}

/** Every command takes two frames for the same function exactly if they have the same row here. */
export interface FunctionTable {
  readonly length: number;
  /** A text. Clones and cold parts are their function's, and code with no name is called after its module. */
  readonly name: Int32Array;
  readonly module: Int32Array;
  /** A text: the script that it is from, which is the same in every process and stands in for the module. */
  readonly script: Int32Array;
  /** A text: the npm, Python or Java package that the script is part of. */
  readonly package: Int32Array;
  /** Where it is defined, as far as that was looked into: always enough to tell it from another of its name. */
  readonly file: Int32Array;
  readonly line: Uint32Array;
  readonly column: Uint32Array;
  /** A text, with a line for each function whose code the linker folded into this one's. */
  readonly otherNames: Int32Array;
}

/** Functions that jumped on to another, and so were never on the stack. The rows for one pair come outermost first. */
export interface TailCallTable {
  readonly length: number;
  /** Frames. */
  readonly caller: Int32Array;
  readonly callee: Int32Array;
  /** What to put between the two. */
  readonly judgedFrame: Int32Array;
}
