/** The language of `--when`: C's comparisons and logic over integers and strings. It is parsed, never run as code. */
import { constants } from "node:os";
import { InputError } from "../../../util/errors.ts";
import { ERRNO_NAMES } from "../kernel/errno.ts";

/** Undefined stands for a value that could not be read. It spreads through operators unless the other side decides. */
export type Value = bigint | string | undefined;
type Lookup = (name: string) => Value;

export interface Condition {
  holds(lookup: Lookup): boolean | undefined;
}

export interface Vocabulary {
  variables: Map<string, "integer" | "string">;
  constants: Map<string, bigint>;
}

interface Term {
  kind: "integer" | "string";
  evaluate(lookup: Lookup): Value;
}

const MAX_TOKENS = 500;
const TOKEN = /\s*(0[xX][\da-fA-F]+\b|\d+\b|[A-Za-z_]\w*|"(?:[^"\\]|\\.)*"|&&|\|\||[<>=!]=|\S)/gy;
/** Loosest first. Unlike C's, `&` binds tighter than `==`, which is what `flags & 4 == 4` is meant to say. */
const LEVELS = [["||"], ["&&"], ["==", "!=", "<", "<=", ">", ">="], ["|"], ["&"], ["+", "-"], ["*", "%"]];
const COMPARISONS = LEVELS[2];

const truth = (holds: boolean): bigint => (holds ? 1n : 0n);
const ARITHMETIC: Record<string, (left: bigint, right: bigint) => Value> = {
  "<": (a, b) => truth(a < b),
  "<=": (a, b) => truth(a <= b),
  ">": (a, b) => truth(a > b),
  ">=": (a, b) => truth(a >= b),
  "|": (a, b) => a | b,
  "&": (a, b) => a & b,
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "%": (a, b) => (b === 0n ? undefined : a % b),
};

const BUILT_IN = new Map<string, bigint>([
  ...Object.entries(constants.errno).map(([name, errno]): [string, bigint] => [name, BigInt(errno)]),
  ...[...ERRNO_NAMES].map(([errno, name]): [string, bigint] => [name, BigInt(errno)]),
  ["NULL", 0n],
  ["nullptr", 0n],
  ["false", 0n],
  ["true", 1n],
]);

function truthOf(value: Value): boolean | undefined {
  return value === undefined ? undefined : value !== 0n;
}

function apply(operator: string, left: Value, right: Value): Value {
  if (operator === "&&" || operator === "||") {
    const decisive = operator === "||";
    if (truthOf(left) === decisive || truthOf(right) === decisive) return truth(decisive);
    return left === undefined || right === undefined ? undefined : truth(!decisive);
  }
  if (left === undefined || right === undefined) return undefined;
  if (operator === "==" || operator === "!=") {
    // A string variable holds 0 when its pointer is null, so `name == NULL` and `name == "x"` both have answers.
    return truth((left === right) === (operator === "=="));
  }
  return ARITHMETIC[operator](left as bigint, right as bigint);
}

class Parser {
  private readonly tokens: string[];
  private at = 0;

  constructor(
    text: string,
    private readonly vocabulary: Vocabulary,
  ) {
    this.tokens = [...text.matchAll(TOKEN)].map((match) => match[1]);
    if (this.tokens.length > MAX_TOKENS) this.fail(`it has more than ${MAX_TOKENS} words`);
  }

  whole(): Term {
    const term = this.binary(0);
    const extra = this.tokens[this.at];
    if (extra !== undefined) this.fail(extra === "=" ? "use == to compare" : `expected an operator, found ${extra}`);
    return term;
  }

  private binary(level: number): Term {
    if (level === LEVELS.length) return this.unary();
    let term = this.binary(level + 1);
    for (let count = 0; LEVELS[level].includes(this.tokens[this.at]); count++) {
      if (count > 0 && LEVELS[level] === COMPARISONS) this.fail("join comparisons with &&");
      const operator = this.tokens[this.at++];
      term = this.combine(operator, term, this.binary(level + 1));
    }
    return term;
  }

  private combine(operator: string, left: Term, right: Term): Term {
    if (operator in ARITHMETIC && (left.kind === "string" || right.kind === "string")) {
      this.fail(`${operator} does not apply to a string`);
    }
    return { kind: "integer", evaluate: (lookup) => apply(operator, left.evaluate(lookup), right.evaluate(lookup)) };
  }

  private unary(): Term {
    const token = this.tokens[this.at++] ?? this.fail("it ends where a value should be");
    if (token === "-") return this.combine("-", literal(0n), this.unary());
    if (token === "!") return this.combine("==", this.unary(), literal(0n));
    if (token === "(") {
      const term = this.binary(0);
      return this.tokens[this.at++] === ")" ? term : this.fail("a ( is not closed");
    }
    if (/^(0x[\da-f]+|0|[1-9]\d*)$/i.test(token)) return literal(BigInt(token));
    if (/^0[0-7]+$/.test(token)) return literal(BigInt(`0o${token}`));
    if (/^".*"$/s.test(token)) return literal(token.slice(1, -1).replace(/\\(.)/g, unescaped));
    return /^[A-Za-z_]/.test(token) ? this.named(token) : this.fail(`expected a value, found ${token}`);
  }

  private named(name: string): Term {
    const kind = this.vocabulary.variables.get(name);
    if (kind) return { kind, evaluate: (lookup) => lookup(name) };
    const known = [...this.vocabulary.variables.keys()].join(", ") || "none";
    const value = this.vocabulary.constants.get(name) ?? BUILT_IN.get(name);
    return value === undefined
      ? this.fail(`${name} is not among the values that can be read (${known})`)
      : literal(value);
  }

  private fail(problem: string): never {
    throw new InputError(`bad --when condition: ${problem}`);
  }
}

function unescaped(_escape: string, letter: string): string {
  return { n: "\n", t: "\t", r: "\r" }[letter] ?? letter;
}

function literal(value: bigint | string): Term {
  return { kind: typeof value === "string" ? "string" : "integer", evaluate: () => value };
}

export function parseCondition(text: string, vocabulary: Vocabulary): Condition {
  const term = new Parser(text, vocabulary).whole();
  return { holds: (lookup) => truthOf(term.evaluate(lookup)) };
}
