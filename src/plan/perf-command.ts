/** The recording's own `perf record` command line, changed so that it can be pasted as a cure. */
import { basename } from "node:path";
import { shellCommand } from "../util/text.ts";
import { type PerfOption, parsePerfArguments } from "./perf-arguments.ts";

/** The most stack that fits in a sample. */
export const MAX_DUMP = 65528;
const CALL_GRAPH_OPTIONS = ["-g", "--call-graph", "--kernel-callchains"];

export class PerfCommand {
  private constructor(
    private readonly options: readonly PerfOption[],
    private readonly workload: readonly string[],
    /** `record`, or such as `sched record`, which chooses events of its own. */
    private readonly subcommand: readonly string[] = ["record"],
  ) {}

  /** Without a recorded command line, the result has a placeholder for the program. */
  static of(commandLine: readonly string[] | undefined): PerfCommand {
    const at = commandLine?.indexOf("record") ?? -1;
    if (!commandLine || at < 1 || !basename(commandLine[0]).startsWith("perf")) {
      return new PerfCommand([{ name: "-g" }], ["YOUR_COMMAND"]);
    }
    const { options, workload } = parsePerfArguments(commandLine.slice(at + 1));
    // A pasted command must not pour a recording into the terminal.
    const toTerminal = ({ name, value }: PerfOption): boolean =>
      (name === "-o" || name === "--output") && value === "-";
    return new PerfCommand(
      options.filter((option) => !toTerminal(option)),
      workload,
      commandLine.slice(1, at + 1),
    );
  }

  /** `mode` is a value of `--call-graph`. */
  withCallGraph(mode: string): PerfCommand {
    const option = mode === "fp" ? { name: "-g" } : { name: "--call-graph", value: mode };
    return this.withoutEventTerms(/^(call-graph|stack-size)=/).replacing(CALL_GRAPH_OPTIONS, option);
  }

  /** Sets the limit on each event that the command names, or else adds `event` with it. */
  withMaxStack(depth: number, event: string): PerfCommand {
    const options = this.withoutEventTerms(/^max-stack=/).options.map(withoutDepth);
    const named = options.some(isEvent) ? options : [{ name: "-e", value: event }, ...options];
    return this.withOptions(
      named.map((option) =>
        isEvent(option) ? { ...option, value: withTerm(option.value ?? "", `max-stack=${depth}`) } : option,
      ),
    );
  }

  /** Adds an option in place of any of the given names. */
  replacing(names: readonly string[], option: PerfOption): PerfCommand {
    return this.withOptions([option, ...this.options.filter(({ name }) => !names.includes(name))]);
  }

  valueOf(...names: string[]): string | undefined {
    return this.options.findLast(({ name }) => names.includes(name))?.value;
  }

  toString(): string {
    const options = this.options.flatMap(({ name, value }) => (value === undefined ? [name] : [name, value]));
    return shellCommand([
      "perf",
      ...this.subcommand,
      ...options,
      ...(this.workload.length ? ["--", ...this.workload] : []),
    ]);
  }

  private withoutEventTerms(unwanted: RegExp): PerfCommand {
    const strip = (_: string, terms: string): string => `/${terms.split(",").filter((term) => !unwanted.test(term))}/`;
    const options = this.options.map((option) =>
      isEvent(option) ? { ...option, value: option.value?.replace(/\/([^/]*)\//g, strip) } : option,
    );
    return this.withOptions(options);
  }

  private withOptions(options: readonly PerfOption[]): PerfCommand {
    return new PerfCommand(options, this.workload, this.subcommand);
  }
}

/** `--call-graph fp,16` sets a depth limit too. */
function withoutDepth(option: PerfOption): PerfOption {
  return option.name === "--call-graph" && option.value?.startsWith("fp,") ? { ...option, value: "fp" } : option;
}

function isEvent({ name }: PerfOption): boolean {
  return name === "-e" || name === "--event";
}

/** Leaves lists, groups and breakpoints alone: without a term of their own, events take the sysctl's value. */
function withTerm(event: string, term: string): string {
  if (event.startsWith("mem:")) return event;
  const withTerms = /^([^/{,]+)\/([^/]*)\/(\w*)$/.exec(event);
  if (withTerms) return `${withTerms[1]}/${[withTerms[2], term].filter(Boolean)}/${withTerms[3]}`;
  const plain = /^([^/{,]+?)(?::([ukhpPGHSDIWe]{1,6}))?$/.exec(event);
  return plain ? `${plain[1]}/${term}/${plain[2] ?? ""}` : event;
}
