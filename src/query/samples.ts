/** Stacks as plain data: the form that the library returns and that `stacks --format jsonl` prints. */

import type { Cause } from "../profile/causes.ts";
import { hasFlag, judgedFramesOf, loadBiasOf } from "../profile/frames.ts";
import { Position, type Profile, type Thread, type View } from "../profile/profile.ts";
import { decodeFields, type FieldValue } from "../profile/tracepoint-fields.ts";
import { EVIDENCE, ORIGINS, type Verdict } from "../profile/verdicts.ts";
import { functionsAt, hexDigitsOf, type Showing } from "./shown-frames.ts";
import { timesWaits } from "./weights.ts";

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

export function addressOf(profile: Profile, frame: number, thread: Thread): string | null {
  return hasFlag(profile, frame, "NoAddress")
    ? null
    : `0x${hexDigitsOf(profile, frame, loadBiasOf(profile, frame, thread))}`;
}

export function timeOf({ samples }: Profile, sample: number): string {
  const [low, high] = [samples.timeLow[sample], samples.timeHigh[sample]];
  return high < 2 ** 21 ? String(high * 2 ** 32 + low) : String((BigInt(high) << 32n) + BigInt(low));
}

export function describeFrame(profile: Profile, judged: number, thread: Thread, showing: Showing): Frame[] {
  const { frame, position, origin, evidence } = profile.judgedFrames;
  const module = profile.modules[profile.frames.module[frame[judged]]];
  return functionsAt(profile, judged, showing).map(({ symbol, file, line, inlined }) => ({
    address: addressOf(profile, frame[judged], thread),
    space: position[judged] & Position.Kernel ? "kernel" : "user",
    module: module.kind === "unmapped" ? null : module.path,
    symbol: symbol ?? null,
    ...(file !== undefined && { file }),
    ...(line !== undefined && { line }),
    ...(inlined && { inlined }),
    origin: ORIGINS[origin[judged]],
    evidence: EVIDENCE[evidence[judged]],
  }));
}

/** Everything about a sample but its frames. */
export function describeHead(profile: Profile, sample: number, view: View): Omit<Sample, "frames"> {
  const { samples, traces } = profile;
  const trace = samples.trace[sample];
  const { pid, tid, comm } = profile.threads[traces.thread[trace]];
  const event = profile.events[traces.event[trace]];
  const { verdict, causes } =
    profile.outcomes[(view === "repaired" ? traces.repairedOutcome : traces.recordedOutcome)[trace]];
  const data = event.fields && payloadOf(profile, sample);
  return {
    pid,
    tid,
    comm,
    ...(samples.cpu[sample] >= 0 && { cpu: samples.cpu[sample] }),
    timeNs: timeOf(profile, sample),
    event: event.name,
    period: samples.period[sample],
    ...(samples.count[sample] !== 1 && { samples: samples.count[sample] }),
    ...(timesWaits(event, "blocked") && { blockedNs: samples.blocked[sample] }),
    ...(timesWaits(event, "runnable") && { runnableNs: samples.runnable[sample] }),
    ...(event.fields && data?.length && { fields: decodeFields(event.fields, data) }),
    verdict,
    causes: [...causes],
  };
}

function payloadOf({ samples, payloads }: Profile, sample: number): Uint8Array {
  return payloads.bytes.subarray(
    samples.payloadStart[sample],
    samples.payloadStart[sample] + samples.payloadSize[sample],
  );
}

export function describeSample(profile: Profile, sample: number, view: View, showing: Showing): Sample {
  const trace = profile.samples.trace[sample];
  const thread = profile.threads[profile.traces.thread[trace]];
  const path = judgedFramesOf(profile, profile.traces[`${view}Stack`][trace]);
  return {
    ...describeHead(profile, sample, view),
    frames: path.flatMap((judged) => describeFrame(profile, judged, thread, showing)),
  };
}
