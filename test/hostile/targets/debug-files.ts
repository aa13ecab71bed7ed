/** Debug information that is kept outside a program, or compressed, and that of C++. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { shell, strip } from "../../support/names.ts";
import { build, KEEP_FRAME_POINTER, MODES, recorded } from "./native.ts";
import { sectionsOf } from "./regions.ts";
import { inElf, inRegions } from "./target.ts";

const GCC = ["gcc", "-g", KEEP_FRAME_POINTER];
const sectionsNamed = (path, pattern) =>
  sectionsOf(path).flatMap(({ name, region }) => (pattern.test(name) ? [region] : []));

export function debugFileTargets(folder) {
  const made = (name, command, script, source) => {
    const binary = build(folder, name, command, source);
    shell(folder, script);
    return { ...recorded(folder, name, binary, MODES.fp), binary };
  };
  const linked = made("linked", GCC, `cp linked twin; dwz -m shared.debug -r linked twin; ${strip("linked")}`);
  const split = made("split", [...GCC, "-gsplit-dwarf"], ":");
  const dwo = readdirSync(folder).find((name) => name.endsWith(".dwo"));
  const packaged = made(
    "packaged",
    [...GCC, "-gsplit-dwarf"],
    "llvm-dwp -o packaged.dwp packaged*.dwo; rm packaged*.dwo",
  );
  const zlib = made("zlib", [...GCC, "-gz"], ":");
  const zstd = made("zstd", GCC, "objcopy --compress-debug-sections=zstd zstd");
  const addSymbols =
    "objcopy --only-keep-debug mini table; xz table; objcopy -S --add-section .gnu_debugdata=table.xz mini";
  const mini = made("mini", ["gcc", KEEP_FRAME_POINTER], addSymbols);
  const cxx = {
    ...made("cxx", ["g++", "-g"], ":", "text-overloads.cpp"),
    functions: ["store", "descend", "spin(long)"],
  };
  return [
    inElf({ ...linked, uses: "linked.debug" }, join(folder, "linked.debug"), "debug file"),
    inElf(linked, join(folder, "shared.debug"), "debug file"),
    inRegions("debug file", linked, linked.binary, sectionsNamed(linked.binary, /debuglink/)),
    inElf(split, join(folder, dwo), "split DWARF"),
    inRegions("split DWARF", split, split.binary, sectionsNamed(split.binary, /^\.debug/)),
    inElf(packaged, join(folder, "packaged.dwp"), "split DWARF"),
    ...[zlib, zstd, mini].map((subject) =>
      inRegions("compressed sections", subject, subject.binary, sectionsNamed(subject.binary, /debug/)),
    ),
    inRegions("C++ names", cxx, cxx.binary, sectionsNamed(cxx.binary, /^\.(strtab|debug_(str|info))/)),
  ].flat();
}
