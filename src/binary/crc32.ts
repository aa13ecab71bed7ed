import { lazy } from "../util/memo.ts";
import { viewOf } from "./cursor.ts";

/** Four tables of 256: what a byte adds to the CRC when 0, 1, 2 or 3 more bytes follow it. */
const tables = lazy(() =>
  Int32Array.from({ length: 1024 }, (_, index) => {
    let value = index & 0xff;
    for (let bit = 0; bit < 8 + 8 * (index >> 8); bit++) value = value & 1 ? (value >>> 1) ^ 0xedb88320 : value >>> 1;
    return value;
  }),
);

/** zlib's CRC, which Node exports only from 20.15 on. */
export function crc32(chunks: Iterable<Uint8Array>): number {
  let crc = -1;
  for (const chunk of chunks) crc = update(crc, chunk, tables());
  return ~crc >>> 0;
}

function update(start: number, bytes: Uint8Array, steps: Int32Array): number {
  const view = viewOf(bytes);
  let crc = start;
  let at = 0;
  for (; at + 4 <= bytes.length; at += 4) {
    const word = crc ^ view.getInt32(at, true);
    crc =
      steps[768 + (word & 0xff)] ^
      steps[512 + ((word >>> 8) & 0xff)] ^
      steps[256 + ((word >>> 16) & 0xff)] ^
      steps[word >>> 24];
  }
  for (; at < bytes.length; at++) crc = steps[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  return crc;
}
