/** Compresses records as `perf record -z` does. */
import { lazy } from "../../util/memo.ts";
import { RecordType } from "./format.ts";
import { recordOf, u32s } from "./made-records.ts";

const [VERSION, ZSTD, LEVEL, UNKNOWN_RATIO] = [0, 1, 1, 1];
/** The most that `pack` takes at once. perf sets this much aside for what each compressed record holds. */
export const MOST_PACKED_BYTES = 1 << 20;
/** Less than a record could hold, since a full one at the end of a file means that perf lost the rest. */
const PIECE_BYTES = 65_000;

export const COMPRESSION_FEATURE = u32s(VERSION, ZSTD, LEVEL, UNKNOWN_RATIO, 2 * MOST_PACKED_BYTES);

export interface Packer {
  /** To and from one zstd frame. */
  compress(bytes: Uint8Array): Uint8Array;
  decompress(frame: Uint8Array): Uint8Array;
  /** Gives compressed records, which together hold one frame. */
  pack(records: Uint8Array): Uint8Array;
}

export const loadPacker = lazy(async (): Promise<Packer> => {
  const zstd: typeof import("@bokuweb/zstd-wasm") = require("@bokuweb/zstd-wasm");
  await zstd.init();
  const compress = (bytes: Uint8Array): Uint8Array => zstd.compress(bytes, LEVEL);
  const pack = (records: Uint8Array): Uint8Array => {
    const frame = compress(records);
    const pieces: Uint8Array[] = [];
    for (let at = 0; at < frame.length; at += PIECE_BYTES)
      pieces.push(recordOf(RecordType.Compressed, 0, frame.subarray(at, at + PIECE_BYTES)));
    return Buffer.concat(pieces);
  };
  return { compress, decompress: zstd.decompress, pack };
});
