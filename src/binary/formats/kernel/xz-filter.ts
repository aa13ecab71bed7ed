/** x86 kernels are packed with xz's branch filter, which the xz library lacks, so it is given the bare LZMA2 data. */

import { crc32 } from "node:zlib";
import { bufferOf, Cursor, int32At } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { xzDecompress } from "../../../util/xz.ts";

const STREAM_HEADER_BYTES = 12;
const Filter = { X86: 0x04, Lzma2: 0x21 } as const;
const CRC32_CHECK = 1;
/** 64 MiB, the most that the library allows. Kernels name a larger dictionary than they have bytes to fill. */
const LARGEST_DICTIONARY = 28;

export function kernelXzDecompress(bytes: Uint8Array, maxBytes: number): Uint8Array {
  const input = new Cursor(bytes, STREAM_HEADER_BYTES);
  if (bytes[7] !== CRC32_CHECK || !readsFilteredBlockHeader(new Cursor(bytes, input.at))) {
    return xzDecompress(bytes, maxBytes);
  }
  const blocks: Uint8Array[] = [];
  for (let room = maxBytes; readsFilteredBlockHeader(input); ) {
    const block = xzDecompress(plainStream(readLzma2(input)), room);
    restoreBranches(block);
    input.at = Math.ceil(input.at / 4) * 4;
    if (input.u32() !== crc32(block)) throw new FormatError("xz data is damaged");
    room -= block.length;
    blocks.push(block);
  }
  return blocks.length === 1 ? blocks[0] : Buffer.concat(blocks);
}

function readsFilteredBlockHeader(input: Cursor): boolean {
  const words = input.u8();
  if (words === 0) return false;
  const header = new Cursor(input.take(words * 4 + 3));
  const flags = header.u8();
  for (const hasSize of [flags & 0x40, flags & 0x80]) if (hasSize) header.uleb();
  return (flags & 3) === 1 && header.u8() === Filter.X86 && header.u8() === 0;
}

interface Lzma2 {
  data: Uint8Array;
  unpackedSize: number;
}

/** Steps over the chunks, whose headers give both of their sizes. */
function readLzma2(input: Cursor): Lzma2 {
  const start = input.at;
  const size = (): number => ((input.u8() << 8) | input.u8()) + 1;
  let unpackedSize = 0;
  for (let control = input.u8(); control !== 0; control = input.u8()) {
    const isCompressed = control >= 0x80;
    const unpacked = size() + (isCompressed ? (control & 0x1f) << 16 : 0);
    input.take(isCompressed ? size() + Number(control >= 0xc0) : unpacked);
    unpackedSize += unpacked;
  }
  return { data: input.bytes.subarray(start, input.at), unpackedSize };
}

/** A whole xz stream of one block, with no other filter and no check. */
function plainStream({ data, unpackedSize }: Lzma2): Uint8Array {
  const flags = [0, 0];
  const blockHeader = withCrc([2, 0, Filter.Lzma2, 1, LARGEST_DICTIONARY, 0, 0, 0]);
  const records = [0, 1, ...uleb(blockHeader.length + data.length), ...uleb(unpackedSize)];
  const index = withCrc([...records, ...padding(records.length)]);
  const footer = [...littleEndian(index.length / 4 - 1), ...flags];
  return Buffer.concat([
    Buffer.from("fd377a585a00", "hex"),
    Buffer.from([...withCrc(flags), ...blockHeader]),
    data,
    Buffer.from([...padding(data.length), ...index, ...crcOf(footer), ...footer]),
    Buffer.from("YZ"),
  ]);
}

const littleEndian = (word: number): number[] => [0, 8, 16, 24].map((shift) => (word >>> shift) & 0xff);
const crcOf = (bytes: number[]): number[] => littleEndian(crc32(Buffer.from(bytes)));
const withCrc = (bytes: number[]): number[] => [...bytes, ...crcOf(bytes)];
const padding = (length: number): number[] => new Array(-length & 3).fill(0);
const uleb = (value: number): number[] =>
  value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...uleb(Math.floor(value / 0x80))];

const isSignByte = (byte: number): boolean => byte === 0 || byte === 0xff;

/**
 * The filter made the operands of near calls and jumps absolute. It passed over an opcode that may itself be part of
 * an operand: one that closely follows two others that were passed over, or one whose own operand would qualify.
 */
function restoreBranches(bytes: Uint8Array): void {
  const buffer = bufferOf(bytes);
  let passed: number[] = [];
  for (let at = 0; at + 5 <= bytes.length; at++) {
    if ((bytes[at] & 0xfe) !== 0xe8) continue;
    if (passed.length > 0) passed = passed.filter((earlier) => at - earlier <= 3);
    if (!isSignByte(bytes[at + 4]) || passed.length > 1 || (passed.length > 0 && isSignByte(bytes[passed[0] + 4]))) {
      passed.push(at);
      continue;
    }
    let operand = (int32At(bytes, at + 1) - (at + 5)) | 0;
    if (passed.length > 0) {
      // The byte that ruled out the earlier opcode lies in this operand, and the filter kept it from qualifying.
      const shift = 24 - 8 * (at - passed[0]);
      if (isSignByte((operand >>> shift) & 0xff)) operand = ((operand ^ ((1 << (shift + 8)) - 1)) - (at + 5)) | 0;
    }
    buffer.writeInt32LE((operand << 7) >> 7, at + 1);
    at += 4;
  }
}
