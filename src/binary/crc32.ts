import { lazy } from "../util/memo.ts";

const table = lazy(() =>
  Int32Array.from({ length: 256 }, (_, byte) => {
    let value = byte;
    for (let bit = 0; bit < 8; bit++) value = value & 1 ? (value >>> 1) ^ 0xedb88320 : value >>> 1;
    return value;
  }),
);

/** zlib's CRC, which Node exports only from 20.15 on. */
export function crc32(chunks: Iterable<Uint8Array>): number {
  const steps = table();
  let crc = -1;
  for (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at++) crc = steps[(crc ^ chunk[at]) & 0xff] ^ (crc >>> 8);
  }
  return ~crc >>> 0;
}
