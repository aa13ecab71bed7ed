/** What the user's own `perf record` options already decide. */
import { InputError } from "../../util/errors.ts";

/** perf's short options that take a value, which may be attached, as in `-F99` and `-gF99`. */
const SHORT_WITH_VALUE: Record<string, string> = {
  c: "count",
  C: "cpu",
  D: "delay",
  e: "event",
  F: "freq",
  G: "cgroup",
  j: "branch-filter",
  k: "clockid",
  m: "mmap-pages",
  o: "output",
  p: "pid",
  r: "realtime",
  t: "tid",
  u: "uid",
};
/** Those whose value is optional, and so can only be attached. */
const SHORT_WITH_OPTIONAL_VALUE: Record<string, string> = { I: "intr-regs", S: "snapshot", z: "compression-level" };
const SHORT_FLAGS: Record<string, string> = { a: "all-cpus", B: "no-buildid", g: "g" };
const LONG_WITH_VALUE = new Set([...Object.values(SHORT_WITH_VALUE), "call-graph", "filter"]);

export class PerfOptions {
  private readonly values = new Map<string, string[]>();

  constructor(readonly words: string[]) {
    const rest = [...words];
    for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
      const [, name, value] = word.match(/^--([^=]+)(?:=(.*))?$/s) ?? [];
      if (name) this.add(name, value ?? (LONG_WITH_VALUE.has(name) ? rest.shift() : ""));
      else if (word.startsWith("-")) this.addShort(word, rest);
    }
  }

  /** Whether any of these options was given, by its long name. */
  has(...names: string[]): boolean {
    return names.some((name) => this.values.has(name));
  }

  all(name: string): string[] {
    return this.values.get(name) ?? [];
  }

  /** The value that perf will use. */
  last(name: string): string | undefined {
    return this.all(name).at(-1);
  }

  private add(name: string, value: string | undefined): void {
    if (value === undefined) throw new InputError(`perf's --${name} needs a value`);
    this.values.set(name, [...this.all(name), value]);
  }

  private addShort(word: string, rest: string[]): void {
    for (let at = 1; at < word.length; at++) {
      const [letter, attached] = [word[at], word.slice(at + 1)];
      const name = SHORT_WITH_VALUE[letter] ?? SHORT_WITH_OPTIONAL_VALUE[letter];
      this.add(name ?? SHORT_FLAGS[letter] ?? letter, letter in SHORT_WITH_VALUE ? attached || rest.shift() : attached);
      if (name) break;
    }
  }
}
