/** Links an assembled program into a static x86-64 executable, with symbols, unwind tables and a build id. */
import { createHash } from "node:crypto";
import { u32, u64 } from "../perf-data-writer.ts";
import { TEXT } from "./assembler.ts";

export const BASE = 0x400000;
export const PAGE = 0x1000;
const [HEADER_SIZE, SEGMENT_SIZE, SECTION_SIZE] = [64, 56, 64];
const [WRITE, ALLOCATE, EXECUTE] = [1, 2, 4];
const [PROGRAM_BITS, SYMBOLS, STRINGS, NOTE] = [1, 2, 3, 7];
const GLOBAL_FUNCTION = 0x12;

const join = (...parts) => Buffer.concat(parts.flat(Infinity));
const u16 = (...values) => Buffer.from(Uint16Array.from(values).buffer);
const roundUp = (value, unit) => Math.ceil(value / unit) * unit;

function stringTable(names) {
  const bytes = Buffer.from(`\0${names.join("\0")}\0`);
  return { bytes, indexOf: (name) => bytes.indexOf(`\0${name}\0`) + 1 };
}

function unwindTables(functions) {
  const entry = (...parts) => {
    const body = join(parts);
    return join(u32(roundUp(body.length, 4)), Buffer.concat([body], roundUp(body.length, 4)));
  };
  // Absolute 4-byte addresses. At entry the CFA is rsp + 8, with the return address just below it.
  const entries = [entry(u32(0), Buffer.from("017a520001781001030c07089001", "hex"))];
  for (const { start, end, unwind } of functions.filter(({ untabled }) => !untabled)) {
    entries.push(entry(u32(join(entries).length + 4, start, end - start), Buffer.from([0, ...unwind])));
  }
  return join(entries, u32(0));
}

function symbolTables(functions) {
  const named = functions.filter(({ unnamed }) => !unnamed);
  const strings = stringTable(named.map(({ name }) => name));
  const entries = named.map(({ name, start, end, unsized }) => [
    u32(strings.indexOf(name), GLOBAL_FUNCTION | (1 << 16)),
    u64(start, unsized ? 0 : end - start),
  ]);
  return { symbols: join(Buffer.alloc(24), entries), strings: strings.bytes };
}

export function link({ functions, text, data }) {
  const routines = [...functions.values()];
  const buildId = createHash("sha1").update(text).digest();
  const { symbols, strings } = symbolTables(routines);
  const sections = [
    { name: ".text", flags: ALLOCATE | EXECUTE, bytes: text },
    { name: ".eh_frame", flags: ALLOCATE, bytes: unwindTables(routines) },
    { name: ".data", flags: ALLOCATE | WRITE, bytes: u64(...data, 0) },
    { name: ".note.gnu.build-id", type: NOTE, bytes: join(u32(4, 20, 3), Buffer.from("GNU\0"), buildId) },
    { name: ".symtab", type: SYMBOLS, link: 6, entrySize: 24, bytes: symbols },
    { name: ".strtab", type: STRINGS, bytes: strings },
    ...(functions.has("runtime.goexit") ? [{ name: ".go.buildinfo", bytes: u64(0) }] : []),
    { name: ".shstrtab", type: STRINGS },
  ];
  const names = stringTable(sections.map(({ name }) => name));
  sections.at(-1).bytes = names.bytes;
  let end = TEXT - BASE;
  for (const section of sections) {
    section.offset = end;
    end = roundUp(end + section.bytes.length, PAGE);
  }

  const loaded = sections.filter(({ flags }) => flags);
  const segments = loaded.map(({ flags, offset, bytes }) => [
    u32(1, 4 | (flags & EXECUTE ? 1 : 0) | (flags & WRITE ? 2 : 0)),
    u64(offset, BASE + offset, BASE + offset, bytes.length, bytes.length, PAGE),
  ]);
  const headers = sections.map(({ name, type = PROGRAM_BITS, flags = 0, offset, bytes, link = 0, entrySize = 0 }) => [
    [u32(names.indexOf(name), type), u64(flags, flags ? BASE + offset : 0, offset, bytes.length)],
    [u32(link, link ? 1 : 0), u64(1, entrySize)],
  ]);
  const file = Buffer.alloc(end);
  join(
    [Buffer.from("7f454c46020101000000000000000000", "hex"), u16(2, 62), u32(1)],
    [u64(functions.get("_start").start, HEADER_SIZE, end), u32(0)],
    u16(HEADER_SIZE, SEGMENT_SIZE, loaded.length, SECTION_SIZE, sections.length + 1, sections.length),
    segments,
  ).copy(file);
  for (const { offset, bytes } of sections) bytes.copy(file, offset);
  return { bytes: join(file, Buffer.alloc(SECTION_SIZE), headers), buildId };
}
