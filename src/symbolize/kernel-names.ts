import { basename } from "node:path";
import { SymbolTable } from "../binary/symbols.ts";
import { isKernelItself, type Locator } from "../locate/locator.ts";
import type { Module } from "../profile/module.ts";
import type { Address } from "../util/address.ts";
import { remember } from "../util/memo.ts";
import { publicAlias } from "./names.ts";

interface Found {
  name: string;
  distance: number;
}

interface AddressBook {
  covering(address: Address): { name: string; address: Address; binding: "local" | "global" | "weak" }[];
}

/** Names in the kernel, whose addresses move with each boot. */
export class KernelNames {
  private readonly generated: { start: Address; size: number; name: string }[] = [];
  private readonly images = new Map<Module, { table: SymbolTable; shift: number } | undefined>();
  private readonly shifts = new Map<Module, number>();

  constructor(private readonly locator: Locator) {}

  add(start: Address, size: number, name: string): void {
    this.generated.push({ start, size, name });
  }

  madeAt(address: Address): { start: Address; name: string } | undefined {
    return this.generated.findLast(({ start, size }) => address >= start && address < start + size);
  }

  find(module: Module, address: Address): Found | undefined {
    const made = this.madeAt(address);
    if (made) return { name: made.name, distance: address - made.start };
    const image = this.locator.recordedHost.places.options.kallsyms ? undefined : this.image(module);
    return (image && lookUp(image.table, address + image.shift)) ?? this.inKallsyms(module, address);
  }

  /** The address in the vmlinux file, if there is one. */
  linkAddress(module: Module, address: Address): Address | undefined {
    const image = this.image(module);
    return image && address + image.shift;
  }

  private image(module: Module): { table: SymbolTable; shift: number } | undefined {
    return remember(this.images, module, () => {
      const { elf } = this.locator.binary(module);
      const table = elf && SymbolTable.of(elf, "static");
      return table && { table, shift: shiftOf(this.locator.kernel(module), (name) => table.named(name)[0]?.address) };
    });
  }

  private inKallsyms(module: Module, address: Address): Found | undefined {
    const { table } = this.locator.kallsyms(module);
    if (!table) return undefined;
    const kernel = this.locator.kernel(module);
    const shift = remember(this.shifts, kernel, () => shiftOf(kernel, (name) => table.addressOf(name)));
    if (isKernelItself(module)) {
      // Loadable modules do not move with the kernel, so after a reboot their symbols say nothing.
      const covering: AddressBook["covering"] = (at) => table.covering(at).filter((s) => !(shift && s.module));
      return lookUp({ covering }, address + shift);
    }
    const name = basename(module.path)
      .replace(/^\[|\]$|\.ko(\.\w+)?$/g, "")
      .replaceAll("-", "_");
    const start = module.mapping?.start ?? -Infinity;
    const covering: AddressBook["covering"] = (at) =>
      table.covering(at).filter((symbol) => symbol.module === name && symbol.address >= start);
    return shift === 0 ? lookUp({ covering }, address) : undefined;
  }
}

function lookUp(book: AddressBook, address: Address): Found | undefined {
  const symbol = publicAlias(book.covering(address));
  return symbol && { name: symbol.name, distance: address - symbol.address };
}

/** The kernel's mapping names a symbol, as in `[kernel.kallsyms]_text`, and gives its address as the file offset. */
function shiftOf({ mapping }: Module, addressOf: (name: string) => Address | undefined): number {
  const reference = mapping?.path.replace(/^.*\]/, "");
  const address = reference && mapping?.fileOffset ? addressOf(reference) : undefined;
  return mapping && address !== undefined ? address - mapping.fileOffset : 0;
}
