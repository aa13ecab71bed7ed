import type { Arch, ProbeFacts } from "../../arch/arch.ts";
import { archOfElf } from "../../arch/select.ts";
import type { Dwarf } from "../../binary/dwarf/dwarf.ts";
import type { ElfFile } from "../../binary/elf.ts";
import type { ElfSymbol } from "../../binary/symbols.ts";
import { ModuleCode } from "../../code/module-code.ts";
import type { LocateOptions } from "../../locate/locator.ts";
import { locateStandalone } from "../../locate/standalone.ts";
import { publicAlias } from "../../symbolize/names.ts";
import type { Address } from "../../util/address.ts";
import { InputError, isDamage, type Warn } from "../../util/errors.ts";
import { findBinary } from "../program/executable.ts";

/** A binary to probe, with its debug information. */
export class Target {
  readonly arch: Arch;
  readonly registers: ProbeFacts;
  readonly code: ModuleCode;
  readonly isKernel: boolean;

  constructor(
    readonly path: string,
    readonly elf: ElfFile,
    readonly dwarf: Dwarf,
    debugFile: ElfFile,
  ) {
    const arch = archOfElf(elf);
    if (!arch) throw new InputError(`${path}: probes are supported for x86-64, i386 and aarch64 only`);
    this.arch = arch;
    this.registers = arch.probes;
    this.code = new ModuleCode(elf, arch, () => debugFile);
    this.isKernel = elf.sections.some(({ name }) => name === "__ksymtab" || name === ".init.text");
  }

  symbolAt(address: Address): ElfSymbol | undefined {
    return publicAlias(this.code.symbols.all().flatMap((table) => table.covering(address)));
  }

  symbolsNamed(name: string): ElfSymbol[] {
    return (
      this.code.symbols
        .all()
        .map((table) => table.named(name))
        .find((found) => found.length > 0) ?? []
    );
  }
}

/** Opens a binary for as long as `use` runs. */
export async function withTarget<T>(
  name: string,
  options: LocateOptions,
  warn: Warn,
  use: (target: Target) => T | Promise<T>,
): Promise<T> {
  const path = findBinary(name);
  const { locator, module } = locateStandalone(path, options, warn);
  try {
    const { elf, attempts } = locator.binary(module);
    if (!elf)
      throw new InputError(`${name}: ${attempts.find((attempt) => attempt.path === path)?.reason ?? "unreadable"}`);
    if (elf.isRelocatable)
      throw new InputError(`${name} is an object file or a kernel module; give a linked program, library or vmlinux`);
    const [dwarf, debugFile] = [locator.dwarf(module), locator.debugFile(module).elf];
    if (!dwarf || !debugFile) {
      throw new InputError(
        `${name} has no debug information: build it with -g, install its debug package, or give --debug-dir`,
      );
    }
    return await use(new Target(path, elf, dwarf, debugFile));
  } catch (error) {
    throw isDamage(error) ? new InputError(`${name}: its debug information is damaged (${error.message})`) : error;
  } finally {
    locator.close();
  }
}
