import { relative } from "node:path";
import { smallFile } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import { printable } from "../../util/text.ts";
import type { SourceLine } from "./probe/model.ts";

const MAX_COLUMNS = 100;

export function shortened(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit - 3)}...` : text;
}

/** Relative to the current folder if it lies there. Printable. */
export function shownPath(path: string): string {
  const near = relative(".", path);
  return printable(near.startsWith("../") ? path : near);
}

export function shownLine({ file, line }: SourceLine): string {
  return `${shownPath(file)}:${line}`;
}

/** Reads source files on first use. */
export class SourceText {
  private readonly files = new Map<string, string[]>();

  /** Printable, and empty if the file is not here. */
  at({ file, line }: SourceLine): string {
    const lines = remember(this.files, file, () => smallFile(file)?.toString().split("\n") ?? []);
    return printable(shortened((lines[line - 1] ?? "").replaceAll("\t", "    ").trimEnd(), MAX_COLUMNS));
  }
}
