import type { Address } from "../../../util/address.ts";
import type { ElfSymbol } from "../../formats/symbols.ts";
import type { Image } from "../../frames.ts";
import type { Locator } from "../../locate/locator.ts";
import { readCodeName, runtimeOf } from "../../runtimes/index.ts";
import type { ModuleCode } from "../module-code.ts";

/** Distributions strip Node, and V8's builtins have no unwind tables to bound them. Its map still lists them. */
export function builtinsOf(
  { module, program }: Image,
  code: ModuleCode,
  locator: Locator,
): ((address: Address) => ElfSymbol | undefined) | undefined {
  const { mapping } = module;
  if (!mapping || !runtimeOf([module.path])?.tableless || code.symbols.own()) return undefined;
  // Segments differ in how far their addresses are from their offsets.
  const mapped = code.elf.segments.find(
    ({ executable, offset, fileSize }) => executable && offset + fileSize > mapping.fileOffset,
  );
  if (!mapped) return undefined;
  const bias = mapping.start - mapping.fileOffset + mapped.offset - mapped.address;
  return (address) => {
    const jit = program.images.find((image) => image.module.kind === "jit" && image.module.pid === mapping.pid);
    if (!jit || code.tables.functionAt(address)) return undefined;
    const found = locator.jit.occupantOf(jit.module, address + bias, 0)?.code;
    const name = found && readCodeName(found.name)?.name;
    if (!name) return undefined;
    return { name, address: found.start - bias, size: found.size, binding: "local", ifunc: false };
  };
}
