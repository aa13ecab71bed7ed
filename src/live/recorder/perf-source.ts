/** Records through `perf record -o -`. */
import { once } from "node:events";
import type { Readable } from "node:stream";
import { PIPE_HEADER_BYTES, RECORD_HEADER_BYTES, RecordType, readUnsigned } from "../../import/perf-data/format.ts";
import { viewOf } from "../../util/cursor.ts";
import { InputError } from "../../util/errors.ts";
import { spawnStoppingWithUs } from "../process.ts";
import type { Outlet } from "./outlet.ts";
import type { PerfJob, RunEnd } from "./protocol.ts";

const STOP_CHECK_MS = 20;

export async function recordWithPerf({ words, descriptors }: PerfJob, outlet: Outlet): Promise<RunEnd> {
  const startedAt = process.hrtime.bigint();
  const stdio = descriptors.map((descriptor, index) => (index === 1 ? "pipe" : descriptor));
  const perf = spawnStoppingWithUs(words, stdio);
  await once(perf, "spawn").catch((error) => {
    throw new InputError(`cannot run ${words[0]}: ${error.message}`);
  });
  outlet.send({ kind: "started", pid: perf.pid });
  let stopRequests = 0;
  const timer = setInterval(() => {
    // On SIGINT perf ends the command, and writes out what it has.
    if (outlet.queue.stopRequests > stopRequests) perf.kill("SIGINT");
    stopRequests = outlet.queue.stopRequests;
  }, STOP_CHECK_MS);
  try {
    const [[status, signal]] = await Promise.all([once(perf, "exit"), forward(perf.stdout as Readable, outlet)]);
    const wallNs = Number(process.hrtime.bigint() - startedAt);
    return { status, signal, wallNs, thinnedSamples: outlet.thinnedSamples };
  } finally {
    clearInterval(timer);
    perf.kill("SIGINT");
  }
}

async function forward(pipe: Readable, outlet: Outlet): Promise<void> {
  let rest: Uint8Array = new Uint8Array(0);
  let at = PIPE_HEADER_BYTES;
  for await (const chunk of pipe) {
    const bytes: Uint8Array = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    const view = viewOf(bytes);
    for (let size = wholeSize(view, at); size > 0; at += size, size = wholeSize(view, at)) {
      const type = view.getUint32(at, true);
      if (type === RecordType.FinishedRound) outlet.endRound();
      else if (type >= RecordType.Attr) outlet.header(bytes.subarray(at, at + size));
      else outlet.record(bytes, view, at, size);
    }
    rest = bytes.subarray(at);
    at = Math.max(0, at - bytes.length);
  }
}

/** With any data that follows the record. 0 if not all of it has come. */
function wholeSize(view: DataView, at: number): number {
  if (at + RECORD_HEADER_BYTES > view.byteLength) return 0;
  let size = view.getUint16(at + 6, true);
  if (size < RECORD_HEADER_BYTES) throw new InputError("perf wrote something that is no recording");
  if (at + size > view.byteLength) return 0;
  const type = view.getUint32(at, true);
  if (type === RecordType.TracingData) size += view.getUint32(at + RECORD_HEADER_BYTES, true);
  if (type === RecordType.AuxTrace) size += readUnsigned(view, at + RECORD_HEADER_BYTES);
  return at + size > view.byteLength ? 0 : size;
}
