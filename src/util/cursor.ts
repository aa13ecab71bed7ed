import { type Address, readAddress } from "./address.ts";
import { FormatError } from "./errors.ts";

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** For a single read, where making a view would cost far more. */
export function int32At(bytes: Uint8Array, at: number): number {
  return bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
}

const MAX_STRING_BYTES = 128 << 10;

/** The text from `at` up to the next zero byte, the end or the limit. */
export function stringAt(bytes: Uint8Array, at: number, limit = MAX_STRING_BYTES): string {
  if (!(at >= 0 && at < bytes.length)) return "";
  const window = Buffer.from(bytes.buffer, bytes.byteOffset + at, Math.min(limit, bytes.length - at));
  const end = window.indexOf(0);
  return window.toString("utf8", 0, end < 0 ? window.length : end);
}

/** Reads little-endian values in sequence. Reading past the end throws what `isDamage` recognises. */
export class Cursor {
  readonly view: DataView;

  constructor(
    readonly bytes: Uint8Array,
    public at = 0,
  ) {
    this.view = viewOf(bytes);
  }

  get done(): boolean {
    return this.at >= this.bytes.length;
  }

  u8(): number {
    return this.view.getUint8(this.at++);
  }

  i8(): number {
    return this.view.getInt8(this.at++);
  }

  u16(): number {
    this.at += 2;
    return this.view.getUint16(this.at - 2, true);
  }

  i16(): number {
    return (this.u16() << 16) >> 16;
  }

  u32(): number {
    this.at += 4;
    return this.view.getUint32(this.at - 4, true);
  }

  i32(): number {
    return this.u32() | 0;
  }

  i64(): Address {
    this.at += 8;
    return readAddress(this.view, this.at - 8);
  }

  word(size: number): Address {
    return size === 8 ? this.i64() : this.u32();
  }

  uleb(): number {
    if (this.bytes[this.at] < 0x80) return this.bytes[this.at++];
    let value = 0;
    for (let scale = 1; scale < 2 ** 133; scale *= 128) {
      const byte = this.u8();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw new FormatError("a LEB128 number does not end");
  }

  sleb(): number {
    const start = this.at;
    this.uleb();
    // Folding from the top keeps small negative numbers exact however many bytes they are padded to.
    let value = (this.bytes[this.at - 1] << 25) >> 25;
    for (let at = this.at - 2; at >= start; at--) value = value * 128 + (this.bytes[at] & 0x7f);
    return value;
  }

  string(): string {
    const end = this.bytes.indexOf(0, this.at);
    if (end < 0) throw new FormatError("a string does not end");
    const text = stringAt(this.bytes, this.at);
    this.at = end + 1;
    return text;
  }

  take(length: number): Uint8Array {
    if (!(length >= 0 && this.at + length <= this.bytes.length)) throw new FormatError("a block runs past its end");
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }
}
