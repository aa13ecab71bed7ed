/** Reads a plan from `perf record`'s options. */
import { longNameOf, type PerfOption } from "./arguments.ts";
import { parseEvents, termOf, withoutTerms } from "./events.ts";
import { type EventOption, Plan, type PlanFields, type Stacks } from "./plan.ts";

const DEFAULT_DUMP = 8192;
/** These apply to the event before them. */
const EVENT_OPTIONS = ["filter", "exclude-perf", "cgroup"];

/** A value that is not understood stays among the other options, for perf to take or refuse. */
export function planOf(options: readonly PerfOption[], workload: readonly string[], pageSize: number): Plan {
  const eventOptions: EventOption[] = [];
  const others: PerfOption[] = [];
  const fields: PlanFields = { subcommand: ["record"], eventOptions, others, pids: [], workload };
  for (const option of options) {
    const name = longNameOf(option);
    const last = eventOptions.at(-1);
    if (name === "event" && option.value) eventOptions.push({ events: parseEvents(option.value), options: [] });
    else if (last && EVENT_OPTIONS.includes(name)) last.options = [...last.options, option];
    else {
      const modelled = fieldsOf(name, option.value ?? "", fields, pageSize);
      if (modelled) Object.assign(fields, modelled);
      else others.push(option);
    }
  }
  return withSharedDepth(new Plan(fields));
}

function fieldsOf(name: string, value: string, sofar: PlanFields, pageSize: number): Partial<PlanFields> | undefined {
  const number = /^[1-9]\d{0,14}$/.test(value) ? Number(value) : undefined;
  switch (name) {
    case "g":
      // It gives way to `--call-graph`, whichever comes first.
      return { stacks: sofar.stacks ?? { mode: "fp" } };
    case "call-graph": {
      const stacks = stacksOf(value);
      return stacks && { stacks };
    }
    case "user-callchains":
      return { chains: "user" };
    case "kernel-callchains":
      return { chains: "kernel" };
    case "freq":
      return number ? { rate: { hertz: number } } : undefined;
    case "count":
      return number ? { rate: { period: number } } : undefined;
    case "mmap-pages": {
      const [, count, unit] = /^([1-9]\d{0,9})([BKMG]?)$/.exec(value) ?? [];
      return count ? { ringBytes: Number(count) * (unit ? 1024 ** "BKMG".indexOf(unit) : pageSize) } : undefined;
    }
    case "output":
      // A pasted command must not pour a recording into the terminal.
      return { output: value === "-" ? undefined : value };
    case "pid":
      return /^\d+(,\d+)*$/.test(value) ? { pids: value.split(",").map(Number) } : undefined;
    default:
      return undefined;
  }
}

function stacksOf(value: string): Stacks | undefined {
  const [, mode, size] = /^(fp|dwarf|lbr)(?:,(\d+))?$/.exec(value) ?? [];
  if (mode === "dwarf") return { mode, dumpSize: Number(size ?? DEFAULT_DUMP) };
  if (mode === "fp") return { mode, depth: size ? Number(size) : undefined };
  return mode === "lbr" ? { mode } : undefined;
}

/** A depth that every event states belongs to the mode, and goes when that changes. */
function withSharedDepth(plan: Plan): Plan {
  const depths = new Set(plan.events.map((event) => termOf(event, "max-stack")));
  const depth = depths.size === 1 ? Number([...depths][0]) : 0;
  const { stacks } = plan.fields;
  if (stacks?.mode !== "fp") return plan;
  if (depth)
    return plan.withEachEvent((event) => withoutTerms(event, ["max-stack"])).with({ stacks: { mode: "fp", depth } });
  return depths.size > 1 ? plan.with({ stacks: { mode: "fp" } }) : plan;
}
