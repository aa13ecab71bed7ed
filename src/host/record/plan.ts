/** Turns what is known about the machine and the program into a `perf record` command line. */
import { basename } from "node:path";
import { NODE_FLAGS, type Runtime } from "../../plan/runtimes.ts";
import { byteSize } from "../byte-size.ts";
import { atLeast, type HostFacts, ringBytes } from "../machine/machine.ts";
import { callGraphOf, chooseMode, type ModeChoice } from "../program/mode.ts";
import type { ProgramSurvey } from "../program/survey.ts";
import type { PerfOptions } from "./perf-options.ts";

export interface Request {
  output: string;
  /** May be empty when a process is named. */
  command: string[];
  /** One pid, or several with commas. */
  pid?: string;
  perfOptions: PerfOptions;
}

/** What an earlier recording showed, which overrides the choices made from the binaries. */
export interface Tuning {
  mode?: ModeChoice;
  /** Divides the sampling rate. */
  slowdown?: number;
}

export interface Choice {
  /** Options for perf, or what is added to the command or its environment. */
  words: string[];
  reason: string;
}

export interface Plan {
  command: string[];
  environment: Record<string, string>;
  choices: Choice[];
  stacks: ModeChoice;
  notes: string[];
}

/** Just off round numbers, so that sampling does not fall in step with timers. */
const RATES = [999, 499, 199, 99, 49, 19, 9];
/** A ring buffer should take this long to fill, since perf may wait for a CPU or the disk. */
const RING_SECONDS = 0.1;
const FP_RING_BYTES = 2 << 20;

function userSpaceOnly(host: HostFacts): boolean {
  return host.access?.kernel !== "ok";
}

function kernelStacksOnly(given: PerfOptions): boolean {
  const events = given.all("event").flatMap((list) => list.split(","));
  return (
    given.has("kernel-callchains", "all-kernel") ||
    (events.length > 0 && events.every((event) => /[:/]p*kp*$/.test(event)))
  );
}

function stacksFor(given: PerfOptions, chosen: ModeChoice): ModeChoice {
  const [mode, size] = given.last("call-graph")?.split(",") ?? [given.has("g") ? "fp" : undefined];
  if (mode) return { mode: mode === "dwarf" ? mode : "fp", dumpSize: Number(size ?? 8192), reason: "your choice" };
  return kernelStacksOnly(given)
    ? { ...chosen, mode: "fp", reason: "only kernel stacks are wanted, and they need no stack copy" }
    : chosen;
}

function eventChoice(host: HostFacts, stacks: ModeChoice): Choice {
  const hardware = host.access?.hardware === "ok";
  // The depth that an event states is stored in the file, while the system's limit is not.
  const terms = stacks.mode === "fp" ? `/max-stack=${host.maxStack}/` : "";
  const modifier = userSpaceOnly(host) ? `${terms ? "" : ":"}u` : "";
  const reasons = [
    // perf's default is a precise event, whose address is older than the registers that the stack is unwound from.
    hardware ? "not a precise event, so the address and the stack agree" : "there are no hardware counters",
    ...(terms ? ["the deepest stacks that the kernel allows"] : []),
  ];
  return { words: ["-e", `${hardware ? "cycles" : "cpu-clock"}${terms}${modifier}`], reason: reasons.join("; ") };
}

function rateChoice(host: HostFacts, stacks: ModeChoice, ring: number, slowdown: number): Choice {
  const sustainable = stacks.mode === "dwarf" ? ring / stacks.dumpSize / RING_SECONDS : RATES[0];
  const limit = Math.min(RATES[0], sustainable, host.maxSampleRate) / slowdown;
  const rate = RATES.find((rate) => rate <= Math.ceil(limit)) ?? 1;
  const slow =
    slowdown > 1 ? "slower, as the last recording lost samples" : "as fast as the ring buffer and the kernel allow";
  return {
    words: ["-F", String(rate)],
    reason: rate === RATES[0] ? "a sample each millisecond, out of step with timers" : slow,
  };
}

function givenRingBytes(given: PerfOptions, pageSize: number): number | undefined {
  const [, count, unit] = given.last("mmap-pages")?.match(/^(\d+)([BKMG]?)/) ?? [];
  return count ? Number(count) * (unit ? 1024 ** "BKMG".indexOf(unit) : pageSize) : undefined;
}

function perfChoices(host: HostFacts, given: PerfOptions, stacks: ModeChoice, slowdown: number): Choice[] {
  const copies = stacks.mode === "dwarf";
  const ring = givenRingBytes(given, host.pageSize) ?? Math.min(ringBytes(host), copies ? Infinity : FP_RING_BYTES);
  const buildIds = host.perf?.buildIdMmap && atLeast(host.kernelRelease, 5, 12);
  // A rate would thin out a tracepoint's hits, of which perf records every one.
  const countsEveryHit = given.all("event").some(isTracepoint);
  const unless = (names: string[], choice: Choice | false | undefined): Choice[] =>
    choice && !given.has(...names) ? [choice] : [];
  return [
    ...unless(["call-graph", "g"], { words: ["--call-graph", callGraphOf(stacks)], reason: stacks.reason }),
    ...unless(["event"], eventChoice(host, stacks)),
    ...unless(
      ["user-callchains", "kernel-callchains"],
      userSpaceOnly(host) && { words: ["--user-callchains"], reason: "this process may not sample the kernel" },
    ),
    ...unless(["freq", "count"], !countsEveryHit && rateChoice(host, stacks, ring, slowdown)),
    ...unless(["mmap-pages"], {
      words: ["-m", String(ring / host.pageSize)],
      reason: `a ring buffer of ${byteSize(ring)} for each CPU, against lost samples`,
    }),
    ...unless(
      ["compression-level", "overwrite"],
      copies && host.perf?.zstd && { words: ["-z"], reason: "stack copies compress well" },
    ),
    ...unless(
      ["buildid-mmap", "no-buildid-mmap", "buildid-all", "no-buildid"],
      buildIds && { words: ["--buildid-mmap"], reason: "identifies every binary, in containers too" },
    ),
  ];
}

/** `sched:sched_switch`, as opposed to `cycles:u`. */
export function isTracepoint(event: string): boolean {
  return /\w:(?![ukhpPGHSDIWeb]+(,|$))[a-z_*]/i.test(event);
}

function addJitSettings(plan: Plan, request: Request, { id, variable, value, effect }: Runtime): string[] {
  const [program, ...args] = request.command;
  if (request.pid) {
    plan.notes.push(`${id} functions get names only if the process was started with ${variable}='${value}'`);
  } else if (id === "node" && /^node(js)?$/.test(basename(program))) {
    // Only the command line can switch off the log file that comes with the map.
    const flags = [...NODE_FLAGS, "--no-logfile-per-isolate", "--logfile=/dev/null"];
    plan.choices.push({ words: [NODE_FLAGS[0]], reason: "names JavaScript functions, with the node flags after it" });
    return [program, ...flags, ...args];
  } else {
    const own = process.env[variable];
    // Later options win, so the user's come last. A plain switch of theirs stays as it is.
    plan.environment[variable] = own === undefined ? value : value === "1" ? own : `${value} ${own}`;
    plan.choices.push({ words: [variable], reason: effect });
  }
  return request.command;
}

export function planRecording(host: HostFacts, program: ProgramSurvey, request: Request, tuning: Tuning = {}): Plan {
  const given = request.perfOptions;
  const stacks = stacksFor(given, tuning.mode ?? chooseMode(program));
  const choices = perfChoices(host, given, stacks, tuning.slowdown ?? 1);
  const options = [...choices.flatMap((choice) => choice.words), ...given.words, "-o", request.output];
  const notes = program.missing.map((name) => `${name} could not be read, so the choices leave it out`);
  const plan: Plan = { command: [], environment: {}, choices, stacks, notes };
  // Python's trampolines have no unwind tables, so in DWARF mode they would cut every stack short.
  const runtime = program.runtime?.id === "python" && stacks.mode === "dwarf" ? undefined : program.runtime;
  const command = runtime ? addJitSettings(plan, request, runtime) : request.command;
  plan.command = [
    "perf",
    "record",
    ...options,
    ...(request.pid ? ["-p", request.pid] : []),
    ...(command.length ? ["--", ...command] : []),
  ];
  return plan;
}
