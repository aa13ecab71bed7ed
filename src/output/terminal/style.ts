import { styleText } from "node:util";

const PAINTS = ["bold", "dim", "red", "green", "yellow", "blue", "cyan"] as const;
type Paints = Record<(typeof PAINTS)[number], (text: string) => string>;

export type Style = Paints & {
  /** Columns to wrap prose at. */
  width: number;
  /** Columns for a table, whose names are shortened to fit. Where no terminal shows it, there is no limit. */
  tableWidth: number;
};

const WIDEST = 100;
const NARROWEST = 60;
export const PLAIN_WIDTH = 80;

/** Colours only on a terminal, and never under `NO_COLOR`. */
export function styleFor(stream: NodeJS.WriteStream): Style {
  const coloured = Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  // Left to itself, `styleText` would go by standard output.
  const paint = (name: keyof Paints) => (text: string) =>
    coloured && text ? styleText(name, text, { validateStream: false }) : text;
  return {
    ...(Object.fromEntries(PAINTS.map((name) => [name, paint(name)])) as Paints),
    width: Math.max(NARROWEST, Math.min(stream.columns || WIDEST, WIDEST)),
    tableWidth: stream.isTTY ? Math.max(NARROWEST, stream.columns || PLAIN_WIDTH) : Number.POSITIVE_INFINITY,
  };
}

/** Breaks prose into lines of at most `width` columns. A longer word stays whole. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.length - 1;
    if (last >= 0 && lines[last].length + 1 + word.length <= width) lines[last] += ` ${word}`;
    else lines.push(word);
  }
  return lines;
}
