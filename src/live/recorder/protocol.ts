/** What the draining thread is asked to do, and what it says. */
import type { MessagePort } from "node:worker_threads";
import type { ReadingNews } from "../../import/unwind/readings.ts";

/** One event, which is opened on every CPU. */
export interface EventRequest {
  name: string;
  /** A `perf_event_attr`. */
  attribute: Uint8Array;
  /** It samples every switch or wake-up, so it has rings of its own, and is turned off for a while in a flood. */
  isForWaits?: boolean;
}

export interface Command {
  /** The file to run, already found on the PATH. */
  path: string;
  words: readonly string[];
  /** For each of its descriptors, which of ours it is a copy of. Any other is closed. */
  descriptors: readonly (number | "ignore")[];
}

/** `timer:hrtimer_start`, and where its data has the earliest time at which the timer goes off. */
export interface TimerTracepoint {
  id: number;
  expiresAt: number;
}

export interface OwnJob {
  kind: "own";
  events: EventRequest[];
  /** The record that describes the tracepoints among them. */
  tracingData?: Uint8Array;
  timer?: TimerTracepoint;
  /** For each CPU. */
  ringBytes: number;
  pageSize: number;
  /** How many samples a second a clock may take of short-lived tasks. Without it the rate stands. */
  fastestHertz?: number;
  /** Drain each record as soon as it is written. */
  isUrgent?: boolean;
  /** See `SpeedGauge`. */
  gaugesSpeed?: boolean;
  /** With tasks to attach to, it only says for how long. */
  command?: Command;
  attach?: { ids: readonly number[]; withThreads: boolean };
}

/** A `perf record -o -`. */
export interface PerfJob {
  kind: "perf";
  words: readonly string[];
  /** perf's, of which standard output is replaced by the pipe. */
  descriptors: Command["descriptors"];
}

export type Job = OwnJob | PerfJob;

export interface ThreadData {
  /** Takes the job, so that the thread can start while that is being planned, and then gives the messages. */
  port: MessagePort;
  queue: SharedArrayBuffer;
}

/** From `getrusage`: the command and all the descendants that were waited for. */
export interface Usage {
  userNs: number;
  systemNs: number;
  maxResidentBytes: number;
  voluntarySwitches: number;
  involuntarySwitches: number;
}

/** What the kernel counted for an event, over all its tasks and CPUs. For a clock, the value is CPU time. */
export interface EventCount {
  name: string;
  value: number;
  runningNs: number;
}

export interface CommandLine {
  pid: number;
  /** Of the exec or the sample that led to its being read, by the recording's clock. */
  time: number;
  words: string[];
}

export interface RunEnd {
  /** The command's. Both are null if there was none, or if it has not ended. */
  status: number | null;
  signal: NodeJS.Signals | null;
  wallNs: number;
  /** Only our own recorder knows these. */
  usage?: Usage;
  counts?: EventCount[];
  /** How long all tasks ran while they could be sampled. */
  observedNs?: number;
  isPaced?: boolean;
  /** The rate was lowered for a while. The next two are reasons that the user is told: a `Crowd`, and a `Flood`. */
  wasSlowed?: boolean;
  wasCrowded?: boolean;
  wasFlooded?: boolean;
  /** What the `SpeedGauge` read. */
  gaugeNs?: number;
  /** Samples that were left out because they could not be unwound in time. Those kept stand for them. */
  thinnedSamples: number;
  commands?: CommandLine[];
}

/** Together, `records` and `header` are a recording in perf's pipe format. */
export type Message =
  /** `pid` is the command's, or perf's. */
  | { kind: "started"; pid?: number }
  /** One of perf's own records, with any data that follows it. */
  | { kind: "header"; record: Uint8Array }
  /** The kernel's records and the ends of rounds, in a block of the queue. */
  | { kind: "records"; block: number; start: number; end: number; isBlockDone: boolean }
  /** What was read from runtimes' memory, for samples that are yet to be sent. */
  | { kind: "readings"; news: ReadingNews[] }
  | { kind: "ended"; end: RunEnd }
  /** `errno` is set if the kernel refused an event. */
  | { kind: "failed"; message: string; errno?: string };
