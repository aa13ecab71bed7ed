import { type Decompressor, decompressWhole } from "./decompressor.ts";
import { FormatError } from "./errors.ts";
import { lazy } from "./memo.ts";
import { startWasm } from "./wasm.ts";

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

const library = lazy(() => startWasm<XzExports>("xz", {}));

/** Takes several streams in a row, with or without padding between them. */
export class XzDecompressor implements Decompressor {
  private readonly wasm = library();
  private readonly context = this.wasm.create_context();

  *push(input: Uint8Array): Generator<Uint8Array> {
    const step = this.words()[Word.BufferSize];
    for (let at = 0; at < input.length; at += step) yield* this.pushPiece(input.subarray(at, at + step));
  }

  /** Empty input is how the decoder learns of the end. */
  finish(): boolean {
    this.wasm.supply_input(this.context, 0);
    return this.wasm.get_next_output(this.context) === Result.StreamEnd;
  }

  close(): void {
    this.wasm.destroy_context(this.context);
  }

  private *pushPiece(piece: Uint8Array): Generator<Uint8Array> {
    const { wasm } = this;
    new Uint8Array(wasm.memory.buffer).set(piece, this.words()[Word.Input]);
    wasm.supply_input(this.context, piece.length);
    for (let more = true; more; ) {
      const result = wasm.get_next_output(this.context);
      if (result !== Result.Ok) throw new FormatError(failure(result));
      const words = this.words();
      const produced = words[Word.OutputAt];
      more = words[Word.InputAt] < piece.length || produced === words[Word.BufferSize];
      words[Word.OutputAt] = 0;
      if (produced > 0) yield new Uint8Array(wasm.memory.buffer, words[Word.Output], produced);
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
