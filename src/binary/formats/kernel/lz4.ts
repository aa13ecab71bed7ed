import { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";

const MAGIC_BYTES = 4;
const BLOCK_BYTES = 8 << 20;
const SHORTEST_MATCH = 4;

/** LZ4's legacy framing, which only kernels still use: independent blocks, each after its length. */
export function lz4LegacyDecompress(bytes: Uint8Array, maxBytes: number): Uint8Array {
  const input = new Cursor(bytes, MAGIC_BYTES);
  const blocks: Uint8Array[] = [];
  while (!input.done) {
    if (blocks.length * BLOCK_BYTES >= maxBytes) throw new FormatError(`lz4 data expands beyond ${maxBytes} bytes`);
    blocks.push(decodeBlock(new Cursor(input.take(input.u32()))));
  }
  return Buffer.concat(blocks);
}

function decodeBlock(input: Cursor): Uint8Array {
  const output = new Uint8Array(BLOCK_BYTES);
  for (let size = 0; ; ) {
    const token = input.u8();
    const literalsEnd = size + readLength(input, token >> 4);
    if (literalsEnd > BLOCK_BYTES) throw new FormatError("lz4 data is damaged");
    while (size < literalsEnd) output[size++] = input.u8();
    if (input.done) return output.subarray(0, size);
    const distance = input.u16();
    const matchEnd = size + readLength(input, token & 15) + SHORTEST_MATCH;
    if (distance === 0 || distance > size || matchEnd > BLOCK_BYTES) throw new FormatError("lz4 data is damaged");
    for (; size < matchEnd; size++) output[size] = output[size - distance];
  }
}

function readLength(input: Cursor, nibble: number): number {
  let length = nibble;
  for (let more = nibble === 15; more; ) {
    const byte = input.u8();
    length += byte;
    more = byte === 255;
  }
  return length;
}
