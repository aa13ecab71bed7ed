/** Short forms of names, for where the whole does not fit. */

const LONG_NAME = 40;

/** Drops a long C++ or Rust name's template arguments and parameters. */
export function briefName(name: string): string {
  if (name.length <= LONG_NAME) return name;
  let brief = "";
  let depth = 0;
  for (const [token] of name.matchAll(/operator(?:\(\)|[-<=>]+)|\(anonymous namespace\)|->|[^<>()o-]+|./gs)) {
    // Rust's `<T as Trait>::method` and a JIT's `name (file)` have brackets that belong to the name.
    const opens = (token === "<" || token === "(") && (depth > 0 || /(?:[^\s:(<]|operator<+)$/.test(brief.slice(-10)));
    if (opens) depth++;
    else if (depth === 0) brief += token;
    else if (token === ">" || token === ")") depth--;
  }
  return depth === 0 ? brief : name;
}

/** At most `room` characters. Leading namespaces go first, since the last part says the most. */
export function fitted(name: string, room: number): string {
  let text = name;
  while (text.length > room && text.includes("::")) text = text.slice(text.indexOf("::") + 2);
  return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}
