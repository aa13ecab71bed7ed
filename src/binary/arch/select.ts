import { type ElfFile, ElfMachine } from "../formats/elf.ts";
import { AARCH64 } from "./aarch64/aarch64.ts";
import type { Arch } from "./arch.ts";
import { I386, X86_64 } from "./x86/x86.ts";

export function archOfElf({ machine, wordSize }: Pick<ElfFile, "machine" | "wordSize">): Arch | undefined {
  if (wordSize === 4) return machine === ElfMachine.I386 ? I386 : undefined;
  if (machine === ElfMachine.X86_64) return X86_64;
  return machine === ElfMachine.Aarch64 ? AARCH64 : undefined;
}

/** The architecture of a process, from the machine's `uname -m` and the process's width. */
export function archOfProcess(machine: string, is32Bit: boolean): Arch | undefined {
  if (/^(x86_64|amd64|i[3-6]86|x86)$/.test(machine)) return is32Bit ? I386 : X86_64;
  return /^(aarch64|arm64)$/.test(machine) && !is32Bit ? AARCH64 : undefined;
}

/** For an old pipe, which does not name its machine: only aarch64 has 33 registers. */
export function machineWithRegisters(masks: number[]): string {
  return masks.some((mask) => mask >= 2 ** 32) ? "aarch64" : "x86_64";
}
