import type { PerfEvent } from "../../import/perf-data/event.ts";
import { AttrField, AttrFlag, SampleField } from "../../import/perf-data/format.ts";

/** `defer_callchain` and `defer_output`, in the high word of the flags. */
const DEFERRAL_FLAGS = 0b11 << 6;
/** A perf refuses attributes longer than its own, so zeros past the size that all recent ones know are left off. */
const WIDELY_KNOWN_BYTES = 128;
const USER_STATE_FIELDS = SampleField.UserRegisters | SampleField.UserStack;

/** Whether the event's samples get new user chains. Last-branch stacks are perf's to read, and stay as they are. */
export function getsNewChains({ info }: PerfEvent): boolean {
  return info.userStacks === "fp" || info.userStacks === "dwarf";
}

/** All come out the same size, and without deferred chains, which a copy has inside its samples. */
export function plainAttributes(events: readonly PerfEvent[]): Buffer[] {
  const size = events.reduce((size, { attr }) => Math.max(size, neededBytes(attr)), 0);
  return events.map((event) => {
    const attr = Buffer.concat([event.attr], size);
    attr.writeUInt32LE(size, AttrField.Size);
    attr.writeInt32LE(attr.readInt32LE(AttrField.HighFlags) & ~DEFERRAL_FLAGS, AttrField.HighFlags);
    return attr;
  });
}

/** Each event's attribute as it would be had the kernel walked the stacks. */
export function fixedAttributes(events: readonly PerfEvent[]): Buffer[] {
  return plainAttributes(events).map((attr, index) => {
    const event = events[index];
    const change = (at: number, set: number, clear: number): void => {
      attr.writeInt32LE((attr.readInt32LE(at) | set) & ~clear, at);
    };
    change(AttrField.SampleType, getsNewChains(event) ? SampleField.Chain : 0, USER_STATE_FIELDS);
    if (getsNewChains(event)) {
      change(AttrField.Flags, event.info.kernelStacks ? 0 : AttrFlag.ExcludeKernelChain, AttrFlag.ExcludeUserChain);
    }
    attr.subarray(AttrField.UserRegisters, AttrField.UserStackSize + 4).fill(0);
    return attr;
  });
}

function neededBytes(attr: Uint8Array): number {
  const usesNewFields = attr.some((byte, at) => at >= WIDELY_KNOWN_BYTES && byte !== 0);
  return usesNewFields ? attr.length : Math.min(attr.length, WIDELY_KNOWN_BYTES);
}
