/**
 * A 64-bit value read as signed and held in a double. That is exact for every real address: user addresses are
 * below 2^53, and kernel addresses are small negative numbers. Junk that must survive bit for bit is kept as halves.
 * Adding to junk may not change it, so a loop counts an offset and never the address itself.
 */
export type Address = number;

const TWO_32 = 0x1_0000_0000;

export function fromHalves(low: number, high: number): Address {
  // Link-time addresses are small, and V8 keeps them unboxed only if they never pass through this arithmetic.
  return high === 0 && low >= 0 ? low : (high | 0) * TWO_32 + (low >>> 0);
}

export function lowHalf(address: Address): number {
  return address | 0;
}

export function highHalf(address: Address): number {
  return Math.floor(address / TWO_32) | 0;
}

export function readAddress(view: DataView, at: number): Address {
  return fromHalves(view.getInt32(at, true), view.getInt32(at + 4, true));
}

/** Lower-case hex digits, unsigned, with no prefix. */
export function hexOfHalves(low: number, high: number): string {
  const lowDigits = (low >>> 0).toString(16);
  return high === 0 ? lowDigits : (high >>> 0).toString(16) + lowDigits.padStart(8, "0");
}

export function hex(address: Address): string {
  return `0x${hexOfHalves(lowHalf(address), highHalf(address))}`;
}
