/** The wrappers in which kernels and their modules are installed. */
import { gunzipSync } from "node:zlib";
import { bufferOf, stringAt, viewOf } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { zstdDecompress } from "../../../util/zstd.ts";
import { MAX_IMAGE_BYTES } from "./image.ts";
import { lz4LegacyDecompress } from "./lz4.ts";
import { kernelXzDecompress } from "./xz-filter.ts";

/** Fields of the x86 boot protocol's header. */
const Setup = { Sectors: 0x1f1, Magic: 0x202, PayloadOffset: 0x248, PayloadLength: 0x24c } as const;
/** Fields of the header of EFI's self-extracting image. */
const Zboot = { Magic: 4, PayloadOffset: 8, PayloadLength: 12 } as const;
const SECTOR_BYTES = 512;
const SIZE_WORD_BYTES = 4;
const GZIP_MAGIC = "1f8b08";

const METHODS: [magic: string, decompress: (bytes: Uint8Array, maxBytes: number) => Uint8Array][] = [
  [GZIP_MAGIC, gunzip],
  ["fd377a585a00", kernelXzDecompress],
  ["28b52ffd", zstdDecompress],
  ["02214c18", lz4LegacyDecompress],
];

/** What a bzImage, an EFI zboot image or a compressed file holds. Throws what `isDamage` recognises. */
export function unpackKernelFile(file: Uint8Array): Uint8Array {
  const payload = payloadOf(file);
  const method = METHODS.find(([magic]) => startsWith(payload, magic));
  if (!method) throw new FormatError("not a kernel that is plain or compressed with gzip, xz, zstd or lz4");
  return method[1](payload, MAX_IMAGE_BYTES);
}

function payloadOf(file: Uint8Array): Uint8Array {
  const word = (at: number): number => viewOf(file).getUint32(at, true);
  if (stringAt(file, Zboot.Magic, 4) === "zimg") {
    return file.subarray(word(Zboot.PayloadOffset)).subarray(0, word(Zboot.PayloadLength));
  }
  if (stringAt(file, Setup.Magic, 4) !== "HdrS") return file;
  const start = (file[Setup.Sectors] + 1) * SECTOR_BYTES + word(Setup.PayloadOffset);
  const payload = file.subarray(start, start + word(Setup.PayloadLength));
  // The build appends the unpacked size, except to gzip data, which ends with it already.
  return startsWith(payload, GZIP_MAGIC) ? payload : payload.subarray(0, -SIZE_WORD_BYTES);
}

function startsWith(bytes: Uint8Array, hexDigits: string): boolean {
  return bufferOf(bytes).toString("hex", 0, hexDigits.length / 2) === hexDigits;
}

function gunzip(bytes: Uint8Array, maxOutputLength: number): Uint8Array {
  try {
    return gunzipSync(bytes, { maxOutputLength });
  } catch (error) {
    throw new FormatError(`gzip data is damaged: ${(error as Error).message}`);
  }
}
