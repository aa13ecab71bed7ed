import type { Address } from "../../../util/address.ts";
import type { ByteSource } from "../../../util/byte-source.ts";
import { bufferOf, int32At, stringAt } from "../../../util/cursor.ts";
import { FormatError, unlessDamaged } from "../../../util/errors.ts";
import { lazy } from "../../../util/memo.ts";
import { buildIdInNotes, ElfFile, ElfMachine, isElf } from "../elf.ts";

/** A kernel as it was linked, before boot moved and patched it. */
export interface KernelImage {
  readonly machine: number;
  readonly source: ByteSource;
  /** An aarch64 Image has none. */
  readonly elf?: ElfFile;
  /** Where `.text` starts, among the addresses that `bytesAt` takes. */
  readonly textAddress: Address;
  buildId(): string | undefined;
  /** Fewer bytes, or none, where the file ends. */
  bytesAt(address: Address, length: number): Uint8Array;
}

export const MAX_IMAGE_BYTES = 512 << 20;
const ARM64_MAGIC_AT = 0x38;
const PE_POINTER_AT = 0x3c;
const PE_CODE_START_AT = 44;
const DEFAULT_HEADER_BYTES = 0x10000;
const PAGE_BYTES = 4096;
/** The header of a note that holds a 20-byte GNU build id. */
const BUILD_ID_NOTE = Buffer.from("040000001400000003000000474e5500", "hex");

/** Whether a file that starts so needs no unpacking. */
export function isKernelImage(head: Uint8Array): boolean {
  return isElf(head) || stringAt(head, ARM64_MAGIC_AT, 4) === "ARMd";
}

/** A vmlinux, with or without symbols, or an aarch64 Image. Throws what `isDamage` recognises. */
export function readKernelImage(source: ByteSource): KernelImage {
  const head = source.read(0, PAGE_BYTES);
  if (!isKernelImage(head)) throw new FormatError("not a kernel image");
  return isElf(head) ? imageOfElf(new ElfFile(source)) : flatImage(source, head);
}

/** Throws what `isDamage` recognises. */
export function imageOfElf(elf: ElfFile): KernelImage {
  const text = elf.section(".text");
  if (!text) throw new FormatError("it holds no code");
  return {
    machine: elf.machine,
    source: elf.source,
    elf,
    textAddress: text.address,
    buildId: elf.buildId,
    bytesAt: (address, length) => elf.bytesAtAddress(address, length),
  };
}

/** The file is the kernel's memory, so its offsets serve as addresses. The code follows a header for EFI. */
function flatImage(source: ByteSource, head: Uint8Array): KernelImage {
  const peHeader = int32At(head, PE_POINTER_AT);
  const hasPeHeader = stringAt(head, peHeader, 4) === "PE";
  return {
    machine: ElfMachine.Aarch64,
    source,
    textAddress: hasPeHeader ? int32At(head, peHeader + PE_CODE_START_AT) : DEFAULT_HEADER_BYTES,
    buildId: lazy(() => flatBuildId(bufferOf(source.read(0, MAX_IMAGE_BYTES)))),
    bytesAt: (address, length) => source.read(Math.max(address, 0), address < 0 ? 0 : length),
  };
}

/** Nothing points to the notes. The vdsos inside the kernel have notes too, each in the page of its ELF header. */
function flatBuildId(bytes: Buffer): string | undefined {
  for (let at = bytes.indexOf(BUILD_ID_NOTE); at >= 0; at = bytes.indexOf(BUILD_ID_NOTE, at + 1)) {
    if (!isElf(bytes.subarray(at - (at % PAGE_BYTES)))) return unlessDamaged(() => buildIdInNotes(bytes.subarray(at)));
  }
  return undefined;
}
