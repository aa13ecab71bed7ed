/** gzip, xz and zstd around a whole input. */
import type { Decompressor } from "../util/decompressor.ts";
import { FormatError } from "../util/errors.ts";
import { XzDecompressor } from "../util/xz.ts";
import { ZstdDecompressor } from "../util/zstd.ts";

export type Compression = "gzip" | "xz" | "zstd";

const FREE_EXPANSION_BYTES = 32 << 20;
const MAX_EXPANSION_RATIO = 4096;
/** Input counts as used this much at a time, so a bomb is caught early. It also bounds what one write to gunzip gives. */
const STEP_BYTES = 1 << 15;

export function compressionOf(head: Uint8Array): Compression | undefined {
  const magic = Buffer.from(head.subarray(0, 6)).toString("hex");
  if (magic.startsWith("1f8b08")) return "gzip";
  if (magic === "fd377a585a00") return "xz";
  // pzstd starts with a skippable frame.
  return /^(28b52ffd|5.2a4d18)/.test(magic) ? "zstd" : undefined;
}

/** Refuses decompression bombs. */
export function checkExpansion(compressedBytes: number, expandedBytes: number): void {
  if (expandedBytes > FREE_EXPANSION_BYTES + MAX_EXPANSION_RATIO * compressedBytes) {
    throw new FormatError(`compressed data expands more than ${MAX_EXPANSION_RATIO} times`);
  }
}

/** Gives all that a cut stream holds, and then calls `onCut`. Damage throws `FormatError`. */
export async function* decompress(
  compression: Compression,
  input: AsyncIterable<Uint8Array>,
  onCut: () => void,
): AsyncGenerator<Uint8Array> {
  let compressedBytes = 0;
  let expandedBytes = 0;
  async function* counting(): AsyncGenerator<Uint8Array> {
    for await (const chunk of input) {
      for (let at = 0; at < chunk.length; at += STEP_BYTES) {
        const piece = chunk.subarray(at, at + STEP_BYTES);
        compressedBytes += piece.length;
        yield piece;
      }
    }
  }
  const output =
    compression === "gzip"
      ? gunzip(counting(), onCut)
      : through(compression === "xz" ? new XzDecompressor() : new ZstdDecompressor(), counting(), onCut);
  for await (const chunk of output) {
    expandedBytes += chunk.length;
    checkExpansion(compressedBytes, expandedBytes);
    yield chunk;
  }
}

async function* through(
  decompressor: Decompressor,
  input: AsyncIterable<Uint8Array>,
  onCut: () => void,
): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of input) for (const piece of decompressor.push(chunk)) yield piece.slice();
    if (!decompressor.finish()) onCut();
  } finally {
    decompressor.close();
  }
}

/** Driven by hand, because a pipeline throws away its buffered output when the input turns out to be cut. */
async function* gunzip(input: AsyncIterable<Uint8Array>, onCut: () => void): AsyncGenerator<Uint8Array> {
  const stream = (await import("node:zlib")).createGunzip({ chunkSize: 1 << 18 });
  const output: Uint8Array[] = [];
  let failure: NodeJS.ErrnoException | undefined;
  let wake = (): void => {};
  stream.on("data", (chunk: Uint8Array) => output.push(chunk));
  stream.on("error", (error) => {
    failure = error;
  });
  stream.on("close", () => wake());
  const step = (start: () => void): Promise<void> =>
    new Promise((resolve) => {
      wake = resolve;
      if (stream.closed) resolve();
      else start();
    });
  try {
    for await (const chunk of input) {
      await step(() => stream.write(chunk, () => wake()));
      yield* output.splice(0);
      if (failure) break;
    }
    await step(() => stream.end());
    yield* output.splice(0);
    if (failure?.code === "Z_BUF_ERROR") onCut();
    else if (failure) throw new FormatError(`gzip data is damaged (${failure.message})`);
  } finally {
    stream.destroy();
  }
}
