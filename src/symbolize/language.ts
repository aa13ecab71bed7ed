import { bufferOf } from "../binary/cursor.ts";
import type { ElfFile } from "../binary/elf.ts";
import { unlessDamaged } from "../util/errors.ts";

export interface Language {
  language: "c" | "c++" | "rust" | "go" | "assembly" | "unknown";
  compiler?: "gcc" | "clang";
}

/** What a symbol's mangling and the marks that toolchains leave in a file say, with no debug information. */
export function languageFromMarks(elf: ElfFile | undefined, symbol: string | undefined): Language {
  if (symbol && /^_R[A-Z]|^_ZN.*17h[\da-f]{16}E/.test(symbol)) return { language: "rust" };
  if (elf?.section(".go.buildinfo") && (!symbol || symbol.includes("."))) return { language: "go" };
  const section = elf?.section(".comment");
  const comment = (elf && section && unlessDamaged(() => bufferOf(elf.sectionBytes(section)).toString())) ?? "";
  // Start-up files bring GCC's mark into every program, so it counts only when it is alone.
  const compiler = comment.includes("clang") ? "clang" : comment.includes("GCC") ? "gcc" : undefined;
  if (symbol?.startsWith("_Z")) return { language: "c++", compiler };
  if (comment.includes("rustc")) return { language: symbol ? "unknown" : "rust" };
  return { language: symbol ? "c" : "unknown", compiler };
}
