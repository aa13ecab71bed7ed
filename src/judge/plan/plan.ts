/** The model of a recording's options. `record` runs one, and a cure is the recording's own with one thing changed. */

import type { Recipe } from "../../binary/runtimes/runtime.ts";
import { shellCommand } from "../../util/text.ts";
import { longNameOf, type PerfOption, parsePerfOptions, wordsOf } from "./arguments.ts";
import { isEverySwitch, type PlannedEvent, printEvents, withoutGroups, withoutTerms, withTerm } from "./events.ts";
import { withSetting } from "./workload.ts";

/** The most stack that fits in a sample. */
export const MAX_DUMP = 65528;

/** `depth` is stated in each event, and so stored in the file. Without it the kernel's limit holds. */
export type Stacks = { mode: "fp"; depth?: number } | { mode: "dwarf"; dumpSize: number } | { mode: "lbr" };

export type Rate = { hertz: number } | { period: number };

/** One `-e`, with the options that apply to it alone, such as `--filter`. */
export interface EventOption {
  events: readonly PlannedEvent[];
  options: readonly PerfOption[];
}

/** What is undefined or empty is left to perf. */
export interface PlanFields {
  /** `record`, or such as `sched record`, which chooses events of its own. */
  subcommand: readonly string[];
  stacks?: Stacks;
  eventOptions: readonly EventOption[];
  /** Only this part of each stack is taken. */
  chains?: "user" | "kernel";
  rate?: Rate;
  /** For each CPU. */
  ringBytes?: number;
  /** The options that the model has no opinion on. */
  others: readonly PerfOption[];
  output?: string;
  pids: readonly number[];
  /** With the runtime's flags and variables, so that the recording's header keeps them. */
  workload: readonly string[];
  asRoot?: boolean;
  /** It is for `stackproof record`, which takes perf's options, and keeps the files that perf would lose. */
  keepsFiles?: boolean;
}

/** Any of these on an event overrides `--call-graph`: `max-stack` alone makes perf take no stack copy. */
const STACK_TERMS = ["call-graph", "stack-size", "max-stack"];
const RATE_TERMS = ["freq", "period"];
const WIDE_TARGETS = ["all-cpus", "cpu", "uid", "cgroup"];

export class Plan {
  constructor(readonly fields: Readonly<PlanFields>) {}

  get events(): PlannedEvent[] {
    return withoutGroups(this.fields.eventOptions.flatMap(({ events }) => events));
  }

  /** It samples whatever runs on some CPUs, or for a user or a cgroup. */
  get isSystemWide(): boolean {
    return this.has(...WIDE_TARGETS) || (this.fields.workload.length === 0 && !this.attaches);
  }

  /** It samples tasks that are running already, and its workload only says for how long. */
  get attaches(): boolean {
    return this.fields.pids.length > 0 || this.has("pid", "tid");
  }

  /** Whether any of these is among the other options, by its long name. */
  has(...names: string[]): boolean {
    return names.some((name) => this.option(name));
  }

  option(name: string): PerfOption | undefined {
    const all = [...this.fields.eventOptions.flatMap(({ options }) => options), ...this.fields.others];
    return all.findLast((option) => longNameOf(option) === name);
  }

  with(changes: Partial<PlanFields>): Plan {
    return new Plan({ ...this.fields, ...changes });
  }

  withEvents(events: readonly PlannedEvent[]): Plan {
    return this.with({ eventOptions: events.length ? [{ events, options: [] }] : [] });
  }

  withEachEvent(change: (event: PlannedEvent) => PlannedEvent): Plan {
    const { eventOptions } = this.fields;
    return this.with({
      eventOptions: eventOptions.map((option) => ({ ...option, events: option.events.map(change) })),
    });
  }

  /** For every event, and in user space too. */
  withStacks(stacks: Stacks): Plan {
    const { chains } = this.fields;
    const plain = this.withEachEvent((event) => withoutTerms(event, STACK_TERMS));
    return plain.with({ stacks, chains: chains === "kernel" ? undefined : chains });
  }

  withRate(rate: Rate): Plan {
    return this.withEachEvent((event) => (isEverySwitch(event) ? event : withoutTerms(event, RATE_TERMS))).with({
      rate,
    });
  }

  /** In place of any option of the same name. */
  withOption(option: PerfOption): Plan {
    const rest = this.without(longNameOf(option));
    return rest.with({ others: [...rest.fields.others, option] });
  }

  without(...names: string[]): Plan {
    return this.with({ others: this.fields.others.filter((option) => !names.includes(longNameOf(option))) });
  }

  /** A runtime's settings, and its mode. */
  withRecipe(recipe: Recipe): Plan {
    const set = this.withSettings(recipe);
    if (this.fields.stacks?.mode === recipe.mode) return set;
    return set.withStacks(recipe.mode === "fp" ? { mode: "fp" } : { mode: "dwarf", dumpSize: MAX_DUMP });
  }

  /** A runtime's flags, variables and options for perf, where they are not set yet. */
  withSettings({ environment, perfOptions }: Recipe): Plan {
    const wanted = perfOptions.flatMap(({ words }) => parsePerfOptions(words));
    const others = [...this.fields.others, ...wanted.filter((option) => !this.has(longNameOf(option)))];
    const { workload } = this.fields;
    // A process that is running already cannot be given any.
    const starts = !this.attaches && workload.length > 0;
    return this.with({ others, workload: starts ? environment.reduce(withSetting, workload) : workload });
  }

  /** The options, by the field that they come from. */
  optionWords(): Record<"stacks" | "events" | "chains" | "rate" | "ring" | "others" | "output" | "pids", string[]> {
    const { stacks, eventOptions, chains, rate, ringBytes, others, output, pids } = this.fields;
    const depth = stacks?.mode === "fp" ? stacks.depth : undefined;
    const withDepth = (event: PlannedEvent): PlannedEvent => (depth ? withTerm(event, `max-stack=${depth}`) : event);
    return {
      // Only newer versions of perf take a depth here.
      stacks: stacks ? ["--call-graph", callGraphOf(stacks) + (depth && !eventOptions.length ? `,${depth}` : "")] : [],
      events: eventOptions.flatMap(({ events, options }) => [
        "-e",
        printEvents(events.map(withDepth)),
        ...options.flatMap(wordsOf),
      ]),
      chains: chains ? [`--${chains}-callchains`] : [],
      rate: !rate ? [] : "hertz" in rate ? ["-F", String(rate.hertz)] : ["-c", String(rate.period)],
      ring: ringBytes ? ["-m", sizeOf(ringBytes)] : [],
      others: others.flatMap(wordsOf),
      output: output === undefined ? [] : ["-o", output],
      pids: pids.length ? ["-p", pids.join(",")] : [],
    };
  }

  command(): string[] {
    const { asRoot, keepsFiles, subcommand, workload } = this.fields;
    const options = Object.values(this.optionWords()).flat();
    return [
      ...(asRoot ? ["sudo"] : []),
      keepsFiles ? "stackproof" : "perf",
      ...subcommand,
      ...options,
      ...(workload.length ? ["--"] : []),
      ...workload,
    ];
  }

  equals(other: Plan): boolean {
    return `${this}` === `${other}`;
  }

  /** Quoted for a shell. */
  toString(): string {
    return shellCommand(this.command());
  }
}

/** The argument for perf's `--call-graph`. */
export function callGraphOf(stacks: Stacks): string {
  return stacks.mode === "dwarf" ? `dwarf,${stacks.dumpSize}` : stacks.mode;
}

/** With a unit, it means the same whatever the size of a page. */
function sizeOf(bytes: number): string {
  return bytes % 2 ** 20 === 0 ? `${bytes / 2 ** 20}M` : `${Math.ceil(bytes / 2 ** 10)}K`;
}
