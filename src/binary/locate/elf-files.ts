import { FileSource } from "../../util/files.ts";
import { ElfFile } from "../formats/elf.ts";

export function openElf(path: string): ElfFile {
  const file = new FileSource(path);
  try {
    return new ElfFile(file);
  } catch (error) {
    file.close();
    throw error;
  }
}

export function closeElf(elf: ElfFile): void {
  if (elf.source instanceof FileSource) elf.source.close();
}
