import { withoutArguments } from "../../util/cxx-names.ts";
import { basename, printable } from "../../util/text.ts";

const DEEPEST_ARGUMENTS = 2;

/** Safe to print, and at most `width` columns. A C++ name loses its parameters and template arguments first. */
export function shortName(name: string, width: number): string {
  const whole = printable(name);
  let text = whole;
  for (let depth = DEEPEST_ARGUMENTS; depth >= 0 && text.length > width; depth--)
    text = withoutArguments(whole, depth, "…");
  return text.length <= width ? text : `…${text.slice(1 - width).replace(/^\p{Cs}/u, "")}`;
}

/**
 * As `shortName`, but two names never get the same short form. Where they would, each shows where it differs:
 *
 *     sort<std::vector<Order>::iterator, ByPrice>   →   sort…ByPrice>
 */
export function distinctShortName(name: string, others: readonly string[], width: number): string {
  const short = shortName(name, width);
  const alike = short === name ? [] : others.filter((other) => other !== name && shortName(other, width) === short);
  if (alike.length === 0) return short;
  const sharedWith = (other: string): number => name.split("").findIndex((unit, at) => unit !== other[at]);
  const differsAt = Math.max(...alike.map(sharedWith));
  if (differsAt < 0) return short;
  const part = printable(name.slice(name.slice(0, differsAt).search(/\w{0,12}$/)));
  const plain = withoutArguments(name);
  // A scope that differs comes before the function's own name.
  if (differsAt < name.search(/[<(]|$/) && width > 8) {
    const last = shortName(plain, Math.floor(width / 2)).replace(/^…/, "");
    return `${part.slice(0, width - last.length - 1)}…${last}`;
  }
  const head = `${shortName(plain.split("::").at(-1) as string, Math.floor(width / 2))}…`;
  return head + (head.length + part.length > width ? `${part.slice(0, width - head.length - 1)}…` : part);
}

export function shortModule(path: string): string {
  if (path === "[unknown]") return "";
  return shortName(path.startsWith("[") ? path : basename(path), 28);
}

export interface Cell {
  text: string;
  paint?: (text: string) => string;
  right?: boolean;
  /** It pushes the rest of its row aside, and does not widen its column. */
  overflows?: boolean;
}

/** Lines up cells in columns two spaces apart. Colour is applied after measuring. */
export function table(rows: Cell[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach(({ text, overflows }, column) => {
      widths[column] = Math.max(widths[column] ?? 0, overflows ? 0 : text.length);
    });
  }
  return rows.map((row) =>
    row
      .map(({ text, paint = String, right }, column) => {
        const padding = " ".repeat(Math.max(widths[column] - text.length, 0));
        return right ? padding + paint(text) : paint(text) + padding;
      })
      .join("  ")
      .trimEnd(),
  );
}

export function joinBlocks(blocks: string[][]): string {
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n")}\n`;
}
