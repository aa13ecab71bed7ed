import { bufferOf } from "../../util/cursor.ts";
import { unlessDamaged } from "../../util/errors.ts";
import { At } from "../formats/dwarf/constants.ts";
import type { DieUnit } from "../formats/dwarf/die.ts";
import type { ElfFile } from "../formats/elf.ts";
import { isCompressed } from "../formats/section-compression.ts";

export interface Language {
  language: "c" | "c++" | "rust" | "go" | "assembly" | "unknown";
  compiler?: "gcc" | "clang";
}

/** `DW_AT_language` values. */
const LANGUAGES: [Language["language"], number[]][] = [
  ["c", [0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e]],
  ["c++", [0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a]],
  ["rust", [0x1c]],
  ["go", [0x16]],
  ["assembly", [0x31, 0x8001]],
];
const MAX_QUICK_COMPRESSED_BYTES = 1 << 20;

/** One word of advice is not worth decompressing a large section for. */
export function isQuickToOpen(debugFile: ElfFile | undefined): boolean {
  const info = debugFile?.section(".debug_info");
  return !!info && (!isCompressed(info) || info.size <= MAX_QUICK_COMPRESSED_BYTES);
}

export function languageOfUnit(unit: DieUnit | undefined): Language | undefined {
  const root = unit?.full().root();
  const code = root?.number(At.Language) ?? 0;
  const language = LANGUAGES.find(([, codes]) => codes.includes(code))?.[0];
  if (language !== "c" && language !== "c++") return language && { language };
  const producer = root?.string(At.Producer) ?? "";
  return { language, compiler: producer.includes("clang") ? "clang" : producer.startsWith("GNU") ? "gcc" : undefined };
}

/** What a symbol's mangling and the marks that toolchains leave in a file say, with no debug information. */
export function languageFromMarks(elf: ElfFile | undefined, symbol: string | undefined): Language {
  if (symbol && /^_R[A-Z]|^_ZN.*17h[\da-f]{16}E/.test(symbol)) return { language: "rust" };
  if (elf?.isGo && (!symbol || symbol.includes("."))) return { language: "go" };
  const section = elf?.section(".comment");
  const comment = (elf && section && unlessDamaged(() => bufferOf(elf.sectionBytes(section)).toString())) ?? "";
  // Start-up files bring GCC's mark into every program, so it counts only when it is alone.
  const compiler = comment.includes("clang") ? "clang" : comment.includes("GCC") ? "gcc" : undefined;
  if (symbol?.startsWith("_Z")) return { language: "c++", compiler };
  if (comment.includes("rustc")) return { language: symbol ? "unknown" : "rust" };
  return { language: symbol ? "c" : "unknown", compiler };
}
