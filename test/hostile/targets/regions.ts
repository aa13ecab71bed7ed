/** Where the parts of a file lie, so that damage lands on what is read. */
import { readFileSync } from "node:fs";
import { run } from "../../support/tools.ts";

const SAMPLE = 9;
const SECTION_GROUPS = {
  symbols: /sym|^\.(dyn)?str|shstrtab/,
  relocations: /^\.rel|got|dynamic/,
  "unwind tables": /eh_frame|debug_frame/,
  code: /text|plt|init$|rodata/,
  "kernel tables": /orc_|altinstr|__jump_table|__mcount_loc|blacklist|modinfo/,
  links: /^\.gnu_debug/,
  DWARF: /^\.debug_(?!frame)/,
};

/** Those with contents in the file. */
export function sectionsOf(path) {
  const rows = run("readelf", ["-SW", path]).matchAll(/\] ([._]\S+) +(?!NOBITS)\w+ +\w+ (\w+) (\w+)/g);
  return [...rows].map(([, name, ...place]) => ({ name, region: place.map((hex) => Number.parseInt(hex, 16)) }));
}

/** None of them covers the build id's note, so that the damaged file is still the one that is used. */
export function elfParts(path) {
  const listing = run("readelf", ["-h", path]);
  const number = (label) => Number(new RegExp(`${label}:\\s+(\\d+)`).exec(listing)[1]);
  const table = (kind) => [
    number(`Start of ${kind} headers`),
    number(`Size of ${kind} headers`) * number(`Number of ${kind} headers`),
  ];
  const sections = sectionsOf(path);
  const matching = (pattern) => sections.filter(({ name, region }) => pattern.test(name) && region[1] > 0);
  return [
    ["headers", [[16, 48], table("program"), table("section"), table("section")].filter(([, size]) => size > 0)],
    ...Object.entries(SECTION_GROUPS).map(([part, pattern]) => [part, matching(pattern).map(({ region }) => region)]),
  ];
}

const dataOf = (recording) => [40, 48].map((at) => Number(recording.readBigUInt64LE(at)));

export function recordsOf(recording) {
  const [start, size] = dataOf(recording);
  const records = [];
  for (let at = start; at < start + size; at += recording.readUInt16LE(at + 6))
    records.push({ type: recording.readUInt32LE(at), region: [at, recording.readUInt16LE(at + 6)] });
  return records;
}

export function recordingParts(path) {
  const bytes = readFileSync(path);
  const [start, size] = dataOf(bytes);
  const [samples, others] = [true, false].map((isSample) =>
    recordsOf(bytes).flatMap(({ type, region }) => ((type === SAMPLE) === isSample ? [region] : [])),
  );
  return [
    [
      "header",
      [
        [8, start - 8],
        [start + size, Math.min(1500, bytes.length - start - size)],
      ].filter(([, length]) => length > 0),
    ],
    ["other records", others],
    // The registers and the live end of a stack copy come first.
    ["stacks", samples.map(([at, length]) => [at + 8, Math.min(length - 8, 700)])],
    [
      "samples",
      samples.flatMap(([at, length]) => [
        [at, length],
        [at + length - 16, 16],
      ]),
    ],
  ];
}
