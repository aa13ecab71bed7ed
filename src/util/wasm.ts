import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError } from "./errors.ts";
import { remember } from "./memo.ts";
import { limitOn } from "./proc.ts";

/** Without this flag, Node sets aside 10 GB of addresses for each module's memory. */
export const SMALL_WASM_FLAG = "--disable-wasm-trap-handler";
const PAGE_BYTES = 1 << 16;

const compiled = new Map<string, WebAssembly.Module>();

/** Starts one of the modules that `scripts/wasm.mjs` puts in dist/wasm, with a memory of its own. */
export function startWasm<Exports>(name: string, imports: WebAssembly.Imports, maxBytes = 2 ** 31): Exports {
  const module = remember(compiled, name, () => {
    const root = dirname(require.resolve("stackproof/package.json"));
    return new WebAssembly.Module(readFileSync(join(root, `dist/wasm/${name}.wasm`)));
  });
  const initial = Number(Buffer.from(WebAssembly.Module.customSections(module, "initial-pages")[0]).toString());
  // A memory's whole maximum is reserved at its start, so under `ulimit -v` each gets a share.
  const maximum = Math.floor(Math.min(maxBytes, limitOn("address space") / 12) / PAGE_BYTES);
  try {
    const memory = new WebAssembly.Memory({ initial, maximum });
    return new WebAssembly.Instance(module, { ...imports, host: { memory } }).exports as Exports;
  } catch (error) {
    if (!(error instanceof RangeError) || process.execArgv.includes(SMALL_WASM_FLAG)) throw error;
    throw new InputError(
      `too little address space for WebAssembly: raise ulimit -v, or start node with ${SMALL_WASM_FLAG}`,
    );
  }
}
