import { readFileSync } from "node:fs";
import { ElfFile } from "../../src/binary/formats/elf.ts";
import { sourceOfBytes } from "../../src/util/byte-source.ts";
import { run } from "../support/tools.ts";

export const elfOf = (bytes) => new ElfFile(sourceOfBytes(bytes));
export const readElf = (path) => elfOf(readFileSync(path));
export const systemLibrary = (name, ...flags) => run("gcc", [...flags, `-print-file-name=${name}`]).trim();
export const fromHex = (digits) => Number.parseInt(digits, 16);
