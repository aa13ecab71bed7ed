/** Turns a plan into the events for our own recorder to open, if it knows all of the plan's options. */
import { EventType, eventByName } from "../../import/perf-data/event-names.ts";
import { AttrField, ReadFormat, SampleField } from "../../import/perf-data/format.ts";
import { longNameOf } from "../../judge/plan/arguments.ts";
import { isClock, isEverySwitch, type PlannedEvent, printEvents, termOf } from "../../judge/plan/events.ts";
import { MAX_DUMP, type Plan } from "../../judge/plan/plan.ts";
import type { HostFacts } from "../machine/machine.ts";
import { Attribute } from "../recorder/attribute.ts";
import type { EventRequest } from "../recorder/protocol.ts";
import { tracepointId } from "./tracepoints.ts";

/** Those that our recorder follows, and those that only matter to perf. */
const KNOWN_OPTIONS = new Set(
  `tid no-inherit switch-events timestamp-filename no-buildid no-buildid-cache
   compression-level buildid-mmap buildid-all no-bpf-event q quiet T timestamp`.split(/\s+/),
);
const KNOWN_TERM = /^(period|freq|max-stack)=[1-9]\d{0,14}$/;
const PERFS_HERTZ = 4000;
/** By perf's numbers. x86's are the general registers, the instruction pointer and the flags. */
const ALL_REGISTERS: Record<string, number> = { x64: 0xff_03ff, arm64: 2 ** 33 - 1 };
const AARCH64_LINK_REGISTER = 2 ** 30;

function knowsOptions(plan: Plan): boolean {
  const { subcommand, stacks, eventOptions, others } = plan.fields;
  const isKnown = ({ name, value = "" }: (typeof others)[number]): boolean =>
    longNameOf({ name }) === "clockid"
      ? /^(mono|monotonic|clock_monotonic|1)$/i.test(value)
      : KNOWN_OPTIONS.has(longNameOf({ name }));
  return (
    subcommand.length === 1 &&
    !plan.isSystemWide &&
    stacks?.mode !== "lbr" &&
    others.every(isKnown) &&
    eventOptions.every(({ events, options }) => options.length === 0 && events.every(({ members }) => !members))
  );
}

/** Undefined if the plan needs perf. */
export function eventRequests(plan: Plan, host: HostFacts): EventRequest[] | undefined {
  if (!knowsOptions(plan) || plan.events.length === 0) return undefined;
  const requests: EventRequest[] = [];
  for (const event of plan.events) {
    const attribute = attributeOf(event, plan, host);
    if (!attribute) return undefined;
    if (requests.length === 0) trackTasks(attribute, plan);
    // The first event carries the records that time the waits, so it is never turned off.
    const isForWaits = requests.length > 0 && isEverySwitch(event) && plan.has("switch-events");
    // As perf does for a user who may not sample the kernel.
    const modifiers = attribute.has("excludeKernel") ? "u" : event.modifiers;
    requests.push({ name: printEvents([{ ...event, modifiers }]), attribute: attribute.bytes, isForWaits });
  }
  return requests;
}

function attributeOf(event: PlannedEvent, plan: Plan, host: HostFacts): Attribute | undefined {
  const { name, terms = [], modifiers } = event;
  const tracepoint = isEverySwitch(event) && plan.has("switch-events") ? tracepointId(name) : undefined;
  const known = tracepoint ? { type: EventType.Tracepoint, config: tracepoint } : eventByName(name);
  if (!known || !/^[uk]*$/.test(modifiers) || !terms.every((term) => KNOWN_TERM.test(term))) return undefined;
  const attribute = Attribute.of(known.type, known.config);
  const mayUseKernel = host.access?.kernel === "ok";
  const excludeKernel = modifiers ? !modifiers.includes("k") : !mayUseKernel;
  attribute.set({
    ...{ disabled: !plan.attaches, enableOnExec: !plan.attaches, inherit: !plan.has("no-inherit"), sampleIdAll: true },
    ...{ excludeUser: modifiers === "k", excludeKernel, excludeHypervisor: excludeKernel, excludeGuest: true },
  });
  const fields =
    SampleField.Ip |
    SampleField.Tid |
    SampleField.Time |
    (plan.events.length > 1 ? SampleField.Identifier : 0) |
    (tracepoint ? SampleField.Raw : 0) |
    setRate(attribute, event, plan, host, known.type) |
    setStacks(attribute, event, plan);
  return attribute.setWord(AttrField.SampleType, fields).setWord(AttrField.ReadFormat, ReadFormat.TimeRunning);
}

/** One event on each CPU also reports what tasks map, start and end. */
function trackTasks(attribute: Attribute, plan: Plan): void {
  attribute.set({ mmap: true, mmap2: true, buildId: true, comm: true, commExec: true, task: true });
  attribute.set({ contextSwitch: plan.has("switch-events"), kernelSymbols: !attribute.has("excludeKernel") });
}

/** Gives the fields that samples need for it. */
function setRate(attribute: Attribute, event: PlannedEvent, plan: Plan, host: HostFacts, type: number): number {
  const [period, hertz] = [Number(termOf(event, "period")), Number(termOf(event, "freq"))];
  const rate = period ? { period } : hertz ? { hertz } : (plan.fields.rate ?? { hertz: PERFS_HERTZ });
  if ("hertz" in rate) {
    attribute.setWord(AttrField.Period, Math.min(rate.hertz, host.maxSampleRate)).set({ frequency: true });
    return SampleField.Period;
  }
  attribute.setWord(AttrField.Period, rate.period);
  // Asked for each sample's period, the kernel samples every one of such a software event.
  return type === EventType.Software && !isClock(event) && rate.period > 1 ? 0 : SampleField.Period;
}

/** The same. */
function setStacks(attribute: Attribute, event: PlannedEvent, { fields: { stacks, chains } }: Plan): number {
  if (!stacks) return 0;
  const depth = Number(termOf(event, "max-stack") ?? (stacks.mode === "fp" ? (stacks.depth ?? 0) : 0));
  attribute.view.setUint16(AttrField.MaxStack, Math.min(depth, 0xffff), true);
  attribute.set({
    excludeKernelChain: chains === "user" || attribute.has("excludeKernel"),
    excludeUserChain: chains === "kernel" || stacks.mode === "dwarf",
  });
  if (chains === "kernel") return SampleField.Chain;
  if (stacks.mode === "dwarf") {
    attribute.setWord(AttrField.UserRegisters, ALL_REGISTERS[process.arch]);
    attribute.view.setUint32(AttrField.UserStackSize, Math.min(Math.ceil(stacks.dumpSize / 8) * 8, MAX_DUMP), true);
    return SampleField.Chain | SampleField.UserRegisters | SampleField.UserStack;
  }
  if (process.arch !== "arm64") return SampleField.Chain;
  // A leaf keeps its return address there.
  attribute.setWord(AttrField.UserRegisters, AARCH64_LINK_REGISTER);
  return SampleField.Chain | SampleField.UserRegisters;
}
