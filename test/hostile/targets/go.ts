/** A stripped Go program, whose names and unwind rules are in its function table alone. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildGo, GO } from "../../runtimes/installed.ts";
import { program } from "../../support/tools.ts";
import { MODES, recorded } from "./native.ts";
import { sectionsOf } from "./regions.ts";
import { inRegions } from "./target.ts";

const [HEADER_BYTES, TAIL_BYTES, OWN_FUNCTIONS, RECORD_BYTES] = [72, 100, 4, 44];

export function goTargets(folder) {
  if (!GO) return [];
  const binary = join(folder, "go");
  buildGo(folder, ["-ldflags=-s -w -B=gobuildid", "-o", binary, program("cures-work.go")]);
  return Object.entries(MODES).flatMap(([mode, options]) => {
    const subject = { ...recorded(folder, `go-${mode}`, binary, [...options, "-F", "199"]), functions: ["main.mix"] };
    return inRegions("Go table", { ...subject, binary }, binary, regionsInUse(binary));
  });
}

/** The program's own functions come last in each part of the table. */
function regionsInUse(binary) {
  const sections = sectionsOf(binary);
  const [start] = sections.find(({ name }) => name === ".gopclntab").region;
  const table = readFileSync(binary).subarray(start);
  const [count, , , , namesEnd, , , functionsAt] = [1, 2, 3, 4, 5, 6, 7, 8].map((word) => table.readUInt32LE(8 * word));
  const entriesAt = functionsAt + 8 * (count - OWN_FUNCTIONS);
  const recordAt = (index) => functionsAt + table.readUInt32LE(entriesAt + 8 * index + 4);
  const regions = [
    [0, HEADER_BYTES],
    [namesEnd - TAIL_BYTES, TAIL_BYTES],
    [functionsAt - TAIL_BYTES, TAIL_BYTES],
    [entriesAt, 8 * OWN_FUNCTIONS + 4],
    ...Array.from({ length: OWN_FUNCTIONS }, (_, index) => [recordAt(index), RECORD_BYTES]),
  ];
  return [
    ...regions.map(([offset, length]) => [start + offset, length]),
    ...sections.filter(({ name }) => name === ".go.module").map(({ region }) => region),
  ];
}
