import { startWasm } from "../../util/wasm.ts";

interface Demangler {
  memory: WebAssembly.Memory;
  demangle_any(at: number, length: number): [at: number, length: number];
  __wbindgen_malloc(length: number, alignment: number): number;
  __wbindgen_free(at: number, length: number, alignment: number): void;
}

// A mangled name can refer to its own parts, so 300 bytes can stand for gigabytes. Such names stay mangled.
const MAX_MEMORY_BYTES = 8 << 20;
const MAX_NAME_BYTES = 1 << 16;
const MAX_OVERSIZED_BYTES = 64 << 20;

/** Turns C++ and Rust symbols into source names, with parameter types and without Rust's hashes. */
export class Demangling {
  private instance?: Demangler;
  private oversizedBytes = 0;

  /** `secondOpinion` is asked about the C++ names that the library cannot read. */
  constructor(private readonly secondOpinion: (symbol: string) => string | undefined) {}

  demangle(symbol: string): string {
    if (!/^_[ZR]/.test(symbol) || symbol.length > MAX_NAME_BYTES) return symbol;
    const name = this.oversizedBytes < MAX_OVERSIZED_BYTES ? this.call(symbol) : undefined;
    // The library strips an underscore from whatever it cannot read.
    return (name === symbol.slice(1) ? this.secondOpinion(symbol) : name) || symbol;
  }

  private call(symbol: string): string | undefined {
    const imports = { "./index_bg.js": { __wbindgen_init_externref_table: (): void => {} } };
    this.instance ??= startWasm<Demangler>("demangle", imports, MAX_MEMORY_BYTES);
    const wasm = this.instance;
    try {
      const input = Buffer.from(symbol);
      const inputAt = wasm.__wbindgen_malloc(input.length, 1);
      new Uint8Array(wasm.memory.buffer).set(input, inputAt);
      const [at, length] = wasm.demangle_any(inputAt, input.length);
      const name = length > MAX_NAME_BYTES ? undefined : Buffer.from(wasm.memory.buffer, at, length).toString();
      wasm.__wbindgen_free(at, length, 1);
      if (name === undefined) this.oversizedBytes += length;
      return name;
    } catch (error) {
      if (!(error instanceof WebAssembly.RuntimeError || error instanceof RangeError)) throw error;
      this.oversizedBytes += MAX_MEMORY_BYTES;
      this.instance = undefined;
      return undefined;
    }
  }
}
