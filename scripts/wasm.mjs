/**
 * Takes the WebAssembly modules out of their packages, into dist/wasm. The packages' own wrappers start only
 * asynchronously, cannot tell a cut stream from a damaged one, and put no limit on memory.
 */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const { resolve } = createRequire(import.meta.url);
const HEADER_BYTES = 8;
const Section = { Custom: 0, Type: 1, Import: 2, Memory: 5 };
const IMPORTS_MEMORY = 2;

const textOf = (path) => readFileSync(path, "latin1");
const embeddedIn = (script) => Buffer.from(/AGFzbQ[\w+/=]+/.exec(textOf(resolve(script)))[0], "base64");

const MODULES = {
  zstd: { bytes: embeddedIn("zstddec/stream"), licence: textOf("node_modules/zstddec/LICENSE") },
  // This package has its notices at the top of its script.
  xz: { bytes: embeddedIn("xz-decompress"), licence: textOf(resolve("xz-decompress")).match(/^\/\*!.*?\*\//s)[0] },
  demangle: {
    bytes: readFileSync(resolve("gecko-profiler-demangle/index_bg.wasm")),
    licence: textOf("node_modules/gecko-profiler-demangle/LICENSE-MIT"),
  },
};

const leb128 = (value) => (value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >> 7)]);
const sized = (bytes) => Buffer.concat([Buffer.from(leb128(bytes.length)), Buffer.from(bytes)]);

/** The number at the start, and the bytes after it. */
function takeNumber(bytes) {
  const length = bytes.findIndex((byte) => byte < 0x80) + 1;
  return [bytes.subarray(0, length).reduceRight((sum, byte) => 0x80 * sum + (byte & 0x7f), 0), bytes.subarray(length)];
}

function* sectionsOf(wasm) {
  for (let rest = wasm.subarray(HEADER_BYTES); rest.length > 0; ) {
    const [size, after] = takeNumber(rest.subarray(1));
    yield { id: rest[0], body: after.subarray(0, size) };
    rest = after.subarray(size);
  }
}

/** The module imports its memory instead of defining it, so that whoever starts it sets the limit. */
function withImportedMemory(wasm) {
  const sections = [...sectionsOf(wasm)];
  const bodyOf = (wanted) => sections.find(({ id }) => id === wanted)?.body;
  // The count of memories and a flag for a maximum come before the initial size.
  const [pages] = takeNumber(bodyOf(Section.Memory).subarray(2));
  const [count, imports] = takeNumber(bodyOf(Section.Import) ?? Buffer.of(0));
  const memory = [sized("host"), sized("memory"), Buffer.of(IMPORTS_MEMORY, 0, ...leb128(pages))];
  const kept = sections.filter(({ id }) => id !== Section.Memory && id !== Section.Import);
  kept.splice(
    kept.findIndex(({ id }) => id === Section.Type) + 1,
    0,
    { id: Section.Import, body: Buffer.concat([Buffer.from(leb128(count + 1)), imports, ...memory]) },
    { id: Section.Custom, body: Buffer.concat([sized("initial-pages"), Buffer.from(`${pages}`)]) },
  );
  return Buffer.concat([
    wasm.subarray(0, HEADER_BYTES),
    ...kept.flatMap(({ id, body }) => [Buffer.of(id), sized(body)]),
  ]);
}

mkdirSync("dist/wasm", { recursive: true });
for (const [name, { bytes, licence }] of Object.entries(MODULES)) {
  writeFileSync(`dist/wasm/${name}.wasm`, withImportedMemory(bytes));
  writeFileSync(`dist/wasm/${name}.LICENSE`, licence, "latin1");
}
