import { Btf } from "../../src/binary/formats/btf.ts";
import { Kallsyms } from "../../src/binary/formats/kallsyms.ts";
import { openElf } from "../../src/binary/locate/elf-files.ts";
import { Routines } from "../../src/live/trace/syscall/kernel-function.ts";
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
