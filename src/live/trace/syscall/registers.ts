/** The registers, stack slots and flags of a function that is being replayed, as far as they are known. */
import { type Effect, IMMEDIATE, MEMORY } from "../../../binary/arch/effect.ts";

/**
 * - `bits` is unsigned. It is `traced` if it comes from the result under study.
 * - `success` is any result but an error.
 * - `earlier` is whatever was there before the replay began.
 */
export type Value = { bits: bigint; traced: boolean } | "success" | "earlier" | undefined;

interface Flags {
  zero: boolean;
  sign: boolean;
  carry: boolean;
  overflow: boolean;
}

/** Stand-ins for a success: nothing, a count, a large count, and a kernel pointer. */
const SUCCESSES = [0n, 1n, 0x7fffffffn, 0xffff888000001000n];

const cut = (bits: bigint, width: number): bigint => BigInt.asUintN(8 * width, bits);
const signed = (bits: bigint, width: number): bigint => BigInt.asIntN(8 * width, bits);
const own = (bits: bigint): Value => ({ bits, traced: false });

const OPERATIONS: Partial<Record<Effect["action"], (left: bigint, right: bigint, width: number) => bigint>> = {
  add: (left, right) => left + right,
  sub: (left, right) => left - right,
  cmp: (left, right) => left - right,
  and: (left, right) => left & right,
  test: (left, right) => left & right,
  or: (left, right) => left | right,
  xor: (left, right) => left ^ right,
  neg: (left) => -left,
  not: (left) => ~left,
  shl: (left, right) => left << (right & 63n),
  shr: (left, right) => left >> (right & 63n),
  sar: (left, right, width) => signed(left, width) >> (right & 63n),
};

function flagsOf({ action, width }: Effect, left: bigint, right: bigint, exact: bigint): Flags {
  const result = signed(exact, width);
  const [a, b] = [signed(left, width), signed(right, width)];
  const intended = action === "add" ? a + b : action === "sub" || action === "cmp" ? a - b : result;
  return { zero: result === 0n, sign: result < 0n, carry: cut(exact, width) !== exact, overflow: intended !== result };
}

/** Conditions come in pairs, of which the odd one is the negation. Parity is not followed. */
function meets({ zero, sign, carry, overflow }: Flags, condition: number): boolean | undefined {
  const less = sign !== overflow;
  const holds = [overflow, carry, zero, carry || zero, sign, undefined, less, less || zero][condition >> 1];
  return holds === undefined ? undefined : holds !== Boolean(condition & 1);
}

export class Registers {
  constructor(
    /** By operand. */
    readonly values: Value[],
    /** Each of the ways that they may be set. Empty when unknown. */
    private flags: Flags[] = [],
  ) {}

  copy(keeps: (operand: number) => boolean = () => true): Registers {
    const values = this.values.map((value, operand) => (value && keeps(operand) ? value : undefined));
    return new Registers(values, this.flags);
  }

  /** Equal for equal states. */
  key(): string {
    const values = this.values.map((value) => (typeof value === "object" ? `${value.bits}${value.traced}` : value));
    return `${values} ${this.flags.map((flags) => Object.values(flags).map(Number))}`;
  }

  holds(condition: number): boolean | undefined {
    const [first, ...others] = this.flags.map((flags) => meets(flags, condition));
    return others.every((other) => other === first) ? first : undefined;
  }

  forgetFlags(): void {
    this.flags = [];
  }

  /** Runs a step that does not change the flow. A conditional move is made. */
  run(step: Effect): void {
    const { action, to, from, width } = step;
    if (action === "move" || action === "moveSigned" || action === "moveIf") {
      this.write(to, this.moved(step), width);
      if (step.setsFlags) this.forgetFlags();
    } else if (action === "setIf") {
      const holds = this.holds(step.condition);
      this.write(to, holds === undefined ? undefined : own(BigInt(holds)), width);
    } else if (action === "address") {
      const base = step.isIndexed ? undefined : this.values[step.base];
      const isTraced = typeof base === "object" && base.traced;
      this.write(to, isTraced ? { ...base, bits: base.bits + BigInt(step.offset) } : undefined, width);
    } else if (action === "other" || action === "lose") {
      for (const operand of [to, from]) this.write(operand, undefined, width);
      if (action === "other") this.forgetFlags();
    } else this.compute(step);
  }

  private moved(step: Effect): Value {
    const value = this.read(step.from, step);
    if (typeof value !== "object") return value === "success" && step.fromWidth < 4 ? undefined : value;
    return { ...value, bits: (step.action === "moveSigned" ? signed : cut)(value.bits, step.fromWidth) };
  }

  private compute(step: Effect): void {
    const { action, to, from, width } = step;
    const operation = OPERATIONS[action];
    const [left, right] = [this.read(to, step), from < 0 ? own(0n) : this.read(from, step)];
    let result: Value;
    if (action !== "not") this.forgetFlags();
    if (operation && typeof left === "object" && typeof right === "object") {
      const [a, b] = [cut(left.bits, width), cut(right.bits, width)];
      const bits = operation(a, b, width);
      if (action !== "not" && !/^s[ha]/.test(action)) this.flags = [flagsOf(step, a, b, bits)];
      // Counting with constants would never come round to a state that was seen before.
      const traced = left.traced || right.traced;
      if (traced || action === "xor" || action === "and") result = { bits, traced };
    } else if (operation && left === "success" && (action === "cmp" || action === "test")) {
      this.compareSuccess(step, operation, right);
    } else if (action === "or" && typeof right === "object" && signed(right.bits, width) === -1n) result = right;
    if (action !== "cmp" && action !== "test") this.write(to, result, width);
  }

  private compareSuccess(step: Effect, operation: (a: bigint, b: bigint, width: number) => bigint, right: Value): void {
    const { to, from, width } = step;
    const constant = typeof right === "object" && step.action === "cmp" ? cut(right.bits, width) : undefined;
    if (width < 4 || (constant === undefined && to !== from)) return;
    const near = constant !== undefined && signed(constant, width) > 0n ? [constant] : [];
    this.flags = [...SUCCESSES, ...near].map((bits) => {
      const left = cut(bits, width);
      return flagsOf(step, left, constant ?? left, operation(left, constant ?? left, width));
    });
  }

  private read(operand: number, { immediate }: Effect): Value {
    return operand === IMMEDIATE ? own(BigInt(immediate)) : this.values[operand];
  }

  /** A narrow write is taken to clear the rest, as it does wherever compiled code goes on to read more. */
  private write(operand: number, value: Value, width: number): void {
    if (operand < 0 || operand === MEMORY) return;
    this.values[operand] = typeof value === "object" ? { bits: cut(value.bits, width), traced: value.traced } : value;
  }
}
