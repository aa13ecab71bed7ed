/** Records through the draining thread, reads the records as they come, and then writes the finished file. */
import { dirname } from "node:path";
import { Feature, RECORD_HEADER_BYTES, RecordType } from "../../import/perf-data/format.ts";
import { loadPacker } from "../../import/perf-data/packing.ts";
import { fastestHertz, usualRing } from "../../judge/plan/throughput.ts";
import { isWakeUpEvent } from "../../profile/recording-info.ts";
import { viewOf } from "../../util/cursor.ts";
import { keepTemporaryFilesIn } from "../../util/data-file.ts";
import { InputError, systemReason } from "../../util/errors.ts";
import { printable } from "../../util/text.ts";
import { holdStopSignals } from "../process.ts";
import { requireExecutable } from "../program/executable.ts";
import { Attribute } from "../recorder/attribute.ts";
import type { Job, Message, RunEnd } from "../recorder/protocol.ts";
import { DrainingThread } from "./draining.ts";
import { commandFeature, machineFeatures } from "./features.ts";
import { finishRecording } from "./finish.ts";
import { Output } from "./output.ts";
import { perfJob } from "./perf-job.ts";
import { LiveReading } from "./reading.ts";
import { type Moments, NothingRecorded, type ReadingOptions, type Recorded, type Recording } from "./recording.ts";
import { explainRefusal } from "./refusal.ts";
import { Rounds } from "./rounds.ts";
import { Spool } from "./spool.ts";
import { tasksOf } from "./target.ts";
import { timerTracepoint, tracingDataRecord } from "./tracepoints.ts";

const [TICK_MS, LOOK_AHEAD_MS] = [125, 20];

export async function recordStream(recording: Recording, options: ReadingOptions, moments: Moments): Promise<Recorded> {
  const { plan, thread = new DrainingThread(), keepsStackCopies = false } = recording;
  const packer = await loadPacker();
  const release = holdStopSignals(() => thread.queue.requestStop());
  let output: Output | undefined;
  let reading: LiveReading | undefined;
  const restoreFolder = keepTemporaryFilesIn(dirname(recording.file));
  const close = (): void => {
    restoreFolder();
    reading?.close();
    output?.spool.close();
  };
  try {
    output = new Output(plan.has("timestamp-filename") ? `${recording.file}.${timestamp()}` : recording.file);
    const spool = new Spool(output.spool, packer);
    reading = new LiveReading(spool, packer, keepsStackCopies, options, options.onWarning);
    for (const feature of [...(recording.events ? machineFeatures() : []), commandFeature(plan)])
      reading.takeHeader(feature);
    const end = await follow(recording, thread, reading, spool, moments);
    if (reading.header.events.all.length === 0) throw new NothingRecorded(`perf wrote no recording to ${output.path}`);
    await moments.stopped();
    const ending = { ...end, interrupted: thread.queue.stopRequests > 0 };
    return { ...(await finishRecording(recording, reading, output, ending, { ...options, packer })), close };
  } catch (error) {
    const isWorthKeeping = Boolean(reading?.samples);
    if (!isWorthKeeping) output?.removeSpool();
    close();
    const reason = (error as NodeJS.ErrnoException).code === "ENOSPC" ? "the disk is full" : systemReason(error);
    if (!reason || !output) throw error;
    const rest = isWorthKeeping ? `. \`stackproof check\` reads what was written to ${output.spoolPath}` : "";
    throw new InputError(printable(`cannot finish ${output.path}: ${reason}${rest}`));
  } finally {
    release();
  }
}

/** If reading fails, as on a full disk, the command still runs to its end. */
async function follow(
  recording: Recording,
  thread: DrainingThread,
  reading: LiveReading,
  spool: Spool,
  moments: Moments,
): Promise<RunEnd> {
  const { queue } = thread;
  const rounds = new Rounds(queue, reading.header.events, reading.dispatcher);
  let failure: unknown;
  const guarded = (work: () => void): void => {
    try {
      if (!failure) work();
    } catch (error) {
      failure = error;
      rounds.abandon();
      if (recording.plan.attaches || recording.plan.fields.workload.length === 0) queue.requestStop();
    }
  };
  const take = (message: Message): void => {
    if (message.kind === "failed") throw explainRefusal(message, recording);
    if (message.kind === "started") moments.started(message.pid);
    if (message.kind === "header" && !isCommandLine(message.record)) guarded(() => reading.takeHeader(message.record));
    if (message.kind === "readings" && !failure) for (const news of message.news) reading.readings.add(news);
    if (message.kind !== "records") return;
    rounds.lagNs = 1e6 * reading.readings.hindsightMs;
    guarded(() => rounds.add(message.block, message.start, message.end, message.isBlockDone));
    if (failure && message.isBlockDone) queue.release(message.block);
  };
  const ticker = setInterval(() => {
    guarded(() => spool.flushIfDue());
    recording.onSamples?.(reading.samples);
  }, TICK_MS);
  // In short turns, since the command may end at any moment.
  const worker = setInterval(() => guarded(() => reading.lookAhead?.work(LOOK_AHEAD_MS)), 1.5 * LOOK_AHEAD_MS);
  const end = await thread.run(jobOf(recording), take).finally(() => [ticker, worker].forEach(clearInterval));
  if (failure) throw failure;
  rounds.finish();
  return end;
}

function jobOf(recording: Recording): Job {
  const { plan, host, events, descriptors, keepsStackCopies, readRuntime, isRateOpen, gaugesSpeed } = recording;
  if (!events) return perfJob(plan, descriptors);
  // To unwind a copy, perf must know where the tables are mapped, and those are not code.
  new Attribute(events[0].attribute).set({
    mmapData: Boolean(keepsStackCopies) && plan.fields.stacks?.mode === "dwarf",
  });
  const { workload: words, ringBytes = usualRing(plan, host), pids } = plan.fields;
  return {
    ...{ kind: "own", events, pageSize: host.pageSize, gaugesSpeed },
    fastestHertz: isRateOpen ? fastestHertz(plan, host) : undefined,
    isUrgent: readRuntime?.reading?.isUrgent,
    tracingData: tracingDataRecord(
      events.map(({ name }) => name),
      host.pageSize,
    ),
    timer: events.some(isWakeUpEvent) ? timerTracepoint() : undefined,
    ringBytes: 2 ** Math.ceil(Math.log2(Math.max(ringBytes, host.pageSize))),
    command: words.length > 0 ? { path: requireExecutable(words[0]), words, descriptors } : undefined,
    attach: plan.attaches ? { ids: tasksOf(plan), withThreads: pids.length > 0 } : undefined,
  };
}

/** perf's own would show the pipe, where cures need the user's options. */
function isCommandLine(record: Uint8Array): boolean {
  return (
    record[0] === RecordType.Feature && viewOf(record).getUint32(RECORD_HEADER_BYTES, true) === Feature.CommandLine
  );
}

/** As perf writes it: the local time, down to hundredths of a second. */
function timestamp(now = new Date()): string {
  const local = new Date(now.getTime() - 60_000 * now.getTimezoneOffset());
  return local.toISOString().replace(/\D/g, "").slice(0, 16);
}
