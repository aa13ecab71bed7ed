/** Whether symbols that no build id vouches for are the recorded kernel's. */

import type { Address } from "../../util/address.ts";
import { OpKind } from "../arch/arch.ts";
import { archOfElf } from "../arch/select.ts";
import { addressIn, type KernelSymbols } from "../formats/kallsyms.ts";
import type { KernelImage } from "../formats/kernel/image.ts";

/** The two outermost return addresses of a kernel stack that a program's own stack follows. */
export interface KernelEntry {
  outer: Address;
  inner: Address;
}

const FUNCTIONS_TO_DECODE = 32;
const BYTES_TO_DECODE = 512;
const SYSTEM_CALL_ENTRY = /^entry_SYSCALL_64_after_hwframe$/;
const SYSTEM_CALL_HANDLER = /^(do_syscall_64|syscall_exit_to_user_mode)$/;

/** With the right symbols, the code at one function's start calls other functions' starts. */
export function fitsImage(symbols: KernelSymbols, image: KernelImage): boolean {
  const arch = archOfElf({ machine: image.machine, wordSize: image.elf?.wordSize ?? 8 });
  const [start, end] = [addressIn(symbols, "_stext"), addressIn(symbols, "_etext")];
  if (!arch || start === undefined || end === undefined) return true;
  const startOf = (address: Address): Address | undefined => symbols.covering(address)[0]?.address;
  const targets = new Set<Address>();
  for (let index = 0; index < FUNCTIONS_TO_DECODE; index++) {
    const address = startOf(start + Math.floor(((end - start) * index) / FUNCTIONS_TO_DECODE)) ?? start;
    const bytes = image.bytesAt(address - start + image.textAddress, BYTES_TO_DECODE);
    for (const { kind, target, certain } of arch.scan({ bytes, address, gotBase: 0 })) {
      if (kind === OpKind.Call && certain && target !== undefined) targets.add(target);
    }
  }
  return [...targets].filter((target) => startOf(target) === target).length >= 0.75 * targets.size;
}

/**
 * A program comes into the kernel through the entry code, which calls a handler that is kept apart as `noinstr`.
 * `shift` leads from recorded addresses to those of the symbols.
 */
export function fitsEntries(symbols: KernelSymbols, shift: number, entries: KernelEntry[]): boolean {
  const [isInEntryCode, isInHandlers] = ["entry", "noinstr"].map((part) => {
    const [start, end] = ["start", "end"].map((edge) => addressIn(symbols, `__${part}_text_${edge}`));
    if (start === undefined || end === undefined || start === end) return undefined;
    return (address: Address): boolean => address + shift > start && address + shift <= end;
  });
  if (!isInEntryCode || !isInHandlers) return true;
  const isIn = (pattern: RegExp, address: Address): boolean =>
    symbols.covering(address + shift - 1).some(({ name }) => pattern.test(name));
  const isSound = ({ outer, inner }: KernelEntry): boolean =>
    isIn(/^ret_from_fork/, outer) || (isInEntryCode(outer) && isInHandlers(inner));
  const systemCalls = entries.filter(({ outer }) => isIn(SYSTEM_CALL_ENTRY, outer));
  return !hardlyAny(entries, isSound) && !hardlyAny(systemCalls, ({ inner }) => isIn(SYSTEM_CALL_HANDLER, inner));
}

/** Some stacks stop short of the entry, so a few that do not fit prove nothing. */
function hardlyAny(entries: KernelEntry[], fits: (entry: KernelEntry) => boolean): boolean {
  return entries.length >= 3 && entries.filter(fits).length < entries.length / 4;
}
