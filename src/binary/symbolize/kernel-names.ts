import type { MappingRecord } from "../../profile/recording-info.ts";
import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import type { Kallsyms, KernelSymbols } from "../formats/kallsyms.ts";
import { SymbolTable } from "../formats/symbols.ts";
import { shiftOf } from "../locate/kernel.ts";
import { isKernelItself, type Locator } from "../locate/locator.ts";
import { type Module, moduleNameOf } from "../module.ts";
import { publicAlias } from "./names.ts";

interface Found {
  name: string;
  distance: number;
}

type Alias = ReturnType<KernelSymbols["covering"]>[number];

const PAGE_BYTES = 4096;
/** The linker's marks for the bounds of a section, which share an address with the function that starts there. */
const SECTION_MARK = /^_s(init)?text$|^_text$|^__\w+_text_(start|end)$/;
/** Room before a function, in which no call ends. */
const PADDING = /^__(pfx|cfi)_/;

/** Names in the kernel, whose addresses move with each boot. */
export class KernelNames {
  private readonly made: { start: Address; name: string }[] = [];
  private readonly isListed = new Map<Module, boolean>();

  constructor(private readonly locator: Locator) {}

  /** Notes code that the kernel made, and gives the epoch that stands for it. */
  add(start: Address, name: string): number {
    return this.made.push({ start, name });
  }

  find(module: Module, address: Address, epoch: number): Found | undefined {
    const made = this.made[epoch - 1];
    if (made) return { name: made.name, distance: address - made.start };
    this.locator.kernel(module);
    if (!isKernelItself(module)) return this.inModule(module, address);
    const found = this.inKernel(address);
    // Without the kernel's code, an interrupt at a function's first byte passes for a return into the room before it.
    const next = found && PADDING.test(found.name) ? this.inKernel(address + 1) : undefined;
    return next?.distance === 0 ? { ...next, distance: -1 } : found;
  }

  /** The address in the vmlinux file, if there is one. */
  linkAddress(module: Module, address: Address): Address | undefined {
    const vmlinux = isKernelItself(module) && this.locator.kernel(module) ? this.vmlinux() : undefined;
    return vmlinux && address + vmlinux.shift;
  }

  private readonly vmlinux = lazy(() => {
    const { elf } = this.locator.binary(this.locator.kernel());
    return this.placed(elf && SymbolTable.of(elf, "static"));
  });

  private readonly kallsyms = lazy(() => this.placed(this.locator.kallsyms(this.locator.kernel()).table));

  private placed<Table extends KernelSymbols>(table: Table | undefined): { table: Table; shift: number } | undefined {
    return table && { table, shift: shiftOf(this.locator.kernel(), table) };
  }

  private inKernel(address: Address): Found | undefined {
    const prefersKallsyms = this.locator.recordedHost.places.options.kallsyms && this.kallsyms();
    const vmlinux = prefersKallsyms ? undefined : this.vmlinux();
    const linked = address + (vmlinux?.shift ?? 0);
    return (vmlinux && nameAmong(vmlinux.table.covering(linked), linked)) ?? this.inKallsyms(address);
  }

  private inKallsyms(address: Address): Found | undefined {
    const kallsyms = this.kallsyms();
    if (!kallsyms) return undefined;
    const { table, shift } = kallsyms;
    const aliases = table.covering(address + shift);
    // What the kernel loads or makes does not move with it, so after a reboot those symbols say nothing.
    const holds = (alias: Alias): boolean => !alias.module || (shift === 0 && this.stillHolds(table, alias, address));
    return nameAmong(aliases.filter(holds), address + shift);
  }

  /** kallsyms has no sizes, and was not read when the sample was taken, so another BPF program may have been there. */
  private stillHolds(table: Kallsyms, { name, module, address: start }: Alias, address: Address): boolean {
    if (name.startsWith("bpf_prog_") && !this.locator.recordedHost.places.options.kallsyms) return false;
    const isLoadable = module !== "bpf" && !module?.startsWith("__builtin__");
    return address - start < PAGE_BYTES || (isLoadable && table.firstFrom(address)?.module === module);
  }

  /** The file goes first, since it holds for any boot and says where its functions end. */
  private inModule(module: Module, address: Address): Found | undefined {
    const { mapping } = module;
    const file = mapping && this.locator.kernelFiles.module(mapping).module;
    if (file) {
      const { aliases } = file.covering(address - mapping.start);
      const placed = aliases.map((alias) => ({ ...alias, address: mapping.start + alias.offset }));
      return nameAmong(placed, address);
    }
    const [table, name] = [this.kallsyms()?.table, moduleNameOf(module)];
    if (!table || !remember(this.isListed, module, () => this.listsModule(table, name, mapping))) return undefined;
    const aliases = table.covering(address).filter((symbol) => symbol.module === name);
    return nameAmong(aliases, address);
  }

  /** Whether kallsyms has a module where the recording does. It may be from another boot, or an earlier loading. */
  private listsModule(table: Kallsyms, name: string, mapping: MappingRecord | undefined): boolean {
    if (this.kallsyms()?.shift !== 0) return false;
    if (!mapping) return true;
    const first = table.firstFrom(mapping.start);
    const startsEarlier = table.covering(mapping.start - 1).some(({ module }) => module === name);
    return first?.module === name && first.address - mapping.start < PAGE_BYTES && !startsEarlier;
  }
}

function nameAmong(aliases: Alias[], address: Address): Found | undefined {
  const functions = aliases.filter(({ name }) => !SECTION_MARK.test(name));
  const symbol = publicAlias(functions.length > 0 ? functions : aliases);
  return symbol && { name: symbol.name, distance: address - symbol.address };
}
