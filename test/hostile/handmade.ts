/** A real program, recordings of it that no perf would write, and ways to give it tables that no linker would. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileFormat, Marker, rawRecord, TestEvent, u32, u64 } from "../support/perf-data-writer.ts";
import { program, run } from "../support/tools.ts";

export const BASE = 0x400000;
const BUILD_ID = "5a".repeat(20);
export const event = new TestEvent();
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** `start(f)` is a function's address, and `after(f, g)` the return address of f's call to g. */
export function buildProgram(folder) {
  const path = join(folder, "program");
  const flags = ["-O1", "-g", "-no-pie", "-fno-omit-frame-pointer", `-Wl,--build-id=0x${BUILD_ID}`];
  run("gcc", [...flags, program("hostile-target.c"), "-o", path]);
  const listing = run("objdump", ["-d", "--no-show-raw-insn", path]);
  const address = (pattern) => Number.parseInt(new RegExp(pattern, "s").exec(listing)[1], 16);
  return {
    path,
    bytes: readFileSync(path),
    start: (name) => address(`(\\w+) <${name}>:`),
    after: (caller, callee) => address(`<${caller}>:.*?call +\\w+ <${callee}>\\n +(\\w+):`),
  };
}

export const sampleOf = (chain, values = {}) =>
  event.sample({ ip: chain[0], chain: [Marker.user, ...chain], ...values });

/** A recording in which process 7 has the file at `path` mapped as the program. */
export function recordingOf(path, records, { events = [event], features = {}, length = 1 << 24 } = {}) {
  const id = rawRecord(0, 2, u32(-1), Buffer.from(BUILD_ID.padEnd(48, "0"), "hex"), Buffer.from(`${path}\0`));
  const mapping = events[0].mmap(path, { start: BASE, length });
  return fileFormat(events, [mapping].concat(records), { 2: id, ...features });
}

export const sectionHeader = ({ name = 0, type, flags = 0, address = 0, offset, size, link = 0 }) =>
  Buffer.concat([u32(name, type), u64(flags, address, offset, size), u32(link, 0), u64(1, 0)]);

export const segmentHeader = ({ type = 1, offset, address, size }) =>
  Buffer.concat([u32(type, 5), u64(offset, address, address, size, size, 4096)]);

export const symbolEntry = ({ name, section, address, size }) =>
  Buffer.concat([u32(name, 0x12 | (section << 16)), u64(address, size)]);

/** Edits a 64-bit ELF file by appending new contents and pointing its headers at them. */
export class ElfEditor {
  constructor(bytes) {
    const table = (offsetAt, countAt, size) =>
      times(bytes.readUInt16LE(countAt), (index) =>
        Buffer.from(bytes.subarray(bytes.readUInt32LE(offsetAt) + index * size).subarray(0, size)),
      );
    this.parts = [Buffer.from(bytes)];
    this.size = bytes.length;
    this.segments = table(32, 56, 56);
    this.sections = table(40, 60, 64);
    const namesAt = this.sections[bytes.readUInt16LE(62)].readUInt32LE(24);
    this.names = this.sections.map((header) => {
      const at = namesAt + header.readUInt32LE(0);
      return bytes.toString("latin1", at, bytes.indexOf(0, at));
    });
  }

  append(contents) {
    this.parts.push(contents);
    this.size += contents.length;
    return { offset: this.size - contents.length, size: contents.length };
  }

  replace(name, contents, flags) {
    const { offset, size } = this.append(contents);
    const header = this.sections[this.names.indexOf(name)];
    u64(offset, size).copy(header, 24);
    if (flags !== undefined) u64(flags).copy(header, 8);
  }

  finish() {
    const [header] = this.parts;
    u64(this.append(Buffer.concat(this.segments)).offset, this.append(Buffer.concat(this.sections)).offset).copy(
      header,
      32,
    );
    header.writeUInt16LE(this.segments.length, 56);
    header.writeUInt16LE(this.sections.length, 60);
    return Buffer.concat(this.parts);
  }
}
