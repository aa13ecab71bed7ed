/**
 * The end of a fixed recording, after all that perf reads: `content │ its size │ version │ "stackproof notes"`.
 * In version 1 the content is a table of notes on the samples. In version 2 it is the profile.
 */
import { deflateSync, inflateSync } from "node:zlib";
import { bufferOf } from "../util/cursor.ts";
import type { DataFile } from "../util/data-file.ts";
import { InputError } from "../util/errors.ts";
import { decodeProfile, encodeProfile, MAX_PACKING } from "./encoding.ts";
import { mergeTraces } from "./merged-traces.ts";
import type { Profile } from "./profile.ts";

export const NOTES_VERSION = 1;
const PROFILE_VERSION = 2;
const MAGIC = "stackproof notes";
const FOOTER_BYTES = 8 + MAGIC.length;
const MAX_BYTES = 2 ** 32 - 1;
const LEAST_CHUNK_BYTES = 64;

export interface Trailer {
  version: number;
  offset: number;
  size: number;
}

export function trailerOf(file: DataFile): Trailer | undefined {
  const footer = bufferOf(file.read(file.size - FOOTER_BYTES, FOOTER_BYTES));
  if (footer.toString("latin1", 8) !== MAGIC) return undefined;
  const [size, version] = [footer.readUInt32LE(0), footer.readUInt32LE(4)];
  if (version !== NOTES_VERSION && version !== PROFILE_VERSION) {
    throw new InputError(
      `${file.name} was written by a newer version of stackproof (format ${version}): upgrade to read it`,
    );
  }
  return { version, offset: file.size - FOOTER_BYTES - size, size };
}

/** What to append to the perf.data. */
export function storedBytesOf(profile: Profile): Uint8Array[] {
  const pieces = encodeProfile(profile, (bytes) => deflateSync(bytes, { level: 1 }), mergeTraces(profile));
  const size = pieces.reduce((sum, { length }) => sum + length, 0);
  if (size > MAX_BYTES) throw new InputError("the profile would be larger than 4 GiB, which is the limit");
  return [...pieces, new Uint8Array(Uint32Array.of(size, PROFILE_VERSION).buffer), Buffer.from(MAGIC)];
}

/** Undefined if the file carries none. The result needs the file no longer. `path` is the file as the user named it. */
export function storedProfileIn(file: DataFile, path: string): Profile | undefined {
  const trailer = trailerOf(file);
  if (trailer?.version !== PROFILE_VERSION) return undefined;
  const damaged = (part: string): string =>
    `the profile at the end of ${file.name} is damaged, in its ${part}: copy the file again`;
  return decodeProfile(file.read(trailer.offset, trailer.size), path, inflate, damaged);
}

/** zlib's format has a checksum. A column's size is known, and one chunk of that size saves a copy. */
function inflate(bytes: Uint8Array, limit: number): Uint8Array {
  const chunkSize = Math.max(Math.min(limit + 1, MAX_PACKING * bytes.length), LEAST_CHUNK_BYTES);
  return inflateSync(bytes, { maxOutputLength: limit + 1, chunkSize });
}
