import type { ElfSymbol } from "../../binary/symbols.ts";
import type { Locator } from "../../locate/locator.ts";
import type { Image } from "../../profile/frames.ts";
import { readCodeName, runtimeOf } from "../../runtimes/index.ts";
import type { Address } from "../../util/address.ts";
import type { ModuleCode } from "../module-code.ts";

/** Distributions strip Node, and V8's builtins have no unwind tables to bound them. Its map still lists them. */
export function builtinsOf(
  { module, program }: Image,
  code: ModuleCode,
  locator: Locator,
): ((address: Address) => ElfSymbol | undefined) | undefined {
  const { mapping } = module;
  if (!mapping || !runtimeOf([module.path])?.tableless || code.symbols.own()) return undefined;
  return (address) => {
    const offset = code.tables.functionAt(address) ? undefined : code.elf.offsetOfAddress(address);
    const jit = program.images.find((image) => image.module.kind === "jit" && image.module.pid === mapping.pid);
    if (offset === undefined || !jit) return undefined;
    const loadedAt = offset - mapping.fileOffset + mapping.start;
    const found = locator.jit.occupantOf(jit.module, loadedAt, 0)?.code;
    const name = found && readCodeName(found.name)?.name;
    if (!name) return undefined;
    return { name, address: address - (loadedAt - found.start), size: found.size, binding: "local", ifunc: false };
  };
}
