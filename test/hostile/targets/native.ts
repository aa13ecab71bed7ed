/** Real recordings, and the parts of them and of their binaries that the fuzzer damages. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { perf, program, record, run, stackproof } from "../support/tools.ts";
import { mutateBytes, mutateText } from "./mutate.ts";

const KEEP_FRAME_POINTER = "-fno-omit-frame-pointer";
const BUILDS = {
  gcc: ["gcc", "-g", KEEP_FRAME_POINTER],
  clang: ["clang", "-gdwarf-4", "-fuse-ld=lld", "-fno-asynchronous-unwind-tables"],
  i386: ["gcc", "-g", "-m32", KEEP_FRAME_POINTER],
  stripped: ["gcc", "-s", "-fno-plt", "-no-pie", "-fcf-protection", KEEP_FRAME_POINTER],
};
const MODES = { fp: ["-g"], dwarf: ["--call-graph", "dwarf,6000"] };
const SECTION_GROUPS = {
  symbols: /sym|^\.(dyn)?str|shstrtab/,
  relocations: /^\.rel|got|dynamic/,
  "unwind tables": /eh_frame|debug_frame/,
  code: /text|plt|init$|rodata/,
  DWARF: /^\.debug_(?!frame)/,
};

/** Each target has a `kind`, the `path` to damage, the `input` to run commands on, and `mutate(bytes, random)`. */
export function makeTargets(folder) {
  const targets = [];
  const inRegions = (kind, path, input, regions) => {
    if (regions.length)
      targets.push({ kind, path, input, mutate: (bytes, random) => mutateBytes(bytes, regions, random) });
  };
  const anywhere = (kind, path) => inRegions(kind, path, path, [[0, readFileSync(path).length]]);
  const save = (name, contents) => {
    writeFileSync(join(folder, name), contents);
    return join(folder, name);
  };
  save("libc.so.6", libcWithoutDebugFile());
  for (const [name, [compiler, ...flags]] of Object.entries(BUILDS)) {
    const binary = join(folder, name);
    run(compiler, ["-O2", `-Wl,--build-id,-rpath,${folder}`, ...flags, program("hostile-target.c"), "-o", binary]);
    for (const [mode, options] of Object.entries(MODES)) {
      const file = record(folder, `${name}-${mode}.data`, ["--all-user", ...options], [binary]);
      for (const [part, regions] of elfParts(binary)) inRegions(`ELF ${part}`, binary, file, regions);
      for (const [part, regions] of recordingParts(file)) inRegions(`perf.data ${part}`, file, file, regions);
      const printers = [["script"], ["script", "--show-mmap-events", "--header"], ["report", "--stdio"]];
      for (const [index, printer] of (name === "gcc" ? printers : printers.slice(0, 1)).entries()) {
        const text = save(`${name}-${mode}-${index}.txt`, perf(folder, [...printer, "--no-inline", "-i", file]));
        targets.push({ kind: "text", path: text, input: text, mutate: mutateText });
        if (index === 0 && mode === "fp")
          for (const [part, regions] of elfParts(binary)) inRegions(`ELF ${part}`, binary, text, regions);
      }
    }
  }
  anywhere("perf.data -z", record(folder, "z.data", ["--all-user", "-g", "-z"], ["./gcc"]));
  const piped = ["record", "-q", "-e", "cpu-clock", "-F", "999", "-g", "-o", "-", "./gcc"];
  anywhere("perf.data pipe", save("pipe.data", perf(folder, piped, { encoding: "buffer" })));
  stackproof(folder, ["fix", "gcc-dwarf.data", "-o", "fixed.data"]);
  const fixed = join(folder, "fixed.data");
  inRegions("perf.data fixed", fixed, fixed, [
    [readFileSync(fixed).length - 1000, 1000],
    ...recordingParts(fixed).at(-1)[1],
  ]);
  return targets;
}

/** Reading the system's debug file would take most of each run, so the programs load a copy with another build id. */
function libcWithoutDebugFile() {
  const path = run("gcc", ["-print-file-name=libc.so.6"]).trim();
  const bytes = readFileSync(path);
  bytes[bytes.indexOf(/Build ID: (\w+)/.exec(run("readelf", ["-n", path]))[1], "hex")] ^= 1;
  return bytes;
}

/** None of them covers the build id's note, so that the damaged file is still the one that is used. */
function elfParts(path) {
  const listing = run("readelf", ["-hSW", path]);
  const number = (label) => Number(new RegExp(`${label}:\\s+(\\d+)`).exec(listing)[1]);
  const table = (kind) => [
    number(`Start of ${kind} headers`),
    number(`Size of ${kind} headers`) * number(`Number of ${kind} headers`),
  ];
  const sections = [...listing.matchAll(/\] (\.\S+) +\w+ +\w+ (\w+) (\w+)/g)].map(([, name, ...place]) => ({
    name,
    region: place.map((hex) => Number.parseInt(hex, 16)),
  }));
  const matching = (pattern) => sections.filter(({ name, region }) => pattern.test(name) && region[1] > 0);
  return [
    ["headers", [[16, 48], table("program"), table("section"), table("section")]],
    ...Object.entries(SECTION_GROUPS).map(([part, pattern]) => [part, matching(pattern).map(({ region }) => region)]),
  ];
}

function recordingParts(path) {
  const bytes = readFileSync(path);
  const [start, size] = [40, 48].map((at) => Number(bytes.readBigUInt64LE(at)));
  const [samples, others] = [[], []];
  for (let at = start; at < start + size; at += bytes.readUInt16LE(at + 6)) {
    (bytes.readUInt32LE(at) === 9 ? samples : others).push([at, bytes.readUInt16LE(at + 6)]);
  }
  return [
    [
      "header",
      [
        [8, start - 8],
        [start + size, Math.min(1500, bytes.length - start - size)],
      ],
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
