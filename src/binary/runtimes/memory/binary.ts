import type { Address } from "../../../util/address.ts";
import { type ElfFile, ElfMachine, SegmentType } from "../../formats/elf.ts";
import { exportsNamed } from "../../formats/exports.ts";
import { type ElfSymbol, SymbolTable } from "../../formats/symbols.ts";
import { Memory, PAGE_BYTES } from "./memory.ts";
import type { MemoryReading, RuntimeBinary } from "./reader.ts";

/** As a process has loaded it, `bias` bytes from its link-time addresses. */
export function loadedBinary(elf: ElfFile, memory: Memory, bias: number): RuntimeBinary {
  const symbols = SymbolTable.of(elf, "dynamic");
  const loaded = ([found]: ElfSymbol[]): ReturnType<RuntimeBinary["symbol"]> =>
    found && { address: found.address + bias, size: found.size };
  const symbol = (name: string) => loaded(symbols ? exportsNamed(elf, symbols, name) : []);
  return {
    memory,
    symbol,
    anySymbol: (name) => symbol(name) ?? loaded(SymbolTable.of(elf, "static")?.allNamed(name) ?? []),
  };
}

/** Undefined if the file does not hold the runtime. Otherwise, why its memory could not be read, if that is so. */
export function examine(elf: ElfFile, reading: MemoryReading): { objection: string | undefined } | undefined {
  const readPage = (page: Address, into: Uint8Array): boolean => {
    into.fill(0);
    for (const { type, address, fileSize, offset } of elf.segments) {
      const [start, end] = [Math.max(page, address), Math.min(page + PAGE_BYTES, address + fileSize)];
      if (type === SegmentType.Load && start < end)
        into.set(elf.bytes(offset + start - address, end - start), start - page);
    }
    return true;
  };
  const binary = loadedBinary(elf, new Memory(readPage), 0);
  if (!binary.symbol(reading.symbol)) return undefined;
  const isKnown = elf.machine === ElfMachine.X86_64 && elf.wordSize === 8;
  return { objection: isKnown ? reading.objection(binary) : "it is not for x86-64" };
}
