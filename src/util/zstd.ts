import { type Decompressor, decompressWhole } from "./decompressor.ts";
import { FormatError } from "./errors.ts";
import { lazy } from "./memo.ts";
import { startWasm } from "./wasm.ts";

interface ZstdExports {
  memory: WebAssembly.Memory;
  malloc(size: number): number;
  free(pointer: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): void;
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

const INPUT_BYTES = 1 << 16;
const OUTPUT_BYTES = 1 << 17;
/** ZSTD_inBuffer and ZSTD_outBuffer, three words each: pointer, size, position. */
const STRUCT_BYTES = 12;
const WINDOW_TOO_LARGE = -16;
const NO_MEMORY = -64;

const library = lazy(() => {
  const imports = { env: { emscripten_notify_memory_growth: (): void => {} } };
  const wasm = startWasm<ZstdExports>("zstd", imports);
  return { wasm, output: wasm.malloc(OUTPUT_BYTES) };
});

/** Takes frames that never end, as `perf record -z` writes them, and several frames in a row. */
export class ZstdDecompressor implements Decompressor {
  private complete = false;
  private readonly wasm = library().wasm;
  private readonly context = this.wasm.ZSTD_createDCtx();
  private readonly structs = this.wasm.malloc(2 * STRUCT_BYTES + INPUT_BYTES);

  *push(input: Uint8Array): Generator<Uint8Array> {
    if (this.context === 0 || this.structs === 0) throw new FormatError("zstd data needs too much memory");
    for (let at = 0; at < input.length; at += INPUT_BYTES) yield* this.pushPiece(input.subarray(at, at + INPUT_BYTES));
  }

  finish(): boolean {
    return this.complete;
  }

  close(): void {
    this.wasm.ZSTD_freeDCtx(this.context);
    this.wasm.free(this.structs);
  }

  private *pushPiece(piece: Uint8Array): Generator<Uint8Array> {
    const { wasm, structs } = this;
    const { output } = library();
    const input = structs + 2 * STRUCT_BYTES;
    new Uint8Array(wasm.memory.buffer).set(piece, input);
    for (let consumed = 0, more = true; more; ) {
      this.words().set([input, piece.length, consumed, output, OUTPUT_BYTES, 0]);
      const result = wasm.ZSTD_decompressStream(this.context, structs + STRUCT_BYTES, structs);
      if (result === WINDOW_TOO_LARGE) throw new FormatError("zstd data needs a window of more than 128 MiB");
      if (result === NO_MEMORY) throw new FormatError("zstd data needs too much memory");
      if (result < 0) throw new FormatError("zstd data is damaged");
      const words = this.words();
      const produced = words[5];
      consumed = words[2];
      this.complete = result === 0;
      more = consumed < piece.length || (produced === OUTPUT_BYTES && !this.complete);
      if (produced > 0) yield new Uint8Array(wasm.memory.buffer, output, produced);
    }
  }

  /** A fresh view each time, since growing the memory detaches the old ones. */
  private words(): Uint32Array {
    return new Uint32Array(this.wasm.memory.buffer, this.structs, 6);
  }
}

/** Throws `FormatError` if the data is damaged, cut short, or larger than `maxBytes`. */
export function zstdDecompress(bytes: Uint8Array, maxBytes: number): Uint8Array {
  return decompressWhole(new ZstdDecompressor(), bytes, maxBytes);
}
