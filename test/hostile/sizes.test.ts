/** Sizes and counts that mutation would never hit on. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { compressed, Field, rawRecord, TestEvent, USUAL_FIELDS, u32, u64 } from "../support/perf-data-writer.ts";
import { run, scratchFolder } from "../support/tools.ts";
import {
  BASE,
  buildProgram,
  ElfEditor,
  event,
  recordingOf,
  sampleOf,
  sectionHeader,
  segmentHeader,
  symbolEntry,
  times,
} from "./handmade.ts";
import { commandsFor, Runner } from "./runner.ts";

const folder = scratchFolder();
const { path, bytes, start, after } = buildProgram(folder);
const runner = new Runner(folder);
afterAll(() => runner.stop());

const outer = [after("step", "recurse"), after("main", "step")];
const inRecursion = (depth) => [after("recurse", "leaf"), ...times(depth, () => after("recurse", "recurse")), ...outer];
const FAR = 2 ** 40;
/** A double this large does not change when a word is added to it. */
const INEXACT = 2 ** 57;
const zstd = (input) => run("zstd", ["-c"], { input, encoding: "buffer" });

/** Gives what `check -v` printed. */
async function survives(name, contents) {
  writeFileSync(join(folder, name), contents);
  const outputs = [];
  for (const args of commandsFor(name, "--kallsyms", "no-symbols")) {
    const { fault, output } = await runner.run(args);
    expect(fault).toBe("");
    outputs.push(output);
  }
  return outputs[0];
}
writeFileSync(join(folder, "no-symbols"), "");

const entry = (id, ...body) => Buffer.concat([u32(4 + Buffer.concat(body).length, id), ...body]);
/** Augmentation "", code factor 1, data factor -8, return address in register 16, CFA = rsp + 8. */
const cie = (instructions = []) =>
  entry(0, Buffer.from([1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1]), Buffer.from(instructions));
function setUnwindTable(elf, common, count, length, instructions) {
  const size = 24 + instructions.length;
  const first = start("_start");
  const fde = (index) => entry(common.length + index * size + 4, u64(first + index * length, length), instructions);
  elf.segments = elf.segments.filter((header) => header.readUInt32LE(0) !== 0x6474e550);
  elf.replace(".eh_frame", Buffer.concat([common, ...times(count, fde)]));
}
function setSymbols(elf, names, count, symbol) {
  const section = elf.names.indexOf(".text");
  const table = Buffer.concat(times(count, (index) => symbolEntry({ section, ...symbol(index) })));
  for (const name of [".symtab", ".dynsym"]) elf.replace(name, table);
  for (const name of [".strtab", ".dynstr"]) elf.replace(name, names);
}
const repeat = (pattern, count) => Buffer.alloc(pattern.length * count, Buffer.from(pattern));
const allRegisters = times(32, (register) => [0x80 + register, 1]).flat();

const BINARIES = {
  "2,000 overlapping segments": (elf) => {
    const segment = (index) => segmentHeader({ offset: 0, address: BASE, size: (8 << 20) + index });
    elf.append(Buffer.alloc(9 << 20, 0xe8));
    elf.segments.push(...times(2000, segment));
  },
  "65,000 segments": (elf) => {
    elf.segments = times(65_000, () => segmentHeader({ offset: 1, address: 1, size: 1 })).concat(elf.segments);
  },
  "60,000 sections with endless names": (elf) => {
    elf.sections = elf.sections.concat(times(60_000, (name) => sectionHeader({ name, type: 1, offset: 0, size: 1 })));
    elf.replace(".shstrtab", Buffer.alloc(4 << 20, "n"));
  },
  "60,000 notes and relocation tables in one place": (elf) => {
    const place = elf.append(Buffer.alloc(3 << 20));
    const section = (index) => sectionHeader({ type: index % 2 ? 4 : 7, flags: 2, ...place });
    elf.sections = elf.sections.concat(times(60_000, section));
  },
  "its code and symbols at inexact addresses": (elf) => {
    const text = elf.segments.find((header) => header.readUInt32LE(0) === 1 && header.readUInt32LE(4) === 5);
    u64(INEXACT).copy(text, 16);
    u64(INEXACT).copy(elf.sections[elf.names.indexOf(".text")], 16);
    setSymbols(elf, Buffer.from("\0far\0"), 2, () => ({ name: 1, address: INEXACT, size: 256 }));
  },
  "a function of 2 GB": (elf) => {
    setUnwindTable(elf, cie(), 1, 2 ** 31, Buffer.alloc(0));
    setSymbols(elf, Buffer.from("\0vast\0"), 2, () => ({ name: 1, address: start("_start"), size: 2 ** 31 }));
  },
  "a function that is 8 MB of calls": (elf) => {
    const text = elf.segments.find((header) => header.readUInt32LE(0) === 1 && header.readUInt32LE(4) === 5);
    u64(8 << 20, 8 << 20).copy(text, 32);
    elf.append(repeat([0xff, 0xd0], 4 << 20));
    setUnwindTable(elf, cie(), 1, 8 << 20, Buffer.alloc(0));
  },
  "300,000 names for one function, each without end": (elf) => {
    setSymbols(elf, Buffer.alloc(8 << 20, "n"), 300_000, (name) => ({ name, address: start("_start"), size: 4096 }));
  },
  "unwind entries of 60,000 rows each": (elf) => {
    const rows = repeat([0x41, 0x83, 2], 60_000);
    setUnwindTable(elf, cie(allRegisters), 60, 16, rows);
  },
  "a CIE of 4 MB": (elf) => setUnwindTable(elf, cie(Buffer.alloc(4 << 20)), 100_000, 1, Buffer.alloc(0)),
  "millions of damaged unwind entries": (elf) => {
    setUnwindTable(elf, repeat([4, 0, 0, 0, 1, 0, 0, 0], 3 << 20), 0, 0, Buffer.alloc(0));
  },
  "tables that inflate to 1 GB": (elf) => {
    const frames = repeat(zstd(Buffer.alloc(64 << 20)), 16);
    const bomb = Buffer.concat([u32(2, 0), u64(1 << 30, 1), frames]);
    for (const name of [".symtab", ".debug_info", ".debug_line"]) elf.replace(name, bomb, 0x800);
  },
};

test.each(Object.keys(BINARIES))("a binary with %s", async (name) => {
  const elf = new ElfEditor(bytes);
  BINARIES[name](elf);
  const edited = join(folder, "edited");
  writeFileSync(edited, elf.finish());
  const samples = times(900, (offset) => sampleOf([start("_start") + offset, ...inRecursion(offset % 3)]));
  const report = await survives("binary.data", recordingOf(edited, samples));
  expect(report).toContain("900 samples");
  expect(report).toContain(name === "65,000 segments" ? "more than 2048 segments" : `binary used: ${edited}`);
});

const mapping = (name, slot, pid = 7) => event.mmap(name, { pid, start: FAR + slot * 4096, length: 4096 });
const mappings = (count) => times(count, (at) => mapping(`/no/${at}`, count - at));
const fork = (pid) => event.record(7, 0, { pid }, u32(pid, 7, pid, 7), u64(0));
const withCopies = new TestEvent({
  fields: USUAL_FIELDS | Field.registers | Field.stack,
  registerMask: 0x1c0,
  dumpSize: 64_000,
});

const RECORDINGS = {
  "8,000 frames in every sample": () => times(100, (index) => sampleOf(inRecursion(8000 - index))),
  "8,000 distinct junk frames in every sample": () =>
    times(30, (row) => sampleOf(times(8000, (at) => FAR + row * 8000 + at))),
  "100,000 mappings of as many files, highest first": () => [...mappings(100_000), sampleOf(outer)],
  "100,000 mappings of one file": () => [...times(1e5, (at) => mapping(path, at)), sampleOf(outer)],
  "samples in 30,000 missing files": () =>
    times(30_000, (at) => [mapping(`/no/${at}`, at), sampleOf([FAR + at * 4096])]).flat(),
  "samples in one file under 5,000 names": () =>
    times(5000, (at) => [
      event.mmap(`${folder}/${at.toString(2).replaceAll("0", "./").replaceAll("1", ".//")}program`, {
        start: FAR + at * 8192 + 4096,
        length: 4096,
        offset: 4096,
      }),
      sampleOf([FAR + at * 8192 + start("leaf") - BASE]),
    ]).flat(),
  "20,000 forks of a process with 20,000 mappings": () => [
    ...mappings(20_000),
    ...times(20_000, (at) => fork(100 + at)),
    sampleOf(outer),
  ],
  "100,000 processes": () => times(100_000, (at) => sampleOf([FAR], { pid: 100 + at })),
};

test.each(Object.keys(RECORDINGS))("a recording with %s", async (name) => {
  const records = RECORDINGS[name]();
  const samples = records.filter((record) => record.readUInt32LE(0) === 9).length;
  expect(await survives("large.data", recordingOf(path, records))).toContain(
    `: ${samples.toLocaleString("en")} sample`,
  );
});

test("too many mapped files are refused", async () => {
  expect(await survives("many.data", recordingOf(path, mappings(201_000)))).toContain(
    "more than 200,000 different files",
  );
});

test("stack copies that unwind to 4,000 frames each", async () => {
  const address = after("recurse", "recurse");
  const stack = u64(...times(4000, (at) => [FAR + 16 * at + 16, address]).flat());
  const sample = (time) => withCopies.sample({ time, ip: address, registers: [FAR, FAR, address], stack });
  expect(await survives("deep.data", recordingOf(path, times(300, sample), { events: [withCopies] }))).toContain(
    "300 samples",
  );
});

test("stack copies at an inexact address, in code with no unwind table", async () => {
  const elf = new ElfEditor(bytes);
  setUnwindTable(elf, cie(), 0, 0, Buffer.alloc(0));
  const edited = join(folder, "untabled");
  writeFileSync(edited, elf.finish());
  const ip = start("leaf");
  const sample = withCopies.sample({ ip, registers: [INEXACT, INEXACT, ip], stack: Buffer.alloc(512) });
  expect(await survives("far.data", recordingOf(edited, [sample], { events: [withCopies] }))).toContain("1 sample");
});

const MEGABYTES = 64;
const BOMBS = {
  "zstd around nothing": () => repeat(zstd(Buffer.alloc(MEGABYTES << 20)), 2000),
  "zstd around records": () => {
    const rounds = zstd(repeat(rawRecord(68, 0), MEGABYTES << 17));
    return Buffer.concat([
      zstd(Buffer.concat([Buffer.from("PERFILE2"), u64(16), rawRecord(64, 0, event.attr(), u64(1))])),
      repeat(rounds, 2000),
    ]);
  },
  "-z around padding": () => {
    const pieces = compressed([repeat(rawRecord(68, 0, Buffer.alloc(65_000)), 1000)], 81);
    return recordingOf(path, times(2000, () => pieces).flat());
  },
  "-z around one sample": () => {
    const pieces = compressed([repeat(sampleOf(outer), 2 ** 19)], 81);
    return recordingOf(path, times(2000, () => pieces).flat());
  },
  "zstd around empty lines": () => repeat(zstd(Buffer.alloc(MEGABYTES << 20, "\n")), 2000),
  "xz around one endless line": () =>
    repeat(run("xz", ["-0c"], { input: Buffer.alloc(MEGABYTES << 20, "a"), encoding: "buffer" }), 4),
};

test.each(Object.keys(BOMBS))("a bomb of %s", async (name) => {
  expect(await survives("bomb", BOMBS[name]())).toMatch(/^(error|warning): bomb/);
});
