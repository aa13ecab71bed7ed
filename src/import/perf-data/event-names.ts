/** Names for events that the recording does not describe, as when perf was killed before it wrote its header. */

import { parseFields, type TracepointField } from "../../profile/tracepoint-fields.ts";
import { Cursor, stringAt } from "../../util/cursor.ts";
import { AttrFlag } from "./format.ts";

export const EventType = { Hardware: 0, Software: 1, Tracepoint: 2, Cache: 3, Raw: 4, Breakpoint: 5 } as const;

const HARDWARE = (
  "cycles instructions cache-references cache-misses branches branch-misses bus-cycles " +
  "stalled-cycles-frontend stalled-cycles-backend ref-cycles"
).split(" ");
const SOFTWARE = (
  "cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults major-faults " +
  "alignment-faults emulation-faults dummy bpf-output cgroup-switches"
).split(" ");
const CACHES = "L1-dcache L1-icache LLC dTLB iTLB branch node".split(" ");
const CACHE_ACCESSES = ["loads", "stores", "prefetches"];
const CACHE_MISSES = ["load-misses", "store-misses", "prefetch-misses"];
/** The fields come first. What follows says how to print them. */
const MAX_FORMAT_BYTES = 1 << 14;

const OTHER_NAMES: Record<string, string | undefined> = {
  "cpu-cycles": "cycles",
  "branch-instructions": "branches",
  faults: "page-faults",
  cs: "context-switches",
  migrations: "cpu-migrations",
};

export function softwareEvent(name: string): number {
  return SOFTWARE.indexOf(name);
}

/** One of the events that the kernel names alike on every machine. */
export function eventByName(given: string): { type: number; config: number } | undefined {
  const name = OTHER_NAMES[given] ?? given;
  if (HARDWARE.includes(name)) return { type: EventType.Hardware, config: HARDWARE.indexOf(name) };
  if (SOFTWARE.includes(name)) return { type: EventType.Software, config: SOFTWARE.indexOf(name) };
  const cache = CACHES.findIndex((cache) => name.startsWith(`${cache}-`));
  const [access, miss] = [CACHE_ACCESSES, CACHE_MISSES].map((names) =>
    names.indexOf(name.slice(`${CACHES[cache]}-`.length)),
  );
  if (cache < 0 || Math.max(access, miss) < 0) return undefined;
  return { type: EventType.Cache, config: cache | (Math.max(access, miss) << 8) | (miss < 0 ? 0 : 1 << 16) };
}

export function countsNanoseconds(type: number, config: number): boolean {
  return type === EventType.Software && config <= SOFTWARE.indexOf("task-clock");
}

export function nameFromAttr(type: number, config: number, flags: number): string {
  const name = wellKnownName(type, config) ?? `type-${type}/config=0x${config.toString(16)}/`;
  const excluded = flags & (AttrFlag.ExcludeUser | AttrFlag.ExcludeKernel);
  const space = excluded === AttrFlag.ExcludeKernel ? "u" : excluded === AttrFlag.ExcludeUser ? "k" : "";
  const modifiers = space + "p".repeat((flags >> AttrFlag.PreciseShift) & 3);
  return modifiers === "" ? name : `${name}:${modifiers}`;
}

function wellKnownName(type: number, config: number): string | undefined {
  switch (type) {
    case EventType.Hardware:
      // On hybrid processors the high half names the kind of core.
      return HARDWARE[config % 2 ** 32];
    case EventType.Software:
      return SOFTWARE[config];
    case EventType.Tracepoint:
      return `tracepoint-${config}`;
    case EventType.Cache: {
      const cache = CACHES[config & 0xff];
      const operation = (config & 0xff_0000 ? CACHE_MISSES : CACHE_ACCESSES)[(config >> 8) & 0xff];
      return cache && operation && `${cache}-${operation}`;
    }
    case EventType.Raw:
      return `r${config.toString(16)}`;
    case EventType.Breakpoint:
      return "breakpoint";
    default:
      return undefined;
  }
}

export interface Tracepoint {
  /** `system:name`. */
  name: string;
  fields?: TracepointField[];
}

/** Each tracepoint by its id, from the copies of tracefs `format` files that perf keeps. */
export function readTracepoints(tracingData: Uint8Array): Map<number, Tracepoint> {
  const tracepoints = new Map<number, Tracepoint>();
  const cursor = new Cursor(tracingData, "\x17\x08Dtracing".length);
  const readFormats = (system: string): void => {
    for (let count = cursor.u32(); count > 0; count--) {
      const format = stringAt(cursor.take(cursor.i64()).subarray(0, MAX_FORMAT_BYTES), 0);
      const found = /^name: (.*)\nID: (\d+)/.exec(format);
      if (found) tracepoints.set(Number(found[2]), { name: `${system}:${found[1]}`, fields: parseFields(format) });
    }
  };
  cursor.string();
  // The byte order, the size of a long and the page size, and then two named files that describe the ring buffer.
  cursor.take(6);
  for (let file = 0; file < 2; file++) {
    cursor.string();
    cursor.take(cursor.i64());
  }
  readFormats("ftrace");
  for (let systems = cursor.u32(); systems > 0; systems--) readFormats(cursor.string());
  return tracepoints;
}
