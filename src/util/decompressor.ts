import { FormatError } from "./errors.ts";

/** Decompresses a stream that arrives in pieces. Damage throws `FormatError`. */
export interface Decompressor {
  /** Each piece of output is valid only until the next one is asked for, from any decompressor. */
  push(input: Uint8Array): Iterable<Uint8Array>;
  /** Says that no more input will come. False if it was cut short. */
  finish(): boolean;
  close(): void;
}

export function decompressWhole(decompressor: Decompressor, bytes: Uint8Array, maxBytes: number): Uint8Array {
  const pieces: Uint8Array[] = [];
  let size = 0;
  try {
    for (const piece of decompressor.push(bytes)) {
      size += piece.length;
      if (size > maxBytes) throw new FormatError(`compressed data expands to more than ${maxBytes} bytes`);
      pieces.push(piece.slice());
    }
    if (!decompressor.finish()) throw new FormatError("compressed data is cut short");
    return Buffer.concat(pieces, size);
  } finally {
    decompressor.close();
  }
}
