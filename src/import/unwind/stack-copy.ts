import type { Arch } from "../../binary/arch/arch.ts";
import type { FrameValues } from "../../binary/formats/cfi/expression.ts";
import { type Address, fromHalves } from "../../util/address.ts";
import { remember } from "../../util/memo.ts";
import type { SampleRecord } from "../records.ts";

export const REGISTER_COUNT = 33;
const RED_ZONE = 128;
const layouts = new Map<number, Int8Array>();

/** Where each of perf's registers comes in a sample, or -1. */
function layoutOf(mask: number): Int8Array {
  return remember(layouts, mask, () => {
    let position = 0;
    return Int8Array.from({ length: REGISTER_COUNT }, (_, bit) => (Math.floor(mask / 2 ** bit) % 2 ? position++ : -1));
  });
}

/** The user registers and stack bytes in one sample. Anything that it does not hold reads as NaN. */
export class StackCopy implements FrameValues {
  /** By DWARF number; unwinding changes them frame by frame. */
  readonly registers = new Float64Array(REGISTER_COUNT);
  wordSize = 8;
  /** The addresses that were copied. */
  start: Address = Number.NaN;
  end: Address = Number.NaN;
  /** The kernel filled all the room it had, rather than stopping at a page that it could not read. */
  isFull = false;
  view: DataView = new DataView(new ArrayBuffer(0));
  stackAt = 0;
  private registersAt = 0;
  private registerMask = -1;
  private layout: Int8Array = new Int8Array(0);
  highMask = -1;
  /** How often the words just below the stack pointer were asked for, and what they read as. */
  redZoneReads = 0;
  redZoneGuess = Number.NaN;

  /** `highMask` strips pointer authentication, which must go before a value is rounded into a double. */
  open(sample: SampleRecord, registerMask: number, arch: Arch, highMask: number): void {
    this.view = sample.view;
    this.stackAt = sample.stackAt;
    this.registersAt = sample.registersAt;
    if (registerMask !== this.registerMask) this.layout = layoutOf(registerMask);
    this.registerMask = registerMask;
    this.wordSize = arch.wordSize;
    this.highMask = highMask;
    this.start = this.sampled(arch.perfRegisters[arch.sp]);
    this.end = this.start + sample.stackSize;
    this.isFull = sample.stackSize >= sample.stackCapacity;
  }

  /** Sets `registers` to what was sampled. */
  loadRegisters({ perfRegisters }: Arch): void {
    for (let number = 0; number < REGISTER_COUNT; number++) {
      this.registers[number] = number < perfRegisters.length ? this.sampled(perfRegisters[number]) : Number.NaN;
    }
  }

  hasRegister(perfRegister: number): boolean {
    return this.layout[perfRegister] >= 0;
  }

  /** A register as sampled, by perf's number. */
  sampled(perfRegister: number): number {
    const position = this.layout[perfRegister];
    return position < 0 ? Number.NaN : this.wordAt(this.registersAt + 8 * position);
  }

  readWord(address: Address): number {
    const inside = address >= this.start && address + this.wordSize <= this.end;
    if (inside) return this.wordAt(this.stackAt + (address - this.start));
    if (!(address < this.start && address >= this.start - RED_ZONE)) return Number.NaN;
    this.redZoneReads++;
    return this.redZoneGuess;
  }

  /** Where an address is in the copy, or -1. */
  offsetOf(address: Address): number {
    return address >= this.start && address <= this.end ? (address - this.start) | 0 : -1;
  }

  /** The same for the address that the copy holds at an offset. */
  offsetAt(offset: number): number {
    const { view, stackAt, start } = this;
    const high = this.wordSize === 4 ? 0 : view.getInt32(stackAt + offset + 4, true) & this.highMask;
    const address = high * 2 ** 32 + view.getUint32(stackAt + offset, true);
    return address >= start && address <= this.end ? (address - start) | 0 : -1;
  }

  wordAt(at: number): number {
    const low = this.view.getUint32(at, true);
    return this.wordSize === 4 ? low : fromHalves(low, this.view.getInt32(at + 4, true) & this.highMask);
  }
}
