const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Escapes control and direction characters, so that a name from a recording cannot drive a terminal. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** One word for a shell. A word with control characters takes the `$'...'` form, which stays printable. */
export function shellWord(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  // Bytes need no locale. A shell that lacks this form would take `\'` for the end of the quotes.
  const asBytes = (character: string): string => Buffer.from(character).toString("hex").replace(/../g, "\\x$&");
  return `$'${word.replace(/['\\]/g, asBytes).replace(UNPRINTABLE, asBytes)}'`;
}

export function shellCommand(words: readonly string[]): string {
  return words.map(shellWord).join(" ");
}

export function grouped(count: number): string {
  // Intl takes tens of milliseconds to start.
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** "1 sample", "2,089 samples". */
export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Rounds so that only none is 0% and only all is 100%. */
export function percent(part: number, whole: number): string {
  if (part === 0 || whole === 0) return "0%";
  if (part === whole) return "100%";
  const share = (100 * part) / whole;
  if (share < 0.05) return "<0.1%";
  return share > 99.9 && share < 100 ? ">99.9%" : `${share.toFixed(1)}%`;
}

/** JSON that is safe on a terminal: `JSON.stringify` leaves some control characters as they are. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value).replace(UNPRINTABLE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The last part of a path. Pages run this too, so it is not Node's. */
export function basename(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
