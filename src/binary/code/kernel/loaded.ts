import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { lazy } from "../../../util/memo.ts";
import { addressIn, type KernelSymbols } from "../../formats/kallsyms.ts";
import type { KernelImage } from "../../formats/kernel/image.ts";
import type { KernelModule } from "../../formats/kernel/module.ts";
import { VENEERS } from "./kinds.ts";

/** The kernel itself or one of its modules, at the addresses that it had in one boot. */
export interface LoadedCode {
  /** Of the code that stays after boot. */
  readonly start: Address;
  readonly end: Address;
  /** Boot frees this code, but its frames stay at the root of the first processor's idle task. */
  readonly bootCode?: { start: Address; end: Address };
  bytesAt(address: Address, length: number): Uint8Array;
  section(name: string): { bytes: Uint8Array; address: Address } | undefined;
  /** The stretch from the last symbol at or before an address to the next one. */
  symbolAt(address: Address): { names: string[]; start: Address; end: Address } | undefined;
  /** Where the functions of this name start, the global one first. */
  addressesOf(name: string): Address[];
}

/** Where a symbol was in one boot. */
export interface Anchor {
  name: string;
  address: Address;
}

/** With no anchor, the symbols are taken to be from the boot in question. Undefined if they do not place the image. */
export function loadKernel(image: KernelImage, symbols: KernelSymbols, anchor?: Anchor): LoadedCode | undefined {
  const find = (name: string): Address | undefined => addressIn(symbols, name);
  const text = find("_stext") ?? find("_text");
  const anchored = anchor && find(anchor.name);
  if (text === undefined || (anchor && anchored === undefined)) return undefined;
  const symbolSlide = anchor && anchored !== undefined ? anchor.address - anchored : 0;
  const start = text + symbolSlide;
  const imageSlide = start - image.textAddress;
  const bounds = (sectionName: string, first: string, last: string): { start: Address; end: Address } => {
    const section = image.elf?.section(sectionName);
    if (section) return { start: section.address + imageSlide, end: section.address + section.size + imageSlide };
    return { start: (find(first) ?? 0) + symbolSlide, end: (find(last) ?? 0) + symbolSlide };
  };
  const { end } = bounds(".text", "_stext", "_etext");
  const bootCode = bounds(".init.text", "_sinittext", "_einittext");
  return {
    start,
    end,
    bootCode,
    bytesAt: (address, length) => image.bytesAt(address - imageSlide, length),
    section(name) {
      const section = image.elf?.section(name);
      return section && { bytes: image.bytesAt(section.address, section.size), address: section.address + imageSlide };
    },
    symbolAt(address) {
      const aliases = symbols.covering(address - symbolSlide);
      if (aliases.length === 0) return undefined;
      const next = (symbols.nextAfter(address - symbolSlide) ?? Infinity) + symbolSlide;
      const names = aliases.map(({ name }) => name);
      return {
        names,
        start: aliases[0].address + symbolSlide,
        end: Math.min(next, address < end ? end : bootCode.end),
      };
    },
    addressesOf: (name) =>
      symbols
        .named(name)
        .sort((a, b) => Number(a.binding === "local") - Number(b.binding === "local"))
        .flatMap(({ address, module }) => (module ? [] : address + symbolSlide)),
  };
}

/** Its calls to other modules lead to no known function. */
export function loadModule(module: KernelModule, start: Address, kernel: LoadedCode): LoadedCode {
  const link = (): Uint8Array => module.link(start, (name) => kernel.addressesOf(name)[0]);
  const linked = lazy(() => unlessDamaged(link) ?? new Uint8Array(0));
  const bytesAt = (address: Address, length: number): Uint8Array =>
    linked().subarray(Math.max(address - start, 0), address < start ? 0 : address - start + length);
  return {
    start,
    get end() {
      return start + (linked().length > 0 ? module.codeSize : 0);
    },
    bytesAt,
    section(name) {
      const range = module.rangeOf(name);
      return range && { bytes: bytesAt(start + range.offset, range.size), address: start + range.offset };
    },
    symbolAt(address) {
      const veneers = start + module.codeSize;
      if (module.hasVeneers && address >= veneers) return { names: [VENEERS], start: veneers, end: veneers };
      const { aliases, end } = module.covering(address - start);
      const names = aliases.map(({ name }) => name);
      return aliases.length > 0 ? { names, start: start + aliases[0].offset, end: start + end } : undefined;
    },
    addressesOf: (name) => module.functions.flatMap((one) => (one.name === name ? start + one.offset : [])),
  };
}
