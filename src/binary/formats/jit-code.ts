/** The files that describe code made at run time: perf maps, jitdump files, and what `perf inject` makes of those. */
import type { ByteSource } from "../../util/byte-source.ts";
import { bufferOf, Cursor, stringAt } from "../../util/cursor.ts";
import { FormatError, unlessDamaged } from "../../util/errors.ts";
import type { ElfFile } from "./elf.ts";
import { Intervals } from "./intervals.ts";
import { SymbolTable } from "./symbols.ts";

export interface JitFunction {
  start: number;
  size: number;
  name: string;
  /** When it was put at this address, in nanoseconds; 0 when that is not known. */
  time: number;
  /** Where a jitdump file holds its instructions, its line table and its unwinding record. */
  bytesAt?: number;
  linesAt?: number;
  rulesAt?: number;
}

/** A function's instructions, and the `.eh_frame` that its runtime wrote for it, which may be empty. */
export interface JitContents {
  /** An `ElfMachine`. */
  machine: number;
  bytes: Uint8Array;
  ehFrame: Uint8Array;
}

export interface JitCode {
  /** In the order in which they were made. */
  functions: Intervals<JitFunction>;
  /** What could not be read, for a warning. */
  damage?: string;
  lineOf?(code: JitFunction, address: number): { file: string; line: number } | undefined;
  contentsOf?(code: JitFunction): JitContents | undefined;
}

const MAX_FUNCTIONS = 2_000_000;
const MAX_NAME_BYTES = 4096;
const MAX_LINE_TABLE_BYTES = 16 << 20;
const JITDUMP_MAGIC = 0x4a695444;
const ARCH_TIMESTAMPS = 1;
const RECORD_HEADER_BYTES = 16;
const [CODE_LOAD, CODE_MOVE, DEBUG_INFO, UNWINDING_INFO] = [0, 1, 2, 4];
const MAX_CODE_BYTES = 8 << 20;
const V8_CODE = /^(JS|LazyCompile|Function|InterpretedFunction|Script|Eval):/;
const MAP_LINE = /^\s*(?:0x)?([\da-f]{1,16})\s+(?:0x)?([\da-f]{1,16})\s+(\S.*)/is;

/** Lines of `START SIZE name`. Java writes the numbers with `0x`, Node without. */
export function parsePerfMap(bytes: Uint8Array): JitCode {
  const text = bufferOf(bytes);
  const functions = new Intervals<JitFunction>();
  let unread = 0;
  for (let at = 0, lines = 0; at < text.length; lines++) {
    if (lines > MAX_FUNCTIONS) return { functions, damage: `only its first ${MAX_FUNCTIONS} lines are read` };
    const newline = text.indexOf(10, at);
    const end = newline < 0 ? text.length : newline;
    const line = text.toString("utf8", at, Math.min(end, at + MAX_NAME_BYTES)).trimEnd();
    const fields = MAP_LINE.exec(line);
    at = end + 1;
    if (fields) {
      const [start, size] = [Number.parseInt(fields[1], 16), Number.parseInt(fields[2], 16)];
      functions.add(start, start + size, { start, size, name: fields[3], time: 0 });
    } else if (line) unread++;
  }
  return { functions, damage: unread ? `lines that are not "START SIZE name": ${unread}` : undefined };
}

/** Throws what `isDamage` recognises if this is no jitdump file. One that is cut short gives its whole records. */
export function parseJitDump(source: ByteSource): JitCode {
  const header = new Cursor(source.read(0, 40));
  if (header.u32() !== JITDUMP_MAGIC) throw new FormatError("not a little-endian jitdump file");
  const timed = !(header.view.getUint32(32, true) & ARCH_TIMESTAMPS);
  const functions = new Intervals<JitFunction>();
  const lineOf: JitCode["lineOf"] = (code, address) => unlessDamaged(() => findLine(source, code, address));
  const machine = header.view.getUint32(12, true);
  const contentsOf: JitCode["contentsOf"] = (code) => unlessDamaged(() => readContents(source, code, machine));
  // An unwinding record belongs to the next function that is loaded.
  let rulesAt: number | undefined;
  const lineTables = new Map<number, number>();
  const byIndex = new Map<number, JitFunction>();
  const readRecord = (at: number): number => {
    const record = new Cursor(source.read(at, 64));
    const [type, length, stamp] = [record.u32(), record.u32(), record.i64()];
    if (length < RECORD_HEADER_BYTES || at + length > source.size) throw new FormatError("a record is cut short");
    if (type === DEBUG_INFO) lineTables.set(record.i64(), at);
    if (type === UNWINDING_INFO) rulesAt = at;
    if (type !== CODE_LOAD && type !== CODE_MOVE) return length;
    record.at += type === CODE_LOAD ? 16 : 24;
    const [start, size, index] = [record.i64(), record.i64(), record.i64()];
    const text = type === CODE_LOAD && source.read(at + record.at, Math.min(length - record.at, MAX_NAME_BYTES));
    const name = text ? stringAt(text, 0) : byIndex.get(index)?.name;
    if (name === undefined) return length;
    const code: JitFunction = { start, size, name, time: timed ? stamp : 0, linesAt: lineTables.get(start) };
    // Moving code changes its relative addresses, so the bytes hold only where they were loaded.
    if (text) {
      const bytesAt = at + record.at + text.indexOf(0) + 1;
      if (text.includes(0) && size <= at + length - bytesAt) code.bytesAt = bytesAt;
      [code.rulesAt, rulesAt] = [rulesAt, undefined];
    }
    lineTables.delete(start);
    byIndex.set(index, code);
    functions.add(start, start + size, code);
    return length;
  };
  for (let at = header.view.getUint32(8, true), records = 0; at < source.size; records++) {
    const length = records < MAX_FUNCTIONS ? unlessDamaged(() => readRecord(at)) : undefined;
    if (!length) return { functions, lineOf, contentsOf, damage: `it is not read beyond byte ${at}` };
    at += length;
  }
  return { functions, lineOf, contentsOf };
}

function readContents(source: ByteSource, code: JitFunction, machine: number): JitContents | undefined {
  const { bytesAt, rulesAt, size } = code;
  if (bytesAt === undefined || size > MAX_CODE_BYTES) return undefined;
  const bytes = source.read(bytesAt, size);
  if (rulesAt === undefined) return { machine, bytes, ehFrame: new Uint8Array(0) };
  const record = new Cursor(source.read(rulesAt, 40), RECORD_HEADER_BYTES);
  // The `.eh_frame_hdr` comes last.
  const [total, header] = [record.i64(), record.i64()];
  return { machine, bytes, ehFrame: source.read(rulesAt + 40, Math.min(Math.max(total - header, 0), MAX_CODE_BYTES)) };
}

/** `perf inject --jit` writes each function of a jitdump as an ELF file, and says that it was mapped at `start`. */
export function parseInjected(elf: ElfFile, start: number): JitCode {
  const text = elf.section(".text");
  const [symbol] = (text && SymbolTable.of(elf, "static")?.covering(text.address)) ?? [];
  if (!text || !symbol) throw new FormatError("it names no function");
  const rules = elf.section(".eh_frame");
  const ehFrame = rules ? elf.sectionBytes(rules) : new Uint8Array(0);
  const contents = { machine: elf.machine, bytes: elf.sectionBytes(text), ehFrame };
  const functions = new Intervals<JitFunction>();
  functions.add(start, start + text.size, { start, size: text.size, name: symbol.name, time: 0 });
  return { functions, contentsOf: () => contents };
}

function findLine(source: ByteSource, code: JitFunction, address: number): { file: string; line: number } | undefined {
  // V8 gives an inlined function's lines with its caller's file, and bytecode offsets for baseline code.
  if (code.linesAt === undefined || V8_CODE.test(code.name)) return undefined;
  const length = new Cursor(source.read(code.linesAt, 8), 4).u32();
  const table = new Cursor(source.read(code.linesAt, Math.min(length, MAX_LINE_TABLE_BYTES)), RECORD_HEADER_BYTES + 8);
  let found: { file: string; line: number } | undefined;
  for (let count = table.i64(), file = ""; count > 0; count--) {
    const [start, line, , name] = [table.i64(), table.u32(), table.u32(), table.string()];
    // The byte 0xff, which is not UTF-8, stands for the previous entry's file.
    if (name !== "\ufffd") file = name;
    // A damaged name throws the entries after it out of step.
    if (start < code.start || start > code.start + code.size || /^$|[\p{Cc}\ufffd]/u.test(file)) return undefined;
    if (start <= address) found = { file, line };
  }
  return found;
}
