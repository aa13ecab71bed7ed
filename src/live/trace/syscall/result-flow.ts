/** Works backwards from a function's returns to what its result can be made of. */
import {
  ARGUMENT_REGISTERS,
  AX,
  type Effect,
  IMMEDIATE,
  MEMORY,
  SCRATCH_REGISTERS,
} from "../../../binary/arch/effect.ts";
import { HIGHEST_ERRNO } from "../kernel/errno.ts";
import { type Body, FIRST_SLOT } from "./body.ts";
import type { KernelFunction } from "./kernel-function.ts";

export interface CallSite {
  /** Of the call, or of the jump that ends the function. */
  index: number;
  step: Effect;
  /** Its result can become the function's. Otherwise it is only tested, stored or handed on. */
  isReturned: boolean;
}

export interface ResultFlow {
  /** The calls whose results are used. */
  sites: CallSite[];
  /** The steps that put an error number of their own into the result. */
  errors: { index: number; ret: number }[];
  /** The result can be a value from memory. */
  isLoaded: boolean;
  /** Whether the value in a register or a slot, before a step, can still affect anything. */
  isLive(index: number, operand: number): boolean;
}

const SLOT_BITS = 15;
/** For the slots that find no bit of their own. Nothing clears it. */
const SHARED_BIT = 1 << 31;

const maskOf = (registers: number[]): number => registers.reduce((mask, register) => mask | (1 << register), 0);
const [RESULT, SCRATCH, ARGUMENTS] = [[AX], SCRATCH_REGISTERS, ARGUMENT_REGISTERS].map(maskOf);

/** The registers and slots whose values reach the result. With `anyUse`, a test, a store or an argument counts too. */
class Relevance {
  /** A mask for each step, of what matters before it and after it. */
  private readonly befores: Int32Array;
  private readonly afters: Int32Array;
  /** A slot gets a bit once it matters. */
  private readonly slotBits: number[] = [];
  private slotCount = 0;

  constructor(
    { steps, successors }: Body,
    private readonly anyUse: boolean,
  ) {
    this.afters = new Int32Array(steps.length);
    this.befores = new Int32Array(steps.length);
    const { befores } = this;
    for (let changed = true; changed; ) {
      changed = false;
      for (let index = steps.length - 1; index >= 0; index--) {
        const step = steps[index];
        const next = successors[index];
        let after = step.action === "jump" && next.length === 0 ? RESULT : 0;
        for (let at = 0; at < next.length; at++) after |= befores[next[at]];
        const before = befores[index] | this.before(step, after, next.length === 0);
        changed ||= before !== befores[index];
        befores[index] = before;
        this.afters[index] = after;
      }
    }
  }

  mattersBefore(index: number, operand: number): boolean {
    return (this.befores[index] & this.bit(operand)) !== 0;
  }

  mattersAfter(index: number, operand: number): boolean {
    return (this.afters[index] & this.bit(operand)) !== 0;
  }

  private before(step: Effect, after: number, isLast: boolean): number {
    const { anyUse } = this;
    const isWanted = (after & this.bit(step.to)) !== 0;
    const others = after & ~(this.bit(step.to) & ~SHARED_BIT);
    switch (step.action) {
      case "return":
        return RESULT;
      case "jump":
      case "call":
        return step.action === "call" || isLast ? (after & ~SCRATCH) | (anyUse ? ARGUMENTS : 0) : after;
      case "cmp":
      case "test":
        return anyUse ? after | this.claim(step.to) | this.claim(step.from) : after;
      case "move":
      case "moveSigned":
        return isWanted || (anyUse && step.to === MEMORY) ? others | this.claim(step.from) : after;
      case "address":
        return isWanted ? others | this.bit(step.base) : after;
      case "other":
      case "lose":
      case "setIf":
        return others & ~this.bit(step.from);
      case "moveIf":
        return isWanted ? after | this.claim(step.from) : after;
      default:
        // Arithmetic sets the flags too.
        return isWanted || anyUse ? after | this.claim(step.to) | this.claim(step.from) : after;
    }
  }

  private bit(operand: number): number {
    if (operand >= FIRST_SLOT) return this.slotBits[operand - FIRST_SLOT] ?? 0;
    return operand >= 0 && operand < MEMORY ? 1 << operand : 0;
  }

  private claim(operand: number): number {
    if (operand >= FIRST_SLOT)
      this.slotBits[operand - FIRST_SLOT] ??= this.slotCount < SLOT_BITS ? 1 << (16 + this.slotCount++) : SHARED_BIT;
    return this.bit(operand);
  }
}

/** Compilers also make `failed ? -EINVAL : 0` with `sbb` and a mask, and -1 with `or`. */
function constantOf({ action, from, to, immediate, offset }: Effect, isInteger: boolean): number {
  if (action === "move") return from === IMMEDIATE ? immediate : 0;
  if (!isInteger) return 0;
  if (action === "address") return offset;
  if (action === "sbb" && from === to) return -1;
  if (from !== IMMEDIATE) return 0;
  return action === "sub" ? -immediate : action === "and" || action === "or" || action === "add" ? immediate : 0;
}

export function resultFlowOf(routine: KernelFunction): ResultFlow {
  const body = routine.body();
  const [returned, used] = [new Relevance(body, false), new Relevance(body, true)];
  const isInteger = routine.result === "signed" || routine.result === "unknown";
  const flow: ResultFlow = { sites: [], errors: [], isLoaded: false, isLive: used.mattersBefore.bind(used) };
  for (let index = 0; index < body.steps.length; index++) {
    const step = body.steps[index];
    const { action } = step;
    if (action === "call" || (action === "jump" && body.successors[index].length === 0)) {
      if (used.mattersAfter(index, AX)) flow.sites.push({ index, step, isReturned: returned.mattersAfter(index, AX) });
    } else if (returned.mattersAfter(index, step.to) && action !== "cmp" && action !== "test") {
      const ret = constantOf(step, isInteger);
      if (ret < 0 && ret >= -HIGHEST_ERRNO) flow.errors.push({ index, ret });
      flow.isLoaded ||= (step.from === MEMORY && action !== "address") || body.sharedSlots.has(step.from);
    }
  }
  return flow;
}
