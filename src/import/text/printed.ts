/** What the text parsers hand on: samples and frames as they were printed, with nothing yet made of them. */

import { InputError } from "../../util/errors.ts";
import type { RecordSink } from "../records.ts";

export interface PrintedFrame {
  /** Whether the line had an address. It may be a run-time address or a file offset, and may be one too low. */
  hasAddress: boolean;
  low: number;
  high: number;
  /** The address is straight from the kernel's chain, as `-D` lists it. */
  raw: boolean;
  /** Absent for `[unknown]`. */
  symbol: string | undefined;
  /** The `+0x..` after the symbol, as a signed number. */
  symbolOffset: number | undefined;
  /** A path or a bracketed name, `UNKNOWN` included. `perf report` gives base names. Absent when not printed. */
  module: string | undefined;
  /** The file offset that `-F +dsoff` adds. */
  moduleOffset: number | undefined;
  /** Known from the text around the frame. */
  kernel: boolean;
  user: boolean;
  /** The text gave no address. This one is the symbol's plus the printed offset, or stands for a name that had none. */
  derived: "offset" | "name" | undefined;
  /** perf marked it `(inlined)`. */
  inlined: boolean;
  /** `file:line`, from `-F +srcline`. */
  source: string | undefined;
  /** For the sink's own use, -1 at first, and 0 in `ELIDED`. Equal lines nearly always give the same object. */
  slot: number;
}

/** perf's word for a symbol or a mapping that it did not find. */
export const UNKNOWN = "[unknown]";

/** The name and the module of the frame that stands for lines left out. */
export const GAP = "[...]";

export function printedFrame(fields: Partial<PrintedFrame>): PrintedFrame {
  // Every field is set, in one order, so that all frames have the same shape in V8.
  return {
    hasAddress: fields.hasAddress ?? false,
    low: fields.low ?? 0,
    high: fields.high ?? 0,
    raw: fields.raw ?? false,
    symbol: fields.symbol,
    symbolOffset: fields.symbolOffset,
    module: fields.module,
    moduleOffset: fields.moduleOffset,
    kernel: fields.kernel ?? false,
    user: fields.user ?? false,
    derived: fields.derived,
    inlined: fields.inlined ?? false,
    source: fields.source,
    slot: -1,
  };
}

/** Stands for frames that the text leaves out: `[...]`, a line not understood, or a branch that `perf report` hid. */
export const ELIDED: Readonly<PrintedFrame> = Object.assign(printedFrame({}), { slot: 0 });

export const MAX_DEPTH = 1 << 17;

export function pushFrame(frames: PrintedFrame[], frame: PrintedFrame): void {
  if (frames.push(frame) > MAX_DEPTH) throw new InputError(`a stack has more than ${MAX_DEPTH} frames`);
}

export type FormName = `perf ${"script" | "script -D" | "trace" | "report"}` | "bpftrace" | "bcc" | "folded";

export interface Task {
  comm: string | undefined;
  /** -1 when not printed, as are `tid` and `cpu`. A number that stands alone is taken as the tid. */
  pid: number;
  tid: number;
  cpu: number;
}

export const LONGEST_COMM = 16;
export const NO_TASK: Task = { comm: undefined, pid: -1, tid: -1, cpu: -1 };

export interface TextSample {
  form: FormName;
  /** The number of its first line. */
  line: number;
  task: Task;
  /** An index into `RecordingInfo.events`. */
  event: number;
  /** Nanoseconds in unsigned halves. Both 0 when not printed. */
  timeLow: number;
  timeHigh: number;
  /** Of one sample; 1 when not printed. */
  period: number;
  /** How many samples this stands for: more than one where the tool added them up. */
  count: number;
  /** Leaf first. */
  frames: PrintedFrame[];
  /** False for a one-line sample, whose only frame is the sampled address. */
  hasChain: boolean;
  /** What prose could look like too, and so is believed only in a text that has none. */
  doubtful?: "stack" | "first line";
}

export const UNTIMED = { timeLow: 0, timeHigh: 0, period: 1 } as const;

export interface TextSink extends Pick<RecordSink, "mapping" | "comm" | "fork"> {
  sample(sample: TextSample): void;
}

export interface TextSummary {
  /** Lines that are neither blank nor part of any form. */
  unreadLines: number;
  firstUnread?: { number: number; text: string };
  /** Where the counts of `perf report` stacks came from, unless they were printed. */
  estimatedFrom?: "total" | "percentages";
  /** A `perf report` with no call graphs. */
  hasBareReport?: boolean;
  /** Samples that were left out because they quote others. */
  repeats?: number;
  /** Each of these samples stands for a microsecond. */
  countsMicroseconds?: boolean;
}

export function hexHalves(digits: string): { hasAddress: true; low: number; high: number } {
  const high = digits.length > 8 ? Number.parseInt(digits.slice(-16, -8), 16) | 0 : 0;
  return { hasAddress: true, low: Number.parseInt(digits.slice(-8), 16) | 0, high };
}
