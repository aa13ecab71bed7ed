import { Btf } from "../../src/binary/btf.ts";
import { Kallsyms } from "../../src/binary/kallsyms.ts";
import { Routines } from "../../src/host/syscall/routine.ts";
import { openElf } from "../../src/input/files.ts";
import { program, run } from "../support/tools.ts";

/** A C file, read as `why --syscall` reads the running kernel. It has types if the flags ask for BTF. */
export function compiledKernel(path, source, flags) {
  run("gcc", [program(source), ...flags, "-w", "-static", "-nostdlib", "-fno-pie", "-Wl,-e,0", "-o", path]);
  const elf = openElf(path);
  const [text, btf] = [elf.section(".text"), elf.section(".BTF")];
  return new Routines({
    symbols: new Kallsyms(Buffer.from(run("nm", ["-n", path]))),
    types: new Map(btf ? [["vmlinux", new Btf(elf.sectionBytes(btf))]] : []),
    bytesAt: (address, length) => elf.bytesAtAddress(address, Math.min(length, text.address + text.size - address)),
    close() {},
  });
}
