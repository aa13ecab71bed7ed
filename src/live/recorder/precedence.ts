import { getPriority } from "node:os";
import { viewOf } from "../../util/cursor.ts";
import { inUserNamespace, showsCapability } from "../../util/proc.ts";
import { system } from "./system.ts";

const Policy = { Normal: 0, FirstInFirstOut: 1 } as const;
/** Offsets in `struct sched_attr`. */
const Field = { Size: 0, Policy: 4, Flags: 8, Nice: 16, Priority: 20, Slice: 24, End: 48 } as const;
const RESET_ON_FORK = 1;
const SHORTEST_SLICE_NS = 100_000;

function request(fields: Partial<Record<keyof typeof Field, number>>): boolean {
  const bytes = new Uint8Array(Field.End);
  for (const [name, value] of Object.entries({ Size: Field.End, Flags: RESET_ON_FORK, ...fields }))
    viewOf(bytes).setInt32(Field[name as keyof typeof Field], value, true);
  return system().setScheduling(bytes) === 0;
}

/**
 * Among hundreds of busy threads, this one would wait seconds for a CPU. With privilege it takes the lowest real-time
 * priority. Without, Linux 6.12 and later let it run sooner in return for a short time slice.
 * A child inherits neither, but loses a nice value below zero.
 */
export function takePrecedence(): void {
  if (!request({ Policy: Policy.FirstInFirstOut, Priority: 1 }))
    request({ Policy: Policy.Normal, Nice: getPriority(), Slice: SHORTEST_SLICE_NS });
}

/** Whether `takePrecedence` can be expected to give a real-time priority. */
export function mayPrecedeAll(): boolean {
  return showsCapability("sysNice") && !inUserNamespace();
}
