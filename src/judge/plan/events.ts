/** The syntax of perf's `-e`: `cycles:u`, `cpu/event=0x3c/k`, `sched:sched_switch`, `{cycles,faults}:S`. */

export interface PlannedEvent {
  /** An event, a tracepoint, or the PMU that its terms configure. */
  name: string;
  /** Between the slashes. Undefined if there are none, since `cpu//` is not `cpu`. */
  terms?: readonly string[];
  modifiers: string;
  /** A group's events. The group has no name. */
  members?: readonly PlannedEvent[];
}

const MODIFIERS = "[ukhpPGHSDIWebRX]*";
const GROUP = new RegExp(`^\\{(.*)\\}(?::(${MODIFIERS}))?$`);
const WITH_TERMS = new RegExp(`^([^/]+)/([^/]*)/:?(${MODIFIERS})$`);
const PLAIN = new RegExp(`^(.+?)(?::(${MODIFIERS}))?$`, "s");
/** A breakpoint's slash comes before its length, and opens no terms. */
const LIST_ITEM = /\{[^}]*\}[^,]*|mem:[^,]*|(?:[^,/]|\/[^/]*\/|\/)+/g;

export function parseEvents(list: string): PlannedEvent[] {
  return (list.match(LIST_ITEM) ?? []).map(parseEvent);
}

function parseEvent(text: string): PlannedEvent {
  const group = GROUP.exec(text);
  if (group) return { name: "", members: parseEvents(group[1]), modifiers: group[2] ?? "" };
  const withTerms = text.startsWith("mem:") ? null : WITH_TERMS.exec(text);
  if (withTerms) return { name: withTerms[1], terms: withTerms[2].split(",").filter(Boolean), modifiers: withTerms[3] };
  const [, name, modifiers = ""] = PLAIN.exec(text) as RegExpExecArray;
  return { name, modifiers };
}

export function printEvents(events: readonly PlannedEvent[]): string {
  return events.map(printEvent).join(",");
}

function printEvent({ name, terms, modifiers, members }: PlannedEvent): string {
  if (terms) return `${name}/${terms.join(",")}/${modifiers}`;
  return `${members ? `{${printEvents(members)}}` : name}${modifiers && `:${modifiers}`}`;
}

/** The events themselves, each with its group's modifiers too. */
export function withoutGroups(events: readonly PlannedEvent[]): PlannedEvent[] {
  return events.flatMap(
    (event) => event.members?.map((member) => ({ ...member, modifiers: member.modifiers + event.modifiers })) ?? event,
  );
}

export function withoutModifiers(event: PlannedEvent, unwanted: RegExp): PlannedEvent {
  const members = event.members?.map((member) => withoutModifiers(member, unwanted));
  return { ...event, members, modifiers: [...event.modifiers].filter((letter) => !unwanted.test(letter)).join("") };
}

const nameOfTerm = (term: string): string => term.split("=")[0];

export function withoutTerms(event: PlannedEvent, names: readonly string[]): PlannedEvent {
  const members = event.members?.map((member) => withoutTerms(member, names));
  const kept = event.terms?.filter((term) => !names.includes(nameOfTerm(term)));
  return { ...event, members, terms: kept?.length === 0 && event.terms?.length ? undefined : kept };
}

/** Breakpoints are left alone, as older versions of perf take no terms for them. */
export function withTerm(event: PlannedEvent, term: string): PlannedEvent {
  if (event.members) return { ...event, members: event.members.map((member) => withTerm(member, term)) };
  return event.name.startsWith("mem:") ? event : { ...event, terms: [...(event.terms ?? []), term] };
}

export function termOf({ terms }: PlannedEvent, name: string): string | undefined {
  return terms?.findLast((term) => nameOfTerm(term) === name)?.slice(name.length + 1);
}

/** Probes count too. */
export function isTracepoint({ name }: PlannedEvent): boolean {
  return name.includes(":") && !name.startsWith("mem:");
}

/** Left alone, perf takes a sample each time that it happens. */
export function samplesEveryHit(event: PlannedEvent): boolean {
  return isTracepoint(event) || event.name.startsWith("mem:");
}

export function isClock({ name }: PlannedEvent): boolean {
  return name === "cpu-clock" || name === "task-clock";
}

/** A sample each time that a thread leaves the CPU. Unlike the tracepoint, it needs no tracefs. */
export const EVERY_SWITCH: PlannedEvent = { name: "context-switches", terms: ["period=1"], modifiers: "" };

export const EVERY_TRACED_SWITCH: PlannedEvent = { ...EVERY_SWITCH, name: "sched:sched_switch" };
export const EVERY_WAKE_UP: PlannedEvent = { ...EVERY_SWITCH, name: "sched:sched_waking" };

/** One of those three. Its period is not a rate to be tuned: a switch without a sample is time with no stack. */
export function isEverySwitch(event: PlannedEvent): boolean {
  const names = [EVERY_SWITCH.name, EVERY_TRACED_SWITCH.name, EVERY_WAKE_UP.name];
  return names.includes(event.name) && termOf(event, "period") === "1";
}

export function isUserOnly({ modifiers }: PlannedEvent): boolean {
  return modifiers.includes("u") && !modifiers.includes("k");
}

export function isKernelOnly({ modifiers }: PlannedEvent): boolean {
  return modifiers.includes("k") && !modifiers.includes("u");
}
