import { type Decompressor, decompressWhole, startEmbeddedWasm } from "./decompressor.ts";
import { FormatError } from "./errors.ts";
import { lazy } from "./memo.ts";

interface XzExports {
  memory: WebAssembly.Memory;
  create_context(): number;
  destroy_context(context: number): void;
  supply_input(context: number, size: number): void;
  get_next_output(context: number): number;
}

/** The words at the start of a context. */
const Word = { BufferSize: 0, Input: 1, InputAt: 2, Output: 4, OutputAt: 5, Count: 6 } as const;
const Result = { Ok: 0, StreamEnd: 1, MemoryLimit: 4, Options: 6 } as const;

const library = lazy(() => startEmbeddedWasm<XzExports>(require.resolve("xz-decompress"), {}));

/** Takes several streams in a row, with or without padding between them. */
export class XzDecompressor implements Decompressor {
  complete = false;
  private readonly wasm = library();
  /** 0 between streams. */
  private context = 0;

  *push(input: Uint8Array): Generator<Uint8Array> {
    for (let at = 0; at < input.length; ) {
      if (this.complete && input[at] === 0) at++;
      else at += yield* this.pushPiece(input.subarray(at));
    }
  }

  close(): void {
    if (this.context !== 0) this.wasm.destroy_context(this.context);
    this.context = 0;
  }

  /** Returns how much of the input it took. */
  private *pushPiece(input: Uint8Array): Generator<Uint8Array, number> {
    const { wasm } = this;
    this.context ||= wasm.create_context();
    const piece = input.subarray(0, this.words()[Word.BufferSize]);
    new Uint8Array(wasm.memory.buffer).set(piece, this.words()[Word.Input]);
    wasm.supply_input(this.context, piece.length);
    for (;;) {
      const result = wasm.get_next_output(this.context);
      if (result !== Result.Ok && result !== Result.StreamEnd) throw new FormatError(failure(result));
      const words = this.words();
      const consumed = words[Word.InputAt];
      const produced = words[Word.OutputAt];
      const drained = consumed === piece.length && produced < words[Word.BufferSize];
      words[Word.OutputAt] = 0;
      this.complete = result === Result.StreamEnd;
      if (produced > 0) yield new Uint8Array(wasm.memory.buffer, words[Word.Output], produced);
      if (this.complete) this.close();
      if (this.complete || drained) return consumed;
    }
  }

  /** A fresh view each time, since growing the memory detaches the old ones. */
  private words(): Uint32Array {
    return new Uint32Array(this.wasm.memory.buffer, this.context, Word.Count);
  }
}

function failure(result: number): string {
  if (result === Result.MemoryLimit) return "xz data needs too large a dictionary";
  return result === Result.Options ? "xz data uses a filter or check that is not supported" : "xz data is damaged";
}

/** Throws `FormatError` if the data is damaged, cut short, or larger than `maxBytes`. */
export function xzDecompress(bytes: Uint8Array, maxBytes: number): Uint8Array {
  return decompressWhole(new XzDecompressor(), bytes, maxBytes);
}
