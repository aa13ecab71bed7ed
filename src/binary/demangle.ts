import { bufferOf, Cursor } from "./cursor.ts";

interface Demangler {
  memory: WebAssembly.Memory;
  demangle_any(at: number, length: number): [at: number, length: number];
  __wbindgen_malloc(length: number, alignment: number): number;
  __wbindgen_free(at: number, length: number, alignment: number): void;
}

// A mangled name can refer to its own parts, so 300 bytes can stand for gigabytes. Such names stay mangled.
const MAX_MEMORY_PAGES = 127;
const MAX_NAME_BYTES = 1 << 16;
const MAX_OVERSIZED_BYTES = 64 << 20;
const WASM_PAGE_BYTES = 1 << 16;
const WASM_MEMORY_SECTION = 5;

/** Turns C++ and Rust symbols into source names, with parameter types and without Rust's hashes. */
export class Demangling {
  private module?: WebAssembly.Module;
  private instance?: Demangler;
  private oversizedBytes = 0;

  constructor(private readonly loadWasm: () => Uint8Array) {}

  demangle(symbol: string): string {
    if (!/^_[ZR]/.test(symbol) || symbol.length > MAX_NAME_BYTES) return symbol;
    const name = this.oversizedBytes < MAX_OVERSIZED_BYTES ? this.call(symbol) : undefined;
    // The library strips an underscore from whatever it cannot read.
    return name && name !== symbol.slice(1) ? name : symbol;
  }

  private call(symbol: string): string | undefined {
    this.module ??= new WebAssembly.Module(withMemoryLimit(this.loadWasm()));
    const imports = { "./index_bg.js": { __wbindgen_init_externref_table: (): void => {} } };
    this.instance ??= new WebAssembly.Instance(this.module, imports).exports as unknown as Demangler;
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
      this.oversizedBytes += MAX_MEMORY_PAGES * WASM_PAGE_BYTES;
      this.instance = undefined;
      return undefined;
    }
  }
}

/** The same module, with a maximum on its one memory. */
function withMemoryLimit(wasm: Uint8Array): Uint8Array<ArrayBuffer> {
  const sections = new Cursor(wasm, 8);
  for (;;) {
    const start = sections.at;
    const id = sections.u8();
    const body = sections.take(sections.uleb());
    if (id !== WASM_MEMORY_SECTION) continue;
    const initialPages = new Cursor(body, 2).uleb();
    const limited = Uint8Array.of(id, 4, 1, 1, initialPages, MAX_MEMORY_PAGES);
    return Buffer.concat([bufferOf(wasm).subarray(0, start), limited, wasm.subarray(sections.at)]);
  }
}
