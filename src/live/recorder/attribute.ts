import { AttrField } from "../../import/perf-data/format.ts";
import { viewOf } from "../../util/cursor.ts";

/** Every kernel since 5.5 knows this many bytes of `perf_event_attr`, and older ones accept zeros beyond their own. */
const ATTRIBUTE_BYTES = 120;
export const WATERMARK_AT = 48;
const CLOCK_MONOTONIC = 1;

/** The positions of its flags. */
const FLAG_BITS = {
  disabled: 0,
  inherit: 1,
  excludeUser: 4,
  excludeKernel: 5,
  excludeHypervisor: 6,
  mmap: 8,
  comm: 9,
  frequency: 10,
  countsEachTask: 11,
  enableOnExec: 12,
  task: 13,
  watermark: 14,
  mmapData: 17,
  sampleIdAll: 18,
  excludeGuest: 20,
  excludeKernelChain: 21,
  excludeUserChain: 22,
  mmap2: 23,
  commExec: 24,
  useClockId: 25,
  contextSwitch: 26,
  kernelSymbols: 29,
  buildId: 34,
};
export type Flag = keyof typeof FLAG_BITS;

/** A `perf_event_attr`. */
export class Attribute {
  readonly view: DataView;

  constructor(readonly bytes: Uint8Array) {
    this.view = viewOf(bytes);
  }

  /** All events that share a ring must share a clock. This one also dates jitdumps, and is Node's `hrtime`. */
  static of(type: number, config: number): Attribute {
    const attribute = new Attribute(new Uint8Array(ATTRIBUTE_BYTES));
    attribute.view.setUint32(AttrField.Type, type, true);
    attribute.view.setUint32(AttrField.Size, ATTRIBUTE_BYTES, true);
    attribute.view.setInt32(AttrField.ClockId, CLOCK_MONOTONIC, true);
    return attribute.setWord(AttrField.Config, config).set({ useClockId: true });
  }

  copy(): Attribute {
    return new Attribute(this.bytes.slice());
  }

  setWord(at: number, value: number): this {
    this.view.setBigUint64(at, BigInt(value), true);
    return this;
  }

  has(flag: Flag): boolean {
    return ((this.bytes[AttrField.Flags + (FLAG_BITS[flag] >> 3)] >> (FLAG_BITS[flag] & 7)) & 1) === 1;
  }

  set(flags: Partial<Record<Flag, boolean>>): this {
    for (const [flag, isSet] of Object.entries(flags) as [Flag, boolean][]) {
      if (this.has(flag) !== isSet) this.bytes[AttrField.Flags + (FLAG_BITS[flag] >> 3)] ^= 1 << (FLAG_BITS[flag] & 7);
    }
    return this;
  }
}
