type Paint = (text: string) => string;

export type Style = Record<"bold" | "dim" | "red" | "green" | "yellow" | "blue" | "cyan", Paint> & {
  /** Columns to wrap prose at. */
  width: number;
};

const WIDEST = 100;
const NARROWEST = 60;

/** Colours only on a terminal, and never under `NO_COLOR`. */
export function styleFor(stream: NodeJS.WriteStream): Style {
  const coloured = Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  const paint =
    (on: number, off = 39): Paint =>
    (text) =>
      coloured && text ? `\x1b[${on}m${text}\x1b[${off}m` : text;
  return {
    bold: paint(1, 22),
    dim: paint(2, 22),
    red: paint(31),
    green: paint(32),
    yellow: paint(33),
    blue: paint(34),
    cyan: paint(36),
    width: Math.max(NARROWEST, Math.min(stream.columns || WIDEST, WIDEST)),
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
