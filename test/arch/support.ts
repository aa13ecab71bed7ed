import { OpKind } from "../../src/binary/arch/arch.ts";
import { archOfElf } from "../../src/binary/arch/select.ts";
import { ModuleCode } from "../../src/binary/code/module-code.ts";
import { readElf } from "../cfi/support.ts";

export function codeOf(path) {
  const elf = readElf(path);
  return new ModuleCode(elf, archOfElf(elf));
}

export const kindName = (kind) => Object.keys(OpKind).find((name) => OpKind[name] === kind);
