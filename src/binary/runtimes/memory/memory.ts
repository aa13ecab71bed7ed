import { type Address, readAddress } from "../../../util/address.ts";
import { FormatError } from "../../../util/errors.ts";

export const PAGE_BYTES = 4096;
/** Fills `into` with the page at an address. False if it is not mapped, or the process has gone. */
export type ReadPage = (address: Address, into: Uint8Array) => boolean;

const KEPT_PAGES = 256;
const MAX_BYTES = 64 << 20;
const MAX_STRING_BYTES = 4096;
const END_OF_USER_SPACE = 2 ** 47;
/** Made once: stale pointers are common, and a stack trace for each would cost more than the read. */
const UNREADABLE = new FormatError("memory that cannot be read");

/**
 * Another process's memory, which changes as it is read. Pages are kept until `refresh`, so the fields of one object
 * are of one moment. A bad address throws what `isDamage` recognises.
 */
export class Memory {
  private readonly pool = Buffer.alloc(KEPT_PAGES * PAGE_BYTES);
  private readonly view = new DataView(this.pool.buffer, this.pool.byteOffset);
  /** By page number, its place in the pool, or -1. */
  private readonly places = new Map<number, number>();

  /** Counts the calls of `refresh`. What was checked in this generation need not be checked again. */
  generation = 0;

  constructor(private readonly readPage: ReadPage) {}

  refresh(): void {
    this.generation++;
    this.places.clear();
  }

  word(address: Address): Address {
    return this.fits(address, 8)
      ? readAddress(this.view, this.placeOf(address))
      : readAddress(this.copy(address, 8), 0);
  }

  i32(address: Address): number {
    return this.fits(address, 4)
      ? this.view.getInt32(this.placeOf(address), true)
      : this.copy(address, 4).getInt32(0, true);
  }

  u16(address: Address): number {
    return this.u8(address) | (this.u8(address + 1) << 8);
  }

  u8(address: Address): number {
    return this.pool[this.placeOf(address)];
  }

  bytes(address: Address, length: number): Buffer {
    if (!(length >= 0 && length <= MAX_BYTES)) throw UNREADABLE;
    const bytes = Buffer.alloc(length);
    for (let done = 0; done < length; ) {
      const at = this.placeOf(address + done);
      done += this.pool.copy(bytes, done, at, at + PAGE_BYTES - (at % PAGE_BYTES));
    }
    return bytes;
  }

  cString(address: Address): string {
    let length = 0;
    while (length < MAX_STRING_BYTES && this.u8(address + length) !== 0) length++;
    return this.bytes(address, length).toString();
  }

  private fits(address: Address, length: number): boolean {
    return (address & (PAGE_BYTES - 1)) + length <= PAGE_BYTES;
  }

  private copy(address: Address, length: number): DataView {
    const { buffer, byteOffset } = this.bytes(address, length);
    return new DataView(buffer, byteOffset);
  }

  private placeOf(address: Address): number {
    if (!(address >= PAGE_BYTES && address < END_OF_USER_SPACE)) throw UNREADABLE;
    const page = Math.floor(address / PAGE_BYTES);
    const place = this.places.get(page) ?? this.load(page);
    if (place < 0) throw UNREADABLE;
    return place + (address & (PAGE_BYTES - 1));
  }

  private load(page: number): number {
    if (this.places.size === KEPT_PAGES) this.places.clear();
    const free = this.places.size * PAGE_BYTES;
    const place = this.readPage(page * PAGE_BYTES, this.pool.subarray(free, free + PAGE_BYTES)) ? free : -1;
    this.places.set(page, place);
    return place;
  }
}

/** For a reader that finds something other than the object it was pointed to. */
export function expect(isSound: boolean): asserts isSound {
  if (!isSound) throw UNREADABLE;
}
