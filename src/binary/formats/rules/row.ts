/** Where a caller's registers are, in the form that every source of unwind rules gives. Registers have DWARF's numbers. */
import type { Address } from "../../../util/address.ts";

export const RuleKind = {
  Undefined: 0,
  /** Saved at CFA + value. */
  Offset: 1,
  /** Equal to CFA + value. */
  ValueOffset: 2,
  /** Held in register number `value`. */
  Register: 3,
  /** Saved at the address that the expression gives. */
  Expression: 4,
  ValueExpression: 5,
} as const;
export type RuleKind = (typeof RuleKind)[keyof typeof RuleKind];

export interface Rule {
  readonly register: number;
  readonly kind: RuleKind;
  readonly value: number;
  readonly expression: Uint8Array | undefined;
}

export interface Row {
  readonly address: Address;
  /** The CFA, which is the caller's stack pointer: this register plus the offset, unless there is an expression. */
  readonly cfaRegister: number;
  readonly cfaOffset: number;
  readonly cfaExpression: Uint8Array | undefined;
  /** A register with no rule still holds the caller's value. */
  readonly rules: readonly Rule[];
  readonly returnRegister: number;
  readonly signalFrame: boolean;
}

export function ruleFor(row: Row, register: number): Rule | undefined {
  return ruleAmong(row.rules, register);
}

export function ruleAmong(rules: readonly Rule[], register: number): Rule | undefined {
  for (let index = 0; index < rules.length; index++) if (rules[index].register === register) return rules[index];
  return undefined;
}

/** A stretch of code that one source has rules for. */
export interface RuleEntry {
  readonly start: Address;
  readonly end: Address;
  /** Its bounds are those of a function or of a cold part. Otherwise symbols say where functions are. */
  readonly isFunction: boolean;
  /** In address order. Empty if the entry is damaged. */
  rows(): readonly Row[];
}

/** One format's unwind rules for one binary. Damage costs only the entries that it touches, and throws nothing. */
export interface RuleSource {
  entryAt(address: Address): RuleEntry | undefined;
  /** About `limit` entries, evenly spread. */
  entries(limit: number): Iterable<RuleEntry>;
}

export function rowIn(entry: RuleEntry, address: Address): Row | undefined {
  const rows = entry.rows();
  let low = 0;
  for (let high = rows.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (rows[middle].address <= address) low = middle + 1;
    else high = middle;
  }
  return rows[low - 1];
}
