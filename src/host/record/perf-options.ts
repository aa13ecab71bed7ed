/** What the user's own `perf record` options already decide. */
import { lacksValue, longNameOf, type PerfOption, parsePerfArguments } from "../../plan/perf-arguments.ts";
import { InputError } from "../../util/errors.ts";

export class PerfOptions {
  private readonly options: PerfOption[] = [];

  constructor(readonly words: string[]) {
    // A stray word is the value of an option that this perf has and we do not know.
    for (let rest = words; rest.length > 0; ) {
      const { options, workload } = parsePerfArguments(rest);
      this.options.push(...options);
      rest = workload.slice(1);
    }
    const incomplete = this.options.find(lacksValue);
    if (incomplete) throw new InputError(`perf's --${longNameOf(incomplete)} needs a value`);
  }

  /** Whether any of these options was given, by its long name. */
  has(...names: string[]): boolean {
    return this.options.some((option) => names.includes(longNameOf(option)));
  }

  all(name: string): string[] {
    return this.options.filter((option) => longNameOf(option) === name).map(({ value = "" }) => value);
  }

  /** The value that perf will use. */
  last(name: string): string | undefined {
    return this.all(name).at(-1);
  }
}
