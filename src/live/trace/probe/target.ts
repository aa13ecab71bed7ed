import { existsSync } from "node:fs";
import { Dwarf } from "../../../binary/formats/dwarf/dwarf.ts";
import type { ElfFile } from "../../../binary/formats/elf.ts";
import { linkObject } from "../../../binary/formats/kernel/linked-object.ts";
import type { LocateOptions } from "../../../binary/locate/locator.ts";
import { SYSTEM_DEBUG_DIR } from "../../../binary/locate/places.ts";
import { locateStandalone } from "../../../binary/locate/standalone.ts";
import { InputError, isDamage, type Warn } from "../../../util/errors.ts";
import { findBinary } from "../../program/executable.ts";
import { Binary, moduleNameOf } from "./binary.ts";
import { KprobeRules } from "./kprobe-rules.ts";

/** A binary to probe, with its debug information. */
export class Target extends Binary {
  /** For a kernel or a module. */
  readonly kprobes = this.isKernel ? new KprobeRules(this) : undefined;

  constructor(
    path: string,
    elf: ElfFile,
    readonly dwarf: Dwarf,
    debugFile: ElfFile,
    module?: string,
  ) {
    super(path, elf, debugFile, module);
  }
}

/** An installed module is often compressed. Its debug package then has the whole of it, under the same path. */
function withoutCompression(path: string, { debugDirs = [] }: LocateOptions): string {
  const plain = path.match(/(\/lib\/modules\/.+\.ko)\.(xz|zst|gz)$/)?.[1];
  if (!plain) return path;
  const found = [...debugDirs, SYSTEM_DEBUG_DIR].map((folder) => folder + plain).find(existsSync);
  if (!found) throw new InputError(`${path} is compressed: install the kernel's debug package, or unpack it`);
  return found;
}

/** Opens a binary for as long as `use` runs. */
export async function withTarget<T>(
  name: string,
  options: LocateOptions,
  warn: Warn,
  use: (target: Target) => T | Promise<T>,
): Promise<T> {
  const path = withoutCompression(findBinary(name), options);
  const { locator, module } = locateStandalone(path, options, warn);
  try {
    const { elf, attempts } = locator.binary(module);
    if (!elf)
      throw new InputError(`${name}: ${attempts.find((attempt) => attempt.path === path)?.reason ?? "unreadable"}`);
    const moduleName = elf.isRelocatable ? moduleNameOf(elf) : undefined;
    if (elf.isRelocatable && !moduleName)
      throw new InputError(`${name} is an object file; give a linked program, a library, a vmlinux or a module`);
    const found = locator.debugFile(module).elf;
    const debugFile = moduleName && found?.section(".debug_info") ? linkObject(found) : found;
    const dwarf = debugFile && debugFile !== found ? Dwarf.of(debugFile) : locator.dwarf(module);
    if (!dwarf || !debugFile) {
      throw new InputError(
        `${name} has no debug information: build it with -g, install its debug package, or give --debug-dir`,
      );
    }
    const code = !moduleName ? elf : debugFile.section(".text") ? debugFile : linkObject(elf);
    return await use(new Target(path, code, dwarf, debugFile, moduleName));
  } catch (error) {
    throw isDamage(error) ? new InputError(`${name}: its debug information is damaged (${error.message})`) : error;
  } finally {
    locator.close();
  }
}
