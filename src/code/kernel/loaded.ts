import { Kallsyms } from "../../binary/kallsyms.ts";
import type { KernelImage } from "../../binary/kernel/image.ts";
import type { Address } from "../../util/address.ts";

interface NamedAddress {
  name: string;
  address: Address;
  module?: string;
}

/** kallsyms, or a vmlinux's own table. */
export interface KernelSymbols {
  covering(address: Address): NamedAddress[];
  nextAfter(address: Address): Address | undefined;
  named(name: string): NamedAddress[];
}

/** The kernel itself or one of its modules, at the addresses that it had in one boot. */
export interface LoadedCode {
  /** Of the code that stays after boot. */
  readonly start: Address;
  readonly end: Address;
  bytesAt(address: Address, length: number): Uint8Array;
  section(name: string): { bytes: Uint8Array; address: Address } | undefined;
  /** The stretch from the last symbol at or before an address to the next one. */
  symbolAt(address: Address): { names: string[]; start: Address; end: Address } | undefined;
  /** Where the functions of this name start. */
  addressesOf(name: string): Address[];
}

/** Where a symbol was in one boot. */
export interface Anchor {
  name: string;
  address: Address;
}

/** With no anchor, the symbols are taken to be from the boot in question. Undefined if they do not place the image. */
export function loadKernel(image: KernelImage, symbols: KernelSymbols, anchor?: Anchor): LoadedCode | undefined {
  const find = (name: string): Address | undefined =>
    symbols instanceof Kallsyms ? symbols.addressOf(name) : symbols.named(name)[0]?.address;
  const text = find("_stext") ?? find("_text");
  const anchored = anchor && find(anchor.name);
  if (text === undefined || (anchor && anchored === undefined)) return undefined;
  const symbolSlide = anchor && anchored !== undefined ? anchor.address - anchored : 0;
  const start = text + symbolSlide;
  const imageSlide = start - image.textAddress;
  const end = start + (image.elf?.section(".text")?.size ?? (find("_etext") ?? text) - text);
  return {
    start,
    end,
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
      return { names, start: aliases[0].address + symbolSlide, end: Math.min(next, end) };
    },
    addressesOf: (name) => symbols.named(name).flatMap(({ address, module }) => (module ? [] : address + symbolSlide)),
  };
}
