/** What can be told from source text in any language. */
import { withoutArguments } from "../../util/cxx-names.ts";

const MAX_LINES_AFTER_SAMPLES = 500;
/** Attributes and a return type may stand between a function's stated line and its name. */
const HEAD_LINES = 3;

const indentOf = (line: string): number => line.search(/\S/);

/** A function's last line, by its indentation. Lines count from 1, and `known` is one that is in it. */
export function endOfBody(lines: readonly string[], head: number, known: number): number {
  const indent = indentOf(lines[head - 1] ?? "");
  let last = known;
  for (let number = known; number <= Math.min(lines.length, known + MAX_LINES_AFTER_SAMPLES); number++) {
    const text = lines[number - 1];
    // Labels, directives and opening braces stand at the margin without ending anything.
    if (indentOf(text) < 0 || /^\s*([#{)]|\w+:\s*$)/.test(text)) continue;
    if (indentOf(text) <= indent) {
      if (/^\s*(}|end\b)/.test(text)) return number;
      if (number > known) break;
    }
    last = number;
  }
  return last;
}

/** Whether the file has the function's name, but not at the line where it is said to begin. */
export function hasMoved(lines: readonly string[], name: string, head: number): boolean {
  const [, word] = /(?:^|::|[. ])_*([A-Za-z]\w*)[^\w{}]*$/.exec(withoutArguments(name).replace(/ const\b.*/, "")) ?? [];
  const hasName = (line: string): boolean => line.includes(word);
  if (!word || word === "operator" || !lines.some(hasName)) return false;
  const start = lines[head - 1] ?? "";
  // A macro can define a function without spelling out its name.
  if (hasName(start) || /^\s*[A-Z_]{3,}\w*\s*\(|^\s*(#\[|@)/.test(start)) return false;
  return !(
    /^[^;{}/]*\w[^;{}/]*$/.test(start) &&
    !start.startsWith("#") &&
    lines.slice(head, head + HEAD_LINES).some(hasName)
  );
}
