const TOKEN = /operator(?:\(\)|[-<=>]+)|\(anonymous namespace\)|\(\)|->|[^<>()o-]+|./gs;
/** Rust's `<T as Trait>::method`, Go's `main.(*T).method` and a JIT's `name (file)` have brackets that belong to the name. */
const BEFORE_ARGUMENTS = /(?:[^\s:(<.]|^operator<+)$/;

/**
 * A C++ or Rust name without the template arguments and parameters that lie inside `keptDepth` or more others. With a
 * `mark`, their brackets stay and hold it. A name whose brackets do not match stays whole.
 */
export function withoutArguments(name: string, keptDepth = 0, mark = ""): string {
  let short = "";
  let previous = "";
  let depth = 0;
  for (const [token] of name.matchAll(TOKEN)) {
    const mayOpen = depth > 0 || BEFORE_ARGUMENTS.test(previous);
    const opens = (token === "<" && mayOpen) || (token === "(" && (mayOpen || mark !== ""));
    const closes = (token === ">" || token === ")") && depth > 0;
    if (closes) depth--;
    if (depth === keptDepth && (opens || closes || (token === "()" && mayOpen))) {
      if (mark) short += opens ? token + mark : token;
    } else if (depth <= keptDepth) short += token;
    if (opens) depth++;
    previous = token;
  }
  return depth === 0 ? short : name;
}
