/** Writes perf.data by hand, for what the installed perf and kernel cannot make. It shares no code with the reader. */
import { execFileSync } from "node:child_process";

export const Field = {
  ip: 1 << 0,
  tid: 1 << 1,
  time: 1 << 2,
  address: 1 << 3,
  read: 1 << 4,
  chain: 1 << 5,
  id: 1 << 6,
  cpu: 1 << 7,
  period: 1 << 8,
  streamId: 1 << 9,
  raw: 1 << 10,
  branches: 1 << 11,
  registers: 1 << 12,
  stack: 1 << 13,
  weight: 1 << 14,
  dataSource: 1 << 15,
  identifier: 1 << 16,
};
export const USUAL_FIELDS = Field.ip | Field.tid | Field.time | Field.period | Field.chain;
export const Marker = { kernel: -128n, user: -512n, deferred: -640n };

const join = (...parts) => Buffer.concat(parts.flat(Infinity).filter(Boolean));
export const u64 = (...values) => Buffer.from(BigUint64Array.from(values, BigInt).buffer);
export const u32 = (...values) => Buffer.from(Uint32Array.from(values).buffer);
const padded = (text) => Buffer.concat([Buffer.from(text)], (Buffer.byteLength(text) + 8) & ~7);
export const featureString = (text) => join(u32(padded(text).length), padded(text));

export function rawRecord(type, misc, ...body) {
  const record = join(u32(type, misc), body);
  record.writeUInt16LE(record.length, 6);
  return record;
}

export const finishedRound = () => rawRecord(68, 0);

/** One event, which makes its own records. */
export class TestEvent {
  constructor(options = {}) {
    const defaults = {
      fields: USUAL_FIELDS,
      id: 1,
      type: 1,
      config: 0,
      period: 100_000,
      flags: 1 << 18,
      attrSize: 128,
    };
    Object.assign(this, defaults, { readFormat: 0, branchFormat: 0, registerMask: 0, dumpSize: 0 }, options);
  }

  attr() {
    const head = [u32(this.type, this.attrSize), u64(this.config, this.period, this.fields, this.readFormat)];
    const tail = [u64(this.flags, 0, 0, 0, this.branchFormat, this.registerMask), u32(this.dumpSize)];
    return Buffer.concat([join(head, tail)], this.attrSize);
  }

  when(field, ...bytes) {
    return this.fields & Field[field] ? bytes : [];
  }

  sample(values = {}) {
    const { pid = 7, tid = pid, time = 1, ip = 0x1000, cpu = 0, period = 1, mode = 2, chain = [] } = values;
    const {
      raw = Buffer.alloc(4),
      branches = 0,
      registers = [],
      stack = Buffer.alloc(0),
      copied = stack.length,
    } = values;
    const branchWords = branches * (this.branchFormat & (1 << 19) ? 4 : 3) + (this.branchFormat & (1 << 17) ? 1 : 0);
    return rawRecord(
      9,
      mode,
      [this.when("identifier", u64(this.id)), this.when("ip", u64(ip)), this.when("tid", u32(pid, tid))],
      [this.when("time", u64(time)), this.when("address", u64(0xadd)), this.when("id", u64(this.id))],
      [this.when("streamId", u64(0x57)), this.when("cpu", u32(cpu, 0)), this.when("period", u64(period))],
      [this.when("read", this.counters()), this.when("chain", u64(chain.length, ...chain))],
      this.when("raw", u32(raw.length), raw),
      this.when("branches", u64(branches), Buffer.alloc(8 * branchWords, 0xbb)),
      this.when("registers", u64(registers.length > 0 ? 2 : 0, ...registers)),
      this.when("stack", u64(stack.length), stack.length > 0 && [stack, u64(copied)]),
      [this.when("weight", u64(0x77)), this.when("dataSource", u64(0xd5))],
    );
  }

  /** This event has counted 5, and the other in its group nothing. */
  counters() {
    const has = (bit) => (this.readFormat & bit ? u64(this.id) : undefined);
    const each = [has(4), has(16)];
    if (this.readFormat & 8)
      return [u64(2), has(1), has(2), u64(5), each, u64(0), [this.readFormat & 4 ? u64(0xbad) : undefined, has(16)]];
    return [u64(5), has(1), has(2), each];
  }

  /** Any kernel record but a sample. */
  record(type, misc, { pid = 7, tid = pid, time = 0 }, ...body) {
    const trailer = [
      [this.when("tid", u32(pid, tid)), this.when("time", u64(time)), this.when("id", u64(this.id))],
      [this.when("streamId", u64(0x57)), this.when("cpu", u32(0, 0)), this.when("identifier", u64(this.id))],
    ];
    return rawRecord(type, misc, body, this.flags & (1 << 18) ? trailer : []);
  }

  comm(name, { pid = 7, tid = pid, time = 0, exec = false } = {}) {
    return this.record(3, exec ? 1 << 13 : 0, { pid, tid, time }, u32(pid, tid), padded(name));
  }

  exit({ pid = 7, tid = pid, time }) {
    return this.record(4, 0, { pid, tid, time }, u32(pid, pid, tid, tid), u64(time));
  }

  mmap(path, { pid = 7, time = 0, start, length, offset = 0, mode = 2 }) {
    return this.record(1, mode, { pid, time }, u32(pid, pid), u64(start, length, offset), padded(path));
  }

  deferredChain(cookie, chain, where) {
    return this.record(22, 2, where, u64(cookie, chain.length, ...chain));
  }
}

export const tracepointField = (declaration, offset, size, signed = 1) =>
  `\tfield:${declaration};\toffset:${offset};\tsize:${size};\tsigned:${signed};\n`;

/** The feature that describes the tracepoints of one system, given the text of each one's format. */
export function tracingData(system, formats) {
  const head = ["\x17\x08Dtracing0.6\0\0\x08", u32(4096), "a\0", u64(0), "b\0", u64(0), u32(0, 1)];
  const parts = [...head, `${system}\0`, u32(formats.length), ...formats.flatMap((text) => [u64(text.length), text])];
  return join(parts.map((part) => Buffer.from(part)));
}

/** `features` maps a feature's number to its bytes. */
export function fileFormat(events, records, features = {}) {
  const data = Buffer.concat(records);
  const entrySize = events[0].attrSize + 16;
  const attrsAt = 104 + 8 * events.length;
  const dataAt = attrsAt + entrySize * events.length;
  const sections = Object.entries(features);
  const bitmap = Buffer.alloc(32);
  let sectionAt = dataAt + data.length + 16 * sections.length;
  const table = sections.map(([feature, bytes]) => {
    bitmap[feature >> 3] |= 1 << (feature & 7);
    sectionAt += bytes.length;
    return u64(sectionAt - bytes.length, bytes.length);
  });
  return join(
    [Buffer.from("PERFILE2"), u64(104, entrySize, attrsAt, dataAt - attrsAt, dataAt, data.length, 0, 0), bitmap],
    events.map((event) => u64(event.id)),
    events.map((event, index) => [event.attr(), u64(104 + 8 * index, 8)]),
    [data, table, Object.values(features)],
  );
}

export function pipeFormat(events, records) {
  const attrs = events.map((event) => rawRecord(64, 0, event.attr(), u64(event.id)));
  return join(Buffer.from("PERFILE2"), u64(16), attrs, Buffer.concat(records));
}

/** One zstd stream, cut into records of type 81 or 83 with no regard for the records inside. */
export function compressed(records, type, pieceBytes = 60_000) {
  const stream = execFileSync("zstd", ["-1c"], { input: Buffer.concat(records), maxBuffer: 1 << 30 });
  const pieces = [];
  for (let at = 0; at < stream.length; at += pieceBytes) {
    const piece = stream.subarray(at, at + pieceBytes);
    const body = type === 81 ? [piece] : [u64(piece.length), piece, Buffer.alloc(-piece.length & 7)];
    pieces.push(rawRecord(type, 0, body));
  }
  return pieces;
}
