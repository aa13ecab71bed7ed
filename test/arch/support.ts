import { OpKind } from "../../src/arch/arch.ts";
import { archOfElf } from "../../src/arch/select.ts";
import { ModuleCode } from "../../src/code/module-code.ts";
import { readElf } from "../cfi/support.ts";

export function codeOf(path) {
  const elf = readElf(path);
  return new ModuleCode(elf, archOfElf(elf));
}

export const kindName = (kind) => Object.keys(OpKind).find((name) => OpKind[name] === kind);
