import type { EventInfo, Printing, RecordingInfo } from "../../profile/recording-info.ts";
import { InputError } from "../../util/errors.ts";
import { remember } from "../../util/memo.ts";

import type { TextSample } from "./printed.ts";

const MAX_EVENTS = 1 << 14;
const FACT = /^# ?([a-zA-Z][a-zA-Z ]{0,30}): (.*)$/;

/** Fills a `RecordingInfo` from `--header` lines and from the event names that samples carry. */
export class TextInfo {
  private readonly indexes = new Map<string, number>();
  /** The events that `--header` described, and whose way of taking stacks is therefore no guess. */
  private readonly described = new Set<number>();

  readonly printed: Printing = { tool: "perf" };

  constructor(readonly info: RecordingInfo) {
    info.printed = this.printed;
  }

  /** A sample that names no event belongs to the header's only one, if there is just one. */
  eventIndex(name: string | undefined): number {
    const known = this.indexes.get(name as string);
    if (known !== undefined) return known;
    if (name === undefined && this.described.size === 1) return [...this.described][0];
    return remember(this.indexes, name ?? "unknown", (key) => {
      if (this.indexes.size === MAX_EVENTS) throw new InputError(`the text names more than ${MAX_EVENTS} events`);
      return this.info.events.push(plainEvent(key)) - 1;
    });
  }

  knows(name: string | undefined): boolean {
    return name !== undefined && this.indexes.has(name);
  }

  /** Until something shows otherwise, a printed chain is a frame-pointer walk. */
  sawChain(index: number): void {
    const event = this.info.events[index];
    if (event.userStacks !== "none" || this.described.has(index)) return;
    event.userStacks = "fp";
    event.kernelStacks = true;
  }

  assumeDwarf(): void {
    for (const [index, event] of this.info.events.entries()) {
      if (event.userStacks === "fp" && !this.described.has(index)) event.userStacks = "dwarf";
    }
  }

  /** Forgets the events that only prose or a quotation named, and renumbers the samples'. No sample may follow. */
  keepOnlyEventsOf(samples: ReadonlySet<TextSample>): void {
    const { events } = this.info;
    const used = [...new Set([...this.described, ...[...samples].map(({ event }) => event)])].sort((a, b) => a - b);
    const renumbered = new Map(used.map((event, index) => [event, index]));
    for (const sample of samples) sample.event = renumbered.get(sample.event) as number;
    events.splice(0, events.length, ...used.map((event) => events[event]));
  }

  comment(line: string): void {
    const [, key, value] = FACT.exec(line) ?? [];
    switch (key?.trimEnd()) {
      case "hostname":
        this.info.hostname = value;
        break;
      case "os release":
        this.info.kernelRelease = value;
        break;
      case "perf version":
        this.info.perfVersion = value;
        break;
      case "arch":
        this.info.arch = value;
        break;
      case "cmdline":
        this.info.commandLine = value.split(" ");
        break;
      case "event":
        this.describeEvent(value);
        break;
      case "Total Lost Samples":
        this.info.lostSamples += wholeNumberIn(value);
    }
  }

  private describeEvent(text: string): void {
    const field = (name: string): string | undefined => new RegExp(`(?:^|, )${name} = (\\S+?)(?:, |$)`).exec(text)?.[1];
    const number = (name: string): number => wholeNumberIn(field(name));
    const name = field("name");
    if (name === undefined || name.startsWith("dummy")) return;
    const index = this.eventIndex(name);
    const event = this.info.events[index];
    event.precise = number("precise_ip");
    event.maxStack = number("sample_max_stack") || undefined;
    event.dumpSize = number("sample_stack_user");
    // Before version 4.1 the header has no sample_type, and only the command line tells.
    const sampleType = field("sample_type") ?? (askedForDwarf(this.info) ? "CALLCHAIN|STACK_USER" : undefined);
    if (sampleType === undefined) return;
    this.described.add(index);
    if (!sampleType.includes("CALLCHAIN")) return;
    event.kernelStacks = !number("exclude_callchain_kernel");
    if (sampleType.includes("STACK_USER")) event.userStacks = "dwarf";
    else if (field("branch_sample_type")?.includes("CALL_STACK")) event.userStacks = "lbr";
    else if (!number("exclude_callchain_user")) event.userStacks = "fp";
  }
}

export function askedForDwarf({ commandLine = [] }: RecordingInfo): boolean {
  return /(?:--call-graph[= ]|-g )dwarf/.test(commandLine.join(" "));
}

function plainEvent(name: string): EventInfo {
  const periodIsBlocked = name.startsWith("offcpu-time");
  const periodUnit = periodIsBlocked || /^(?:cpu|task)-clock\b/.test(name) ? "nanoseconds" : "events";
  return {
    name,
    userStacks: "none",
    kernelStacks: false,
    dumpSize: 0,
    registerMask: 0,
    precise: 0,
    periodUnit,
    periodIsBlocked,
  };
}

/** 0 for anything that perf's 64 bits could not hold. */
function wholeNumberIn(text = ""): number {
  return Number(/^\d{1,20}\b/.exec(text)?.[0] ?? 0);
}
