/** Runs an FDE's instructions into rows: for each stretch of code, where the caller's registers are. */

import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { FormatError } from "../../../util/errors.ts";
import { type Row, type Rule, RuleKind, ruleAmong } from "../rules/row.ts";
import { type Fde, readPointer } from "./entries.ts";

type State = { -readonly [K in "cfaRegister" | "cfaOffset" | "cfaExpression" | "rules"]: Row[K] };

/** Vector registers have higher numbers, and play no part in finding callers. */
const HIGHEST_REGISTER = 32;
const MAX_ROWS = 1 << 16;

const Op = {
  Nop: 0x00,
  SetLocation: 0x01,
  Advance1: 0x02,
  Advance2: 0x03,
  Advance4: 0x04,
  OffsetExtended: 0x05,
  RestoreExtended: 0x06,
  Undefined: 0x07,
  SameValue: 0x08,
  Register: 0x09,
  RememberState: 0x0a,
  RestoreState: 0x0b,
  DefineCfa: 0x0c,
  DefineCfaRegister: 0x0d,
  DefineCfaOffset: 0x0e,
  DefineCfaExpression: 0x0f,
  Expression: 0x10,
  OffsetExtendedSigned: 0x11,
  DefineCfaSigned: 0x12,
  DefineCfaOffsetSigned: 0x13,
  ValueOffset: 0x14,
  ValueOffsetSigned: 0x15,
  ValueExpression: 0x16,
  NegateReturnStateWithPc: 0x2c,
  NegateReturnState: 0x2d,
  ArgumentsSize: 0x2e,
  NegativeOffsetExtended: 0x2f,
  // These three carry an operand in their low six bits.
  Advance: 0x40,
  Offset: 0x80,
  Restore: 0xc0,
} as const;

/** The rows in address order; there is at least one. Throws what `isDamage` recognises. */
export function rowsOf(fde: Fde): Row[] {
  return new RowInterpreter(fde).run();
}

class RowInterpreter {
  private readonly rows: Row[] = [];
  private readonly remembered: State[] = [];
  private state: State = { cfaRegister: -1, cfaOffset: 0, cfaExpression: undefined, rules: [] };
  private initialRules: readonly Rule[] = [];
  private address: Address;

  constructor(private readonly fde: Fde) {
    this.address = fde.start;
  }

  run(): Row[] {
    const { cie, instructionsAt, instructionsEnd } = this.fde;
    this.execute(cie.instructionsAt, cie.instructionsEnd);
    this.initialRules = this.state.rules;
    this.execute(instructionsAt, instructionsEnd);
    this.endRow();
    return this.rows;
  }

  private execute(at: number, end: number): void {
    const cursor = new Cursor(this.fde.section.bytes.subarray(0, end), at);
    while (!cursor.done) {
      const byte = cursor.u8();
      const op = byte & 0xc0 || byte;
      const known =
        this.locationOp(op, byte & 0x3f, cursor) || this.ruleOp(op, byte & 0x3f, cursor) || this.cfaOp(op, cursor);
      if (!known) throw new FormatError(`unknown unwind instruction ${op}`);
    }
  }

  private locationOp(op: number, operand: number, cursor: Cursor): boolean {
    const { cie, section } = this.fde;
    switch (op) {
      case Op.Advance:
        return this.advance(operand);
      case Op.Advance1:
        return this.advance(cursor.u8());
      case Op.Advance2:
        return this.advance(cursor.u16());
      case Op.Advance4:
        return this.advance(cursor.u32());
      case Op.SetLocation:
        return this.moveTo(readPointer(cursor, cie.pointerEncoding, section.wordSize, section.address));
      case Op.ArgumentsSize:
        return cursor.uleb() >= 0;
      // Return addresses are stripped of authentication bits whether or not they are signed here.
      case Op.NegateReturnState:
      case Op.NegateReturnStateWithPc:
      case Op.Nop:
        return true;
      default:
        return false;
    }
  }

  private ruleOp(op: number, operand: number, cursor: Cursor): boolean {
    const scale = this.fde.cie.dataAlignment;
    switch (op) {
      case Op.Offset:
        return this.setRule(operand, RuleKind.Offset, cursor.uleb() * scale);
      case Op.OffsetExtended:
        return this.setRule(cursor.uleb(), RuleKind.Offset, cursor.uleb() * scale);
      case Op.OffsetExtendedSigned:
        return this.setRule(cursor.uleb(), RuleKind.Offset, cursor.sleb() * scale);
      case Op.NegativeOffsetExtended:
        return this.setRule(cursor.uleb(), RuleKind.Offset, -cursor.uleb() * scale);
      case Op.ValueOffset:
        return this.setRule(cursor.uleb(), RuleKind.ValueOffset, cursor.uleb() * scale);
      case Op.ValueOffsetSigned:
        return this.setRule(cursor.uleb(), RuleKind.ValueOffset, cursor.sleb() * scale);
      case Op.Register:
        return this.setRule(cursor.uleb(), RuleKind.Register, cursor.uleb());
      case Op.Undefined:
        return this.setRule(cursor.uleb(), RuleKind.Undefined, 0);
      case Op.Expression:
        return this.setRule(cursor.uleb(), RuleKind.Expression, 0, cursor.take(cursor.uleb()));
      case Op.ValueExpression:
        return this.setRule(cursor.uleb(), RuleKind.ValueExpression, 0, cursor.take(cursor.uleb()));
      case Op.SameValue:
        return this.replaceRule(cursor.uleb(), undefined);
      case Op.Restore:
        return this.restoreRule(operand);
      case Op.RestoreExtended:
        return this.restoreRule(cursor.uleb());
      default:
        return false;
    }
  }

  private cfaOp(op: number, cursor: Cursor): boolean {
    const scale = this.fde.cie.dataAlignment;
    const { cfaRegister, cfaOffset, cfaExpression, rules } = this.state;
    switch (op) {
      case Op.DefineCfa:
        return this.setCfa(cursor.uleb(), cursor.uleb());
      case Op.DefineCfaSigned:
        return this.setCfa(cursor.uleb(), cursor.sleb() * scale);
      case Op.DefineCfaRegister:
        return this.setCfa(cursor.uleb(), cfaOffset);
      case Op.DefineCfaOffset:
        return this.setCfa(cfaRegister, cursor.uleb());
      case Op.DefineCfaOffsetSigned:
        return this.setCfa(cfaRegister, cursor.sleb() * scale);
      case Op.DefineCfaExpression:
        this.state.cfaExpression = cursor.take(cursor.uleb());
        return true;
      case Op.RememberState:
        return this.remembered.push({ cfaRegister, cfaOffset, cfaExpression, rules }) < MAX_ROWS;
      case Op.RestoreState:
        this.state = this.remembered.pop() ?? this.state;
        return true;
      default:
        return false;
    }
  }

  private advance(delta: number): true {
    return this.moveTo(this.address + delta * this.fde.cie.codeAlignment);
  }

  private moveTo(address: Address): true {
    if (!(address >= this.address) || this.rows.length > MAX_ROWS)
      throw new FormatError("unwind rows are out of order");
    if (address > this.address) this.endRow();
    this.address = address;
    return true;
  }

  private endRow(): void {
    const { address } = this;
    const { cfaRegister, cfaOffset, cfaExpression, rules } = this.state;
    const { returnRegister, signalFrame } = this.fde.cie;
    this.rows.push({ address, cfaRegister, cfaOffset, cfaExpression, rules, returnRegister, signalFrame });
  }

  private setCfa(register: number, offset: number): true {
    this.state.cfaRegister = register;
    this.state.cfaOffset = offset;
    this.state.cfaExpression = undefined;
    return true;
  }

  private setRule(register: number, kind: RuleKind, value: number, expression?: Uint8Array): true {
    return this.replaceRule(register, { register, kind, value, expression });
  }

  private restoreRule(register: number): true {
    return this.replaceRule(register, ruleAmong(this.initialRules, register));
  }

  /** Rows share their lists of rules, so a change makes a new one. */
  private replaceRule(register: number, rule: Rule | undefined): true {
    if (register > HIGHEST_REGISTER) return true;
    const rules: Rule[] = rule ? [rule] : [];
    const old = this.state.rules;
    for (let index = 0; index < old.length; index++) if (old[index].register !== register) rules.push(old[index]);
    this.state.rules = rules;
    return true;
  }
}
