/** Probes around a call through a pointer, or to a function that takes no probe itself. */
import { type Effect, IMMEDIATE, isSafeToProbe, MEMORY, REGISTER_NAMES } from "../../../binary/arch/effect.ts";
import type { Address } from "../../../util/address.ts";
import type { KernelFunction } from "./kernel-function.ts";
import type { CallSite } from "./result-flow.ts";

export interface SiteProbe {
  routine: KernelFunction;
  step: Effect;
  /** A probe on each way to the call, which tells where it goes. `target` is in the kernel's notation. */
  approaches: { address: Address; target: string }[];
  /** Another after the call tells what came back. A jump's result is its function's. */
  isResultProbed: boolean;
}

const MAX_APPROACHES = 3;

export function probesAround({ approaches, isResultProbed }: SiteProbe): number {
  return approaches.length + Number(isResultProbed);
}

/** A step's source, as a probe fetches it. */
function fetchOf({ from, base, offset, isIndexed }: Effect): string | undefined {
  if (from >= 0 && from < MEMORY) return `%${REGISTER_NAMES[from]}`;
  return from !== IMMEDIATE && base >= 0 && !isIndexed
    ? `${offset < 0 ? "" : "+"}${offset}(%${REGISTER_NAMES[base]})`
    : undefined;
}

/** The call's destination, as it can be read just before a step that leads to the call. */
function targetBefore(earlier: Effect, call: Effect): string | undefined {
  // A probe's stack is walked as if its first byte had run, which for `push` and `pop` is the whole instruction.
  if (earlier.action === "call" || earlier.end - earlier.start < 2) return undefined;
  const needed = call.from < MEMORY ? call.from : call.base;
  const isWritten = !["cmp", "test"].includes(earlier.action) && earlier.to === needed;
  if (!isWritten) return fetchOf(call);
  const loaded = earlier.action === "move" ? fetchOf(earlier) : undefined;
  return loaded && call.from >= MEMORY ? fetchOf(call)?.replace(/%\w+/, loaded) : loaded;
}

/** Undefined where the kernel cannot probe it, or not safely. */
export function siteProbeOf(routine: KernelFunction, { step, index }: CallSite): SiteProbe | undefined {
  const { steps, successors } = routine.body();
  const isResultProbed = step.action === "call";
  const after = steps[successors[index][0]];
  if (!routine.hasTracingHook || (isResultProbed && !(after && isSafeToProbe(after)))) return undefined;
  // A conditional jump has no step of its own.
  if (step.end === step.start) return undefined;
  if (isSafeToProbe(step) && step.from < MEMORY) {
    return { routine, step, approaches: [{ address: step.start, target: fetchOf(step) ?? "\\0" }], isResultProbed };
  }
  const before = steps.filter((_, at) => successors[at].includes(index));
  // Nothing would tell that a branch did not lead to the jump.
  const isSure = isResultProbed || before.every(({ action }) => action !== "branch");
  const approaches = before.flatMap((earlier) => {
    const target = targetBefore(earlier, step);
    return target ? { address: earlier.start, target } : [];
  });
  const isComplete = approaches.length === before.length && before.length > 0 && before.length <= MAX_APPROACHES;
  return isSure && isComplete ? { routine, step, approaches, isResultProbed } : undefined;
}
