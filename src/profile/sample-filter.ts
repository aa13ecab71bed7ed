import { InputError, type Warn } from "../util/errors.ts";
import { counted, printable } from "../util/text.ts";
import { measurementOf } from "./recording-info.ts";

/** Each list that is given keeps the samples that match any of its entries. */
export interface SampleFilter {
  events?: string[];
  pids?: number[];
  tids?: number[];
  comms?: string[];
}

export const NO_FILTER: SampleFilter = { events: undefined, pids: undefined, tids: undefined, comms: undefined };

export function isFiltering({ events, pids, tids, comms }: SampleFilter): boolean {
  return Boolean(events ?? pids ?? tids ?? comms);
}

/** The part of a filter that chooses threads, if it has one. */
export function threadFiltersOf({ pids, tids, comms }: SampleFilter): SampleFilter[] {
  return isFiltering({ pids, tids, comms }) ? [{ pids, tids, comms }] : [];
}

export function passesFilter(
  { events, pids, tids, comms }: SampleFilter,
  event: string,
  thread: { pid: number; tid: number; comm: string },
): boolean {
  return (
    (!events || events.some((name) => namesEvent(name, event))) &&
    (!pids || pids.includes(thread.pid)) &&
    (!tids || tids.includes(thread.tid)) &&
    (!comms || comms.includes(thread.comm))
  );
}

/** `cycles` also names `cycles:u`, `cycles/period=1000/` and `cpu_atom/cycles/`. */
export function namesEvent(given: string, event: string): boolean {
  const names = (name: string): boolean =>
    name === given || (name.startsWith(given) && /^(:[a-zA-Z]{1,6}|\/.*)$/.test(name.slice(given.length)));
  return names(event) || names(measurementOf(event));
}

/** Refuses an event that the input lacks, and warns if nothing is left. */
export function checkFilter(
  filter: SampleFilter,
  events: readonly { name: string }[],
  kept: { samples: number; filteredOut: number },
  name: string,
  warn: Warn,
): void {
  const absent = filter.events?.find((given) => !events.some((event) => namesEvent(given, event.name)));
  if (absent !== undefined) {
    const present = events.map((event) => event.name).join(", ");
    throw new InputError(printable(`${name} has no event called ${absent}; it has ${present}`));
  }
  if (kept.samples === 0 && kept.filteredOut > 0)
    warn(`${name}: the filters match none of its ${counted(kept.filteredOut, "sample")}`);
}
