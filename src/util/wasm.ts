import { readFileSync } from "node:fs";
import { InputError } from "./errors.ts";
import { limitOn } from "./proc.ts";

/** Without this flag, Node sets aside 10 GB of addresses for each module's memory. */
export const SMALL_WASM_FLAG = "--disable-wasm-trap-handler";
const PAGE_BYTES = 1 << 16;
const MEMORY_SECTION = 5;
const HEADER_BYTES = 8;

/** A module's whole maximum is reserved at its start, so under `ulimit -v` each gets a share. */
export function compileWasm(bytes: Uint8Array, maxBytes = 2 ** 31): WebAssembly.Module {
  const pages = Math.floor(Math.min(maxBytes, limitOn("address space") / 12) / PAGE_BYTES);
  return new WebAssembly.Module(withMemoryLimit(bytes, pages));
}

export function startWasm<Exports>(module: WebAssembly.Module, imports: WebAssembly.Imports): Exports {
  try {
    return new WebAssembly.Instance(module, imports).exports as Exports;
  } catch (error) {
    if (!(error instanceof RangeError) || process.execArgv.includes(SMALL_WASM_FLAG)) throw error;
    throw new InputError(
      `too little address space for WebAssembly: raise ulimit -v, or start node with ${SMALL_WASM_FLAG}`,
    );
  }
}

/**
 * Starts the module that a package's script holds as base64. The packages' own wrappers start only asynchronously, and
 * cannot tell a cut stream from a damaged one.
 */
export function startEmbeddedWasm<Exports>(scriptPath: string, imports: WebAssembly.Imports): Exports {
  const base64 = /AGFzbQ[\w+/=]+/.exec(readFileSync(scriptPath, "latin1"));
  if (!base64) throw new Error(`${scriptPath} holds no WebAssembly module`);
  return startWasm(compileWasm(Buffer.from(base64[0], "base64")), imports);
}

/** The same module, with a maximum on its one memory. */
function withMemoryLimit(wasm: Uint8Array, maxPages: number): Uint8Array<ArrayBuffer> {
  let at = HEADER_BYTES;
  const leb128 = (): number => {
    const byte = wasm[at++];
    return byte & 0x80 ? (byte & 0x7f) + 0x80 * leb128() : byte;
  };
  const threeBytes = (value: number): number[] => [value | 0x80, (value >> 7) | 0x80, value >> 14];
  for (;;) {
    const start = at;
    const id = wasm[at++];
    const end = leb128() + at;
    if (id === MEMORY_SECTION) {
      // The count of memories and a flag for a maximum come before the initial size.
      at += 2;
      const limits = [1, 1, ...threeBytes(leb128()), ...threeBytes(maxPages)];
      return Buffer.concat([wasm.subarray(0, start), Uint8Array.of(id, limits.length, ...limits), wasm.subarray(end)]);
    }
    at = end;
  }
}
