import { inflateSync } from "node:zlib";
import { FormatError } from "../util/errors.ts";
import { Cursor } from "./cursor.ts";

const SHF_COMPRESSED = 0x800;
const ELFCOMPRESS_ZLIB = 1;
const MAX_INFLATED_BYTES = 2 ** 31 - 1;

export function isCompressed(section: { name: string; flags: number }): boolean {
  return section.name.startsWith(".zdebug_") || (section.flags & SHF_COMPRESSED) !== 0;
}

/** A section's real contents, given the bytes that are stored for it. */
export function inflateSection(
  section: { name: string; flags: number },
  stored: Uint8Array,
  wordSize: number,
): Uint8Array {
  if (section.name.startsWith(".zdebug_")) return inflate(stored.subarray(12), MAX_INFLATED_BYTES);
  if (!(section.flags & SHF_COMPRESSED)) return stored;
  const header = new Cursor(stored);
  const method = header.u32();
  header.at = wordSize;
  const size = header.word(wordSize);
  if (method !== ELFCOMPRESS_ZLIB) throw new FormatError(`${section.name} uses compression method ${method}`);
  return inflate(stored.subarray(3 * wordSize), Math.min(size, MAX_INFLATED_BYTES));
}

function inflate(bytes: Uint8Array, maxOutputLength: number): Uint8Array {
  try {
    return inflateSync(bytes, { maxOutputLength });
  } catch (error) {
    throw new FormatError(`a compressed section is damaged: ${(error as Error).message}`);
  }
}
