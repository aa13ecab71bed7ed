import { readFileSync } from "node:fs";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { archOfElf } from "../../src/binary/arch/select.ts";
import { type Fde, FrameSection } from "../../src/binary/formats/cfi/entries.ts";
import type { Section } from "../../src/binary/formats/elf.ts";
import { RuleKind } from "../../src/binary/formats/rules/row.ts";
import { UnwindTables } from "../../src/binary/formats/rules/tables.ts";
import { run, scratchFolder } from "../support/tools.ts";
import { build, buildWithLibrary } from "../verify/support.ts";
import { elfOf, fromHex, readElf, systemLibrary } from "./support.ts";

const folder = scratchFolder();

/** Each row that readelf prints, with the end of its function. An FDE with no rows of its own has its CIE's. */
function* readelfRows(path) {
  const initial = new Map();
  for (const entry of run("readelf", ["-wFN", path]).split("\n\n")) {
    const [title, heading = "", ...lines] = entry.trim().split("\n");
    const names = heading.trim().split(/\s+/).slice(1);
    const rows = lines.map((line) => {
      const [address, ...cells] = line
        .replace(/ \(\w+\)/g, "")
        .trim()
        .split(/\s+/);
      return { address: fromHex(address), cells: Object.fromEntries(cells.map((cell, at) => [names[at], cell])) };
    });
    if (/ CIE/.test(title)) initial.set(title.split(" ")[0], rows[0]);
    const [, cie, start, end] = /FDE cie=(\w+) pc=(\w+)\.\.(\w+)/.exec(title) ?? [];
    if (!cie) continue;
    const own = rows.length ? rows : [{ ...initial.get(cie), address: fromHex(start) }];
    for (const [at, row] of own.entries()) {
      const next = Math.min(own[at + 1]?.address ?? Infinity, fromHex(end));
      if (row.address < next) yield { ...row, last: next - 1 };
    }
  }
}

const signed = (value) => (value < 0 ? `${value}` : `+${value}`);
const NOTATION = {
  [RuleKind.Undefined]: () => "u",
  [RuleKind.Offset]: (value) => `c${signed(value)}`,
  [RuleKind.ValueOffset]: (value) => `v${signed(value)}`,
  [RuleKind.Register]: (value) => `r${value}`,
  [RuleKind.Expression]: () => "exp",
  [RuleKind.ValueExpression]: () => "vexp",
};

function cellsOf(row, names) {
  const cells = { CFA: row.cfaExpression ? "exp" : names[row.cfaRegister] + signed(row.cfaOffset) };
  for (const { register, kind, value } of row.rules) {
    cells[register === row.returnRegister ? "ra" : names[register]] = NOTATION[kind](value);
  }
  return cells;
}

/** readelf prints `u` both for a register with no rule and for one that is undefined. */
const lineOf = (cells) =>
  Object.entries(cells)
    .filter(([name, cell]) => name === "ra" || (cell !== "u" && cell !== "s"))
    .map((pair) => pair.join("="))
    .sort()
    .join(" ");

function expectSameRows(path, atLeast) {
  const elf = readElf(path);
  const tables = new UnwindTables(elf);
  const { registerNames } = archOfElf(elf);
  const differences = [];
  let count = 0;
  for (const { address, last, cells } of readelfRows(path)) {
    count++;
    for (const at of [address, last]) {
      const row = tables.rowAt(at);
      const [ours, theirs] = [row && lineOf(cellsOf(row, registerNames)), lineOf(cells)];
      if (ours !== theirs) differences.push(`${at.toString(16)}: ${ours}, not ${theirs}`);
    }
  }
  expect(differences.slice(0, 10)).toEqual([]);
  expect(count).toBeGreaterThan(atLeast);
  return elf;
}

describe("every row agrees with readelf -wF", () => {
  test.each([
    ["libc.so.6", "-m64"],
    ["libstdc++.so.6", "-m64"],
    ["libc.so.6", "-m32"],
    ["libstdc++.so.6", "-m32"],
  ])("over the whole of %s (%s)", (name, width) => {
    expectSameRows(systemLibrary(name, width), 10_000);
  });

  test.each(["gcc", "gcc -m32", "clang -gdwarf-4", "clang -gdwarf64", "gcc -gz"])(
    "in .debug_frame from %s",
    (command) => {
      const flags = `${command} -g -fno-asynchronous-unwind-tables`;
      const elf = expectSameRows(buildWithLibrary(folder, "debug-frame", "core-healthy.c", flags), 100);
      expect(elf.section(".debug_frame")).toBeDefined();
    },
  );

  test("with no .eh_frame_hdr", () => {
    const elf = expectSameRows(build(folder, "bare", ["core-frameless.c"], "gcc -static -Wl,--no-eh-frame-hdr"), 1000);
    expect(elf.section(".eh_frame_hdr")).toBeUndefined();
  });
});

describe("a damaged table", () => {
  let bytes: Buffer;
  let section: Section;
  let fdes: Fde[];
  const rowsAtStarts = (image) => {
    const tables = new UnwindTables(elfOf(image));
    return fdes.map(({ start }) => tables.rowAt(start));
  };
  beforeAll(() => {
    bytes = readFileSync(buildWithLibrary(folder, "damaged", "core-healthy.c"));
    section = elfOf(bytes).section(".eh_frame");
    const entries = new FrameSection(elfOf(bytes).sectionBytes(section), section.address, 8, "eh");
    fdes = [...entries.fdePositions()].map((position) => entries.fde(position));
  });

  test("loses only the entry with an unknown instruction", () => {
    const victim = fdes.findLastIndex((fde) => fde.instructionsEnd > fde.instructionsAt);
    const image = Buffer.from(bytes);
    image[section.offset + fdes[victim].instructionsAt] = 0x3f;
    expect(rowsAtStarts(image)).toEqual(rowsAtStarts(bytes).with(victim, undefined));
  });

  test("gives a row at or before the address, or none, whatever the damage", () => {
    const first = elfOf(bytes).section(".eh_frame_hdr").offset;
    const change = fc.tuple(fc.integer({ min: first, max: section.offset + section.size - 1 }), fc.nat(255));
    const holds = (changes) => {
      const image = Buffer.from(bytes);
      for (const [at, value] of changes) image[at] = value;
      return rowsAtStarts(image).every((row, at) => !row || row.address <= fdes[at].start);
    };
    fc.assert(fc.property(fc.array(change, { minLength: 1, maxLength: 40 }), holds), { seed: 1, numRuns: 300 });
  });
});
