import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJitDump, parsePerfMap } from "../../src/binary/formats/jit-code.ts";
import { Kallsyms } from "../../src/binary/formats/kallsyms.ts";
import { sourceOfBytes } from "../../src/util/byte-source.ts";
import { unlessDamaged } from "../../src/util/errors.ts";
import { mutations } from "../support/names.ts";

const namesAt = (code, address) => code.functions.at(address).map(({ name }) => name);

const MAP = Buffer.from(
  "\ufeff7f0000001000 40 JS:*spin /a b.js:1:2\r\n0x00007f0000001020 0x0000000000000100 void Main.run(int)\n\nnonsense\n10 8 last",
);

test("a perf map is read in Node's and Java's forms, and counts the lines that it cannot read", () => {
  const code = parsePerfMap(MAP);
  expect(namesAt(code, 0x7f0000001000)).toEqual(["JS:*spin /a b.js:1:2"]);
  expect(namesAt(code, 0x7f0000001030)).toEqual(["JS:*spin /a b.js:1:2", "void Main.run(int)"]);
  expect(namesAt(code, 0x7f0000001120)).toEqual([]);
  expect(namesAt(code, 0x17)).toEqual(["last"]);
  expect(code.damage).toMatch(/: 1$/);
});

const u32 = (...values) => Buffer.from(Uint32Array.from(values).buffer);
const u64 = (...values) => Buffer.from(BigUint64Array.from(values, BigInt).buffer);
function entry(type, time, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([u32(type, 16 + body.length), u64(time), body]);
}
const DUMP = Buffer.concat([
  u32(0x4a695444, 1, 40, 62, 0, 7),
  u64(0, 0),
  entry(2, 9, u64(0x1000, 2, 0x1000), u32(3, 0), "a.lua\0", u64(0x1004), u32(4, 0), [0xff, 0]),
  entry(0, 10, u32(7, 7), u64(0x1000, 0x1000, 8, 1), "first\0", "12345678"),
  entry(1, 20, u32(7, 7), u64(0x2000, 0x1000, 0x2000, 8, 1)),
  entry(0, 30, u32(7, 7), u64(0x1000, 0x1000, 8, 2), "second\0", "12345678"),
]);

const LINE_TABLE_END = 40 + DUMP.readUInt32LE(44);

test("a jitdump file gives loads, moves and lines", () => {
  const code = parseJitDump(sourceOfBytes(DUMP));
  expect(code.functions.at(0x1005)).toMatchObject([
    { name: "first", time: 10 },
    { name: "second", time: 30 },
  ]);
  expect(namesAt(code, 0x2007)).toEqual(["first"]);
  expect(code.functions.at(0x1005).map((found) => code.lineOf(found, 0x1005))).toEqual([
    { file: "a.lua", line: 4 },
    undefined,
  ]);
  expect(code.damage).toBeUndefined();
});

test("a jitdump file that is cut short keeps its whole records", () => {
  const code = parseJitDump(sourceOfBytes(DUMP.subarray(0, -3)));
  expect(namesAt(code, 0x1000)).toEqual(["first"]);
  expect(code.damage).toMatch(/not read beyond/);
});

const KALLSYMS = Buffer.from(
  "ffffffff81000000 T _text\nffffffffc0001000 t nf_hook\t[nf_tables]\nffffffff81000040 t inner\nffffffff81000080 D table\n",
);

test("kallsyms names code, and neither data nor hidden addresses", () => {
  const table = new Kallsyms(KALLSYMS);
  expect(table.addressOf("_text")).toBe(-0x7f000000);
  expect(table.covering(-0x7f000000 + 0x7f)).toMatchObject([{ name: "inner" }]);
  expect(table.covering(-0x7f000000 + 0x80)).toEqual([]);
  expect(table.covering(-0x3fffeff0)).toMatchObject([{ name: "nf_hook", module: "nf_tables" }]);
  expect(() => new Kallsyms(Buffer.from("0000000000000000 T _text\n"))).toThrow(/kptr_restrict/);
});

test.each([
  ["perf map", MAP, parsePerfMap],
  ["jitdump file", DUMP, (bytes) => parseJitDump(sourceOfBytes(bytes))],
])("a mutated %s names only code that covers the address", (_, original, parse) => {
  const property = fc.property(mutations(original), fc.constantFrom(0x1005, 0x7f0000001030), (bytes, address) => {
    const code = unlessDamaged(() => parse(bytes));
    for (const found of code?.functions.at(address) ?? []) {
      expect(address >= found.start && address < found.start + found.size).toBe(true);
    }
  });
  fc.assert(property, { seed: 3, numRuns: 2000 });
});

test("damage to a jitdump never makes up a line", () => {
  let lines = 0;
  const property = fc.property(mutations(DUMP), (bytes) => {
    const code = unlessDamaged(() => parseJitDump(sourceOfBytes(bytes)));
    for (const place of code?.functions.at(0x1005).flatMap((found) => code.lineOf(found, 0x1005) ?? []) ?? []) {
      lines++;
      // An entry is an address at or before the one asked for, and then its line.
      const entries = [...bytes.keys()].filter((at) => at + 12 <= bytes.length && bytes.readBigInt64LE(at) <= 0x1005n);
      expect(entries.map((at) => bytes.readUInt32LE(at + 8))).toContain(place.line);
      if (bytes.subarray(0, LINE_TABLE_END).equals(DUMP.subarray(0, LINE_TABLE_END)))
        expect(place).toEqual({ file: "a.lua", line: 4 });
    }
  });
  fc.assert(property, { seed: 3, numRuns: 2000 });
  expect(lines).toBeGreaterThan(200);
});
