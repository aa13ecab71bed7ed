import type { Arch, ProbeFacts } from "../../../binary/arch/arch.ts";
import { archOfElf } from "../../../binary/arch/select.ts";
import { ModuleCode } from "../../../binary/code/module-code.ts";
import type { ElfFile } from "../../../binary/formats/elf.ts";
import type { ElfSymbol } from "../../../binary/formats/symbols.ts";
import { publicAlias } from "../../../binary/symbolize/names.ts";
import type { Address } from "../../../util/address.ts";
import { bufferOf } from "../../../util/cursor.ts";
import { InputError } from "../../../util/errors.ts";

/** The name of a kernel module. */
export function moduleNameOf(elf: ElfFile): string | undefined {
  const section = elf.section(".modinfo");
  const facts = section ? bufferOf(elf.sectionBytes(section)).toString("latin1") : "";
  return facts.match(/(?:^|\0)name=(\w+)\0/)?.[1];
}

/** The code and symbols of a program, a library, a kernel or a module. */
export class Binary {
  readonly arch: Arch;
  readonly registers: ProbeFacts;
  readonly code: ModuleCode;
  /** Also true of a module. */
  readonly isKernel: boolean;

  constructor(
    readonly path: string,
    readonly elf: ElfFile,
    debugFile: ElfFile,
    readonly module?: string,
  ) {
    const arch = archOfElf(elf);
    if (!arch) throw new InputError(`${path}: probes are supported for x86-64, i386 and aarch64 only`);
    this.arch = arch;
    this.registers = arch.probes;
    this.code = new ModuleCode(elf, arch, () => debugFile);
    this.isKernel = !!module || elf.sections.some(({ name }) => name === "__ksymtab" || name === ".init.text");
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
