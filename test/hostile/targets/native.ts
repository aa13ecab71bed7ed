/** Real recordings of a C program in several builds, and of one for aarch64. */
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildIdOf } from "../../support/names.ts";
import { program, ROOT, record, run } from "../../support/tools.ts";
import { inElf, inRecording, save } from "./target.ts";

export const KEEP_FRAME_POINTER = "-fno-omit-frame-pointer";
export const MODES = { fp: ["-g"], dwarf: ["--call-graph", "dwarf,6000"] };
export const FUNCTIONS = ["leaf", "mix", "recurse", "step", "hostile-target.c:26"];
const BUILDS = {
  gcc: ["gcc", "-g", KEEP_FRAME_POINTER],
  clang: ["clang", "-gdwarf-4", "-fuse-ld=lld", "-fno-asynchronous-unwind-tables"],
  i386: ["gcc", "-g", "-m32", KEEP_FRAME_POINTER],
  stripped: ["gcc", "-s", "-fno-plt", "-no-pie", "-fcf-protection", KEEP_FRAME_POINTER],
};

export function build(folder, name, [compiler, ...flags], source = "hostile-target.c") {
  run(compiler, ["-O2", `-Wl,--build-id,-rpath,${folder}`, ...flags, program(source), "-o", name], { cwd: folder });
  return join(folder, name);
}

export function recorded(folder, name, binary, options) {
  const input = record(folder, `${name}.data`, ["--all-user", "--no-bpf-event", ...options], [binary]);
  return { input, uses: binary, functions: FUNCTIONS };
}

/** By names such as `gcc-dwarf`. */
export function nativeSubjects(folder) {
  save(folder, "libc.so.6", libcWithoutDebugFile());
  const subjects = Object.entries(BUILDS).flatMap(([name, command]) => {
    const binary = build(folder, name, command);
    return Object.entries(MODES).map(([mode, options]) => [
      `${name}-${mode}`,
      recorded(folder, `${name}-${mode}`, binary, options),
    ]);
  });
  return Object.fromEntries(subjects);
}

/** Reading the system's debug file would take most of each run, so the programs load a copy with another build id. */
function libcWithoutDebugFile() {
  const path = run("gcc", ["-print-file-name=libc.so.6"]).trim();
  const bytes = readFileSync(path);
  bytes[bytes.indexOf(buildIdOf(path), "hex")] ^= 1;
  return bytes;
}

export function nativeTargets(folder, subjects) {
  return [
    ...Object.values(subjects).flatMap((subject) => [
      ...inElf({ ...subject, binary: subject.uses }, subject.uses),
      ...inRecording(subject),
    ]),
    ...aarch64Targets(join(folder, "aarch64")),
  ];
}

function aarch64Targets(folder) {
  mkdirSync(folder);
  run("tar", ["-xf", join(ROOT, "test/fixtures/aarch64.tar.xz"), "-C", folder]);
  return ["framed-fp", "frameless-fp", "signed-dwarf"].flatMap((name) => {
    const binary = run("find", [join(folder, "cache/app", name.split("-")[0]), "-name", "elf"]).trim();
    const flags = ["--buildid-dir", join(folder, "cache")];
    const subject = { input: join(folder, `${name}.data`), flags, uses: "/elf", functions: ["leaf"] };
    return [inElf(subject, binary, "aarch64 ELF"), inRecording(subject, "aarch64 perf.data")].flat();
  });
}
