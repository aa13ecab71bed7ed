/** Stacks as plain data: the form that the library returns and that `stacks --format jsonl` prints. */

import type { FrameId } from "../binary/frames.ts";
import type { SourceFrame } from "../binary/symbolize/symbolizer.ts";
import type { Task } from "../import/capture/capture.ts";
import { NO_PAYLOAD } from "../import/capture/payloads.ts";
import type { SampleRow } from "../import/capture/sample-log.ts";
import { SPACES } from "../import/capture/segments.ts";
import { decodeFields, type FieldValue } from "../profile/tracepoint-fields.ts";
import type { Cause } from "./causes/index.ts";
import type { Results } from "./results.ts";
import { EVIDENCE, isVague, type Judgement, ORIGINS, spaceAt, type Verdict } from "./verify/judgement.ts";
import { timesWaits, weigher } from "./weights.ts";

export interface Frame {
  /** At run time, in hex. For a caller, the return address. Null when text gave none. */
  address: string | null;
  space: "user" | "kernel";
  module: string | null;
  symbol: string | null;
  file?: string;
  line?: number;
  /** It shares the address of the physical frame that follows it. */
  inlined?: true;
  origin: (typeof ORIGINS)[number];
  evidence: (typeof EVIDENCE)[number];
}

export interface Sample {
  pid: number;
  tid: number;
  comm: string;
  cpu?: number;
  /** In decimal, since it can exceed 2^53. */
  timeNs: string;
  event: string;
  period: number;
  /** How many samples this stands for, when it is not one. Only `perf report` text merges samples. */
  samples?: number;
  /** For a sample that a thread left the CPU with: how long it slept, and how long it then waited for a CPU. */
  blockedNs?: number;
  runnableNs?: number;
  /** A tracepoint's own. */
  fields?: Record<string, FieldValue>;
  verdict: Verdict;
  causes: Cause[];
  /** Leaf first. */
  frames: Frame[];
}

export function judgementOfSample(results: Results, row: SampleRow, repair: boolean): Judgement {
  const view = results.view(repair);
  return view.judgementOf(view.traceOf(row));
}

/** The functions to show for one frame, innermost first. A hidden frame has none. */
export function sourceFramesAt({ names }: Results, stack: Judgement, at: number, inline: boolean): SourceFrame[] {
  const frame = stack.frames[at];
  if (names.isHidden(frame)) return [];
  return inline && !isVague(stack, at)
    ? names.sourceFrames(frame)
    : [{ name: names.symbol(frame)?.name, inlined: false }];
}

export function addressOf({ capture }: Results, frame: FrameId, task: Task | undefined): string | null {
  if (!capture.frames.hasAddress(frame)) return null;
  return `0x${capture.frames.hexDigits(frame, task ? capture.bias(frame, task) : 0)}`;
}

export function timeOf({ timeLow, timeHigh }: SampleRow): string {
  return timeHigh < 2 ** 21
    ? String(timeHigh * 2 ** 32 + timeLow)
    : String((BigInt(timeHigh) << 32n) + BigInt(timeLow));
}

export function describeFrame(results: Results, stack: Judgement, at: number, task: Task, inline: boolean): Frame[] {
  const frame = stack.frames[at];
  const module = results.capture.frames.module(frame);
  return sourceFramesAt(results, stack, at, inline).map(({ name, file, line, inlined }) => ({
    address: addressOf(results, frame, task),
    space: SPACES[spaceAt(stack, at)],
    module: module.kind === "unmapped" ? null : module.path,
    symbol: name ?? null,
    ...(file !== undefined && { file }),
    ...(line !== undefined && { line }),
    ...(inlined && { inlined }),
    origin: ORIGINS[stack.origins[at]],
    evidence: EVIDENCE[stack.evidence[at]],
  }));
}

/** Everything about a sample but its frames. */
export function describeHead({ capture }: Results, row: SampleRow, stack: Judgement): Omit<Sample, "frames"> {
  const { pid, tid, comm } = capture.tasks[row.task];
  const event = capture.traces.event(row.trace);
  const { name, fields } = capture.info.events[event];
  return {
    pid,
    tid,
    comm,
    ...(row.cpu >= 0 && { cpu: row.cpu }),
    timeNs: timeOf(row),
    event: name,
    period: row.period,
    ...(row.weight !== 1 && { samples: row.weight }),
    ...(timesWaits(capture, event, "blocked") && { blockedNs: weigher(capture, "blocked")(row) }),
    ...(timesWaits(capture, event, "runnable") && { runnableNs: weigher(capture, "runnable")(row) }),
    ...(fields && row.payload !== NO_PAYLOAD && { fields: decodeFields(fields, capture.payloads.get(row.payload)) }),
    verdict: stack.verdict,
    causes: stack.causes,
  };
}

export function describeSample(results: Results, row: SampleRow, repair: boolean, inline: boolean): Sample {
  const stack = judgementOfSample(results, row, repair);
  const task = results.capture.tasks[row.task];
  const frames: Frame[] = [];
  for (let at = 0; at < stack.length; at++) frames.push(...describeFrame(results, stack, at, task, inline));
  return { ...describeHead(results, row, stack), frames };
}
