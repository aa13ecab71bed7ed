/** Unwind rules from Go's function table, which stripping leaves in place. They are those of Go's own `.debug_frame`. */
import { lazy, remember } from "../../util/memo.ts";
import { type ElfFile, ElfMachine } from "./elf.ts";
import { GoFunctions } from "./go-functions.ts";
import { type Row, type Rule, type RuleEntry, RuleKind, type RuleSource } from "./rules/row.ts";

/** By machine: DWARF's numbers for the stack pointer and the return address, and whether a call pushes that. */
const REGISTERS: Record<number, { sp: number; returnRegister: number; isPushed: boolean } | undefined> = {
  [ElfMachine.X86_64]: { sp: 7, returnRegister: 16, isPushed: true },
  [ElfMachine.I386]: { sp: 4, returnRegister: 8, isPushed: true },
  [ElfMachine.Aarch64]: { sp: 31, returnRegister: 30, isPushed: false },
};

export function goRules(elf: ElfFile): RuleSource | undefined {
  const registers = elf.isGo ? REGISTERS[elf.machine] : undefined;
  if (!registers) return undefined;
  const { sp, returnRegister, isPushed } = registers;
  const table = lazy(() => GoFunctions.of(elf));
  const entries = new Map<number, RuleEntry | undefined>();
  const rule = (kind: RuleKind, value: number): Rule => ({
    register: returnRegister,
    kind,
    value,
    expression: undefined,
  });

  function rowOf(address: number, frameBytes: number, isOutermost: boolean): Row {
    const cfaOffset = frameBytes + (isPushed ? elf.wordSize : 0);
    // With a link register, a function that has a frame keeps the return address at the bottom of it.
    const saved = cfaOffset > 0 ? [rule(RuleKind.Offset, isPushed ? -elf.wordSize : -cfaOffset)] : [];
    const rules = isOutermost ? [rule(RuleKind.Undefined, 0)] : saved;
    return { address, cfaRegister: sp, cfaOffset, cfaExpression: undefined, rules, returnRegister, signalFrame: false };
  }

  const entryOf = (index: number): RuleEntry | undefined =>
    remember(entries, index, () => {
      const frame = table()?.frameOf(index);
      if (!frame) return undefined;
      const rows = frame.sizes.map(([address, bytes]) => rowOf(address, bytes, frame.isOutermost));
      return { start: frame.start, end: frame.end, isFunction: true, rows: () => rows };
    });

  return {
    entryAt: (address) => entryOf(table()?.indexAt(address) ?? -1),
    *entries(limit) {
      // An unstripped binary lists the same functions in its `.debug_frame`.
      const count = elf.section(".debug_frame") ? 0 : (table()?.count ?? 0);
      for (let index = 0; index < count; index += Math.max(1, Math.floor(count / limit))) {
        const entry = entryOf(index);
        if (entry) yield entry;
      }
    },
  };
}
