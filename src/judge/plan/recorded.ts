/** The plan that a recording was made with. */
import { basename } from "node:path";
import type { Capture } from "../../import/capture/capture.ts";
import type { EventInfo } from "../../profile/recording-info.ts";
import { type PerfOption, parsePerfArguments } from "./arguments.ts";
import { isTracepoint, parseEvents } from "./events.ts";
import { planOf } from "./parse.ts";
import type { Plan } from "./plan.ts";

export const UNKNOWN_COMMAND = "YOUR_COMMAND";
const UNKNOWN_DURATION = ["sleep", "10"];
/** perf's own helper event, and the names that we make up for events that a cut file does not describe. */
const NOT_TO_ASK_FOR = /^(dummy|sleeping-threads|type-\d|tracepoint-\d|breakpoint)/;

export function recordedPlan(capture: Pick<Capture, "info" | "modules">, pageSize: number): Plan {
  const { commandLine = [] } = capture.info;
  const at = commandLine.indexOf("record");
  // The first word is whatever ran: perf under any name, or the loader. Android's simpleperf has other options.
  if (at < 1 || basename(commandLine[0]).includes("simpleperf")) return evidentPlan(capture, pageSize);
  const { options, workload } = parsePerfArguments(commandLine.slice(at + 1));
  return planOf(options, workload, pageSize).with({
    subcommand: commandLine.slice(1, at + 1),
    keepsFiles: commandLine[0] === "stackproof",
  });
}

/** Text and killed recordings have no command line, and perf 7.2 stores only its own path. The events tell the most. */
function evidentPlan({ info, modules }: Pick<Capture, "info" | "modules">, pageSize: number): Plan {
  const isKnown = ({ name, opened }: EventInfo): boolean =>
    !NOT_TO_ASK_FOR.test(name) && (opened !== undefined || parseEvents(name).some(isTracepoint));
  const events = info.events.filter(isKnown);
  const [main = info.events[0]] = events;
  const pids = new Set(modules.flatMap(({ kind, mapping }) => (kind === "file" && mapping ? mapping.pid : [])));
  const target = main?.opened?.target;
  const tasks = { name: "-p", value: pids.size === 1 ? `${[...pids]}` : "PID" };
  const attachment = target === "cpus" ? { name: "-a" } : target === "tasks" && tasks;
  const options = [
    ...events.map(({ name }) => ({ name: "-e", value: name })),
    ...(main ? optionsOf(main) : []),
    ...(attachment ? [attachment] : []),
  ];
  return planOf(options, attachment ? UNKNOWN_DURATION : [UNKNOWN_COMMAND], pageSize);
}

function optionsOf({ userStacks, kernelStacks, dumpSize, monotonic, opened }: EventInfo): PerfOption[] {
  const mode = userStacks === "dwarf" && dumpSize > 0 ? `dwarf,${dumpSize}` : userStacks;
  const options: (PerfOption | false | undefined)[] = [
    mode !== "none" && { name: "--call-graph", value: mode },
    mode !== "none" && opened && !kernelStacks && { name: "--user-callchains" },
    monotonic && { name: "-k", value: "mono" },
    opened && opened.rate > 1 && { name: opened.isFrequency ? "-F" : "-c", value: `${opened.rate}` },
  ];
  return options.filter((option) => !!option);
}
