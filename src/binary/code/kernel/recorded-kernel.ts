import type { MappingRecord } from "../../../profile/recording-info.ts";
import type { Address } from "../../../util/address.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { archOfElf } from "../../arch/select.ts";
import { SymbolTable } from "../../formats/symbols.ts";
import { isIdentified } from "../../locate/kernel.ts";
import { fitsImage } from "../../locate/kernel-fit.ts";
import type { Locator } from "../../locate/locator.ts";
import { anchorOf } from "../../module.ts";
import { KernelCode } from "./kernel-code.ts";
import { type LoadedCode, loadKernel, loadModule } from "./loaded.ts";

/** The code of the kernel that a recording was made under, as far as it is at hand. */
export class RecordedKernel {
  private readonly modules = new Map<MappingRecord, LoadedCode | undefined>();

  constructor(private readonly locator: Locator) {}

  /** Undefined without an image, or without the symbols and the recorded address that place it. */
  readonly code = lazy((): KernelCode | undefined => {
    const { locator } = this;
    const module = locator.kernel();
    const anchor = anchorOf(module);
    const image = anchor && locator.kernelFiles.image().image;
    const arch = image && archOfElf({ machine: image.machine, wordSize: image.elf?.wordSize ?? 8 });
    if (!image || arch?.wordSize !== 8) return undefined;
    const symbols = (image.elf && SymbolTable.of(image.elf, "static")) ?? locator.kallsyms(module).table;
    if (!symbols || !(isIdentified(locator.recordedHost, module) || fitsImage(symbols, image))) return undefined;
    const kernel = loadKernel(image, symbols, anchor);
    return kernel && new KernelCode(arch, kernel, (address) => this.moduleAt(address, kernel));
  });

  private moduleAt(address: Address, kernel: LoadedCode): LoadedCode | undefined {
    const files = this.locator.kernelFiles;
    const mapping = files.mappingAt(address);
    if (!mapping) return undefined;
    return remember(this.modules, mapping, () => {
      const { module } = files.module(mapping);
      return module && loadModule(module, mapping.start, kernel);
    });
  }
}
