import { inflateSync } from "node:zlib";
import { Cursor, viewOf } from "../../util/cursor.ts";
import { FormatError } from "../../util/errors.ts";
import { zstdDecompress } from "../../util/zstd.ts";

const SHF_COMPRESSED = 0x800;
const [ELFCOMPRESS_ZLIB, ELFCOMPRESS_ZSTD] = [1, 2];
const MAX_INFLATED_BYTES = 2 ** 31 - 2;
/** Debug information shrinks by a factor of about 3 to 10. Beyond this size, a factor above 64 is taken as damage. */
const ANY_RATIO_BYTES = 32 << 20;
const MAX_RATIO = 64;

export function isCompressed(section: { name: string; flags: number }): boolean {
  return section.name.startsWith(".zdebug_") || (section.flags & SHF_COMPRESSED) !== 0;
}

/** A section's real contents, given the bytes that are stored for it. */
export function inflateSection(
  section: { name: string; flags: number },
  stored: Uint8Array,
  wordSize: number,
): Uint8Array {
  if (!isCompressed(section)) return stored;
  // The older form is "ZLIB" and a big-endian size.
  if (!(section.flags & SHF_COMPRESSED))
    return inflate(ELFCOMPRESS_ZLIB, stored.subarray(12), viewOf(stored).getUint32(8));
  const header = new Cursor(stored);
  const method = header.u32();
  header.at = wordSize;
  return inflate(method, stored.subarray(3 * wordSize), header.word(wordSize));
}

function inflate(method: number, bytes: Uint8Array, size: number): Uint8Array {
  if (size < 0 || size > Math.min(MAX_INFLATED_BYTES, Math.max(ANY_RATIO_BYTES, MAX_RATIO * bytes.length))) {
    throw new FormatError(`a compressed section of ${bytes.length} bytes claims to hold ${size}`);
  }
  if (method === ELFCOMPRESS_ZSTD) return zstdDecompress(bytes, size);
  if (method !== ELFCOMPRESS_ZLIB) throw new FormatError(`a section uses compression method ${method}`);
  try {
    // With room for all of it in one chunk, Node does not copy the result.
    return inflateSync(bytes, { maxOutputLength: size || 1, chunkSize: Math.max(size + 1, 64) });
  } catch (error) {
    throw new FormatError(`a compressed section is damaged: ${(error as Error).message}`);
  }
}
