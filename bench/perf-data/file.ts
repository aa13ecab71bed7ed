// Just enough of perf.data to rewrite a recording of one event. It shares nothing with the reader under test.
import { closeSync, openSync, readSync, renameSync, writeFileSync, writeSync } from "node:fs";

export const RECORD = { mmap: 1, comm: 3, exit: 4, fork: 7, sample: 9, mmap2: 10, firstOfPerf: 64, round: 68 };
export const SAMPLE = {
  ip: 1 << 0,
  tid: 1 << 1,
  time: 1 << 2,
  addr: 1 << 3,
  callchain: 1 << 5,
  period: 1 << 8,
  regs: 1 << 12,
  stack: 1 << 13,
  dataSource: 1 << 15,
};
/** Offsets in `perf_event_attr`. */
export const ATTR = { size: 4, sampleType: 24, flags: 40, regsMask: 80, stackSize: 88 };
const HEADER = { size: 104, attrEntry: 16, attrs: 24, data: 40, featureBits: 72 };
const SECTION_SIZE = 16;
const BLOCK_SIZE = 1 << 22;

export interface PerfFile {
  path: string;
  /** Everything before the records. */
  head: Buffer;
  dataSize: number;
  features: Map<number, Buffer>;
}

export interface RawRecord {
  type: number;
  /** Where it lies in the file. */
  position: number;
  bytes: Buffer;
}

export const readU64 = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64LE(at));

export function u64s(...values: number[]): Buffer {
  return Buffer.from(BigUint64Array.from(values, BigInt).buffer);
}

function readAt(path: string, position: number, size: number): Buffer {
  const bytes = Buffer.allocUnsafe(size);
  const fd = openSync(path, "r");
  const count = readSync(fd, bytes, 0, size, position);
  closeSync(fd);
  if (count < size) throw new Error(`${path} is cut short`);
  return bytes;
}

export function openPerfFile(path: string): PerfFile {
  const header = readAt(path, 0, HEADER.size);
  if (readU64(header, HEADER.attrEntry) !== readU64(header, HEADER.attrs + 8)) {
    throw new Error(`${path} must hold exactly one event`);
  }
  const dataStart = readU64(header, HEADER.data);
  const dataSize = readU64(header, HEADER.data + 8);
  const features = new Map<number, Buffer>();
  for (let bit = 0; bit < 256; bit++) {
    if (!(header[HEADER.featureBits + (bit >> 3)] & (1 << (bit & 7)))) continue;
    const section = readAt(path, dataStart + dataSize + SECTION_SIZE * features.size, SECTION_SIZE);
    features.set(bit, readAt(path, readU64(section, 0), readU64(section, 8)));
  }
  return { path, head: readAt(path, 0, dataStart), dataSize, features };
}

/** A view of the event's `perf_event_attr` inside a file's head. */
export function attrOf(head: Buffer): Buffer {
  const start = readU64(head, HEADER.attrs);
  return head.subarray(start, start + head.readUInt32LE(start + ATTR.size));
}

/** The records in file order. Each one's bytes are the caller's to keep or change. */
export function* recordsOf({ path, head, dataSize }: PerfFile): Generator<RawRecord> {
  const end = head.length + dataSize;
  for (let start = head.length; start < end; ) {
    const block = readAt(path, start, Math.min(BLOCK_SIZE, end - start));
    let at = 0;
    while (at + 8 <= block.length) {
      const size = block.readUInt16LE(at + 6);
      if (size < 8 || at + size > block.length) break;
      yield { type: block.readUInt32LE(at), position: start + at, bytes: block.subarray(at, at + size) };
      at += size;
    }
    if (at === 0) throw new Error(`${path} has a damaged record at byte ${start}`);
    start += at;
  }
}

/** Samples start with ip, pid, tid and time. The kernel's other records end with pid, tid and time. */
export function identityOffset({ type, bytes }: RawRecord): number {
  return type === RECORD.sample ? 16 : bytes.length - 16;
}

export const timeOf = (record: RawRecord): bigint => record.bytes.readBigUInt64LE(identityOffset(record) + 8);

export function writePerfFile({ path, head, features }: Omit<PerfFile, "dataSize">, records: Iterable<Buffer>): void {
  const partial = `${path}.partial`;
  const fd = openSync(partial, "w");
  writeFileSync(fd, head);
  const dataSize = writeInBlocks(fd, records);
  let next = head.length + dataSize + SECTION_SIZE * features.size;
  for (const body of features.values()) {
    writeFileSync(fd, u64s(next, body.length));
    next += body.length;
  }
  writeInBlocks(fd, features.values());
  writeSync(fd, u64s(dataSize), 0, 8, HEADER.data + 8);
  closeSync(fd);
  renameSync(partial, path);
}

function writeInBlocks(fd: number, pieces: Iterable<Buffer>): number {
  const pending: Buffer[] = [];
  let [total, written] = [0, 0];
  for (const piece of pieces) {
    pending.push(piece);
    total += piece.length;
    if (total - written < BLOCK_SIZE) continue;
    writeFileSync(fd, Buffer.concat(pending.splice(0)));
    written = total;
  }
  writeFileSync(fd, Buffer.concat(pending));
  return total;
}
