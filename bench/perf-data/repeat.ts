import { identityOffset, type PerfFile, type RawRecord, RECORD, recordsOf, timeOf, writePerfFile } from "./file.ts";

/** Above the kernel's largest pid, so that no two copies share one. */
const PID_STRIDE = 1 << 22;
const KERNEL_PID = 0xffffffff;

/** Where a record's body holds process and thread ids. */
const ID_OFFSETS: Record<number, number[]> = {
  [RECORD.mmap]: [8, 12],
  [RECORD.mmap2]: [8, 12],
  [RECORD.comm]: [8, 12],
  [RECORD.fork]: [8, 12, 16, 20],
  [RECORD.exit]: [8, 12, 16, 20],
};
const FORK_TIME = 24;

/** Writes the recording as if its command had run `copies` times in a row, with new pids each time. */
export function writeRepeated(source: PerfFile, copies: number, path: string): void {
  writePerfFile({ ...source, path }, repeated(source, copies));
}

function* repeated(source: PerfFile, copies: number): Generator<Buffer> {
  let [first, last] = [2n ** 64n, 0n];
  for (const record of recordsOf(source)) {
    yield record.bytes;
    if (!isTimed(record)) continue;
    const time = timeOf(record);
    if (time < first) first = time;
    if (time > last) last = time;
  }
  for (let copy = 1; copy < copies; copy++) {
    const delay = BigInt(copy) * (last - first + 1n);
    for (const record of recordsOf(source)) {
      if (isTimed(record)) yield shifted(record, delay, copy * PID_STRIDE);
      else if (record.type === RECORD.round) yield record.bytes;
    }
  }
}

/** What perf writes to describe the start, such as the kernel's mapping, has no time and is needed once. */
const isTimed = (record: RawRecord): boolean => record.type < RECORD.firstOfPerf && timeOf(record) > 0n;

function shifted(record: RawRecord, delay: bigint, pidShift: number): Buffer {
  const { type, bytes } = record;
  const identity = identityOffset(record);
  for (const at of [identity, identity + 4, ...(ID_OFFSETS[type] ?? [])]) {
    const id = bytes.readUInt32LE(at);
    if (id !== 0 && id !== KERNEL_PID) bytes.writeUInt32LE(id + pidShift, at);
  }
  const times = type === RECORD.fork || type === RECORD.exit ? [identity + 8, FORK_TIME] : [identity + 8];
  for (const at of times) bytes.writeBigUInt64LE(bytes.readBigUInt64LE(at) + delay, at);
  return bytes;
}
