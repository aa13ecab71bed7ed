/** The syntax of `perf record`'s options. */

export interface PerfOption {
  /** With its dashes: one letter, or the full long name. */
  name: string;
  /** For an option that needs a value. An optional value stays attached to the name. */
  value?: string;
}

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
/** These take a value only when it is attached. */
const SHORT_WITH_OPTIONAL_VALUE: Record<string, string> = { I: "intr-regs", S: "snapshot", z: "compression-level" };
const LONG_NAMES: Record<string, string> = {
  ...SHORT_WITH_VALUE,
  ...SHORT_WITH_OPTIONAL_VALUE,
  a: "all-cpus",
  B: "no-buildid",
  i: "no-inherit",
  N: "no-buildid-cache",
};
const LONG_WITH_VALUE = [
  ...Object.values(SHORT_WITH_VALUE),
  ...`affinity call-graph clang-opt clang-path control filter max-size mmap-flush num-thread-synthesize off-cpu-thresh
    proc-map-timeout setup-filter switch-max-files switch-output-event synth vmlinux`.split(/\s+/),
];
const LOOK_ABBREVIATED = ["switch-output", "off-cpu"];

/** Splits the words after `record` into options and the command to run. */
export function parsePerfArguments(words: readonly string[]): { options: PerfOption[]; workload: string[] } {
  const rest = [...words];
  const options: PerfOption[] = [];
  while (rest[0]?.startsWith("-") && rest[0] !== "-") {
    const word = rest.shift() as string;
    if (word === "--") break;
    options.push(...(word.startsWith("--") ? [longOption(word, rest)] : shortOptions(word, rest)));
  }
  return { options, workload: rest };
}

/** For words that hold no command. A stray word is the value of an option that this perf has and we do not know. */
export function parsePerfOptions(words: readonly string[]): PerfOption[] {
  const { options, workload } = parsePerfArguments(words);
  if (workload.length === 0) return options;
  const [stray, ...rest] = workload;
  return [...options, { name: stray }, ...parsePerfOptions(rest)];
}

export function wordsOf({ name, value }: PerfOption): string[] {
  return value === undefined ? [name] : [name, value];
}

/** Without dashes; a letter that has no long form stands for itself. */
export function longNameOf({ name }: PerfOption): string {
  if (!name.startsWith("-")) return "";
  return name.startsWith("--") ? name.slice(2).replace(/=.*/s, "") : (LONG_NAMES[name[1]] ?? name[1]);
}

export function lacksValue(option: PerfOption): boolean {
  return option.value === undefined && LONG_WITH_VALUE.includes(longNameOf(option));
}

function longOption(word: string, rest: string[]): PerfOption {
  const given = longNameOf({ name: word });
  const attached = word.includes("=") ? word.slice(word.indexOf("=") + 1) : undefined;
  // perf accepts any abbreviation that fits one option alone.
  const full = LONG_WITH_VALUE.includes(given) ? given : LONG_WITH_VALUE.find((known) => known.startsWith(given));
  return full && !LOOK_ABBREVIATED.includes(given)
    ? { name: `--${full}`, value: attached ?? rest.shift() }
    : { name: word };
}

/** `-agF99` is three options. */
function shortOptions(word: string, rest: string[]): PerfOption[] {
  const options: PerfOption[] = [];
  for (let at = 1; at < word.length; at++) {
    const [letter, attached] = [word[at], word.slice(at + 1)];
    if (letter in SHORT_WITH_VALUE) return [...options, { name: `-${letter}`, value: attached || rest.shift() }];
    if (letter in SHORT_WITH_OPTIONAL_VALUE) return [...options, { name: `-${letter}${attached}` }];
    options.push({ name: `-${letter}` });
  }
  return options;
}
