/** A kernel function decoded into steps, with its cold part, and with thunks and stack slots resolved. */

import { BP, Effect, MEMORY, NOWHERE, REGISTER_NAMES, SP } from "../../../binary/arch/effect.ts";
import { archOfProcess } from "../../../binary/arch/select.ts";
import type { KernelSymbol } from "../../../binary/formats/kallsyms.ts";
import type { Address } from "../../../util/address.ts";
import { Cursor } from "../../../util/cursor.ts";
import { remember } from "../../../util/memo.ts";
import type { LiveKernel } from "../kernel/live-kernel.ts";

/** Operands from this number up are stack slots. */
export const FIRST_SLOT = 32;
const MAX_CASES = 1024;
const NEVER_RETURNS = /^(__stack_chk_fail|_*fortify_panic|panic|do_exit|do_group_exit|usercopy_abort)$/;
const THUNK_BYTES = 16;

export interface Body {
  steps: Effect[];
  indexAt: Map<Address, number>;
  /** For each step, those that can follow it. A branch's destination comes first. A tail call has none. */
  successors: number[][];
  /** The slots whose addresses are taken, which any call may write. */
  sharedSlots: Set<number>;
  slotCount: number;
}

/** What the reader asks of the rest of the kernel. */
interface Surroundings {
  kernel: LiveKernel;
  startingAt(address: Address): { name: string } | undefined;
  symbolAt(address: Address): KernelSymbol | undefined;
  bytesFrom(start: Address): Uint8Array;
}

function stepsOf(bytes: Uint8Array, address: Address): Effect[] {
  return archOfProcess("x86_64", false)?.steps?.({ bytes, address, gotBase: 0 }) ?? [];
}

export function readBody(around: Surroundings, symbol: KernelSymbol, bytes: Uint8Array, tracingHook?: Address): Body {
  return new BodyReader(around, symbol, bytes).read(tracingHook);
}

class BodyReader {
  private readonly steps: Effect[] = [];
  private readonly indexAt = new Map<Address, number>();
  private readonly slots = new Map<number, number>();
  private readonly sharedSlots = new Set<number>();
  private hasFramePointer = false;

  constructor(
    private readonly around: Surroundings,
    private readonly symbol: KernelSymbol,
    private readonly bytes: Uint8Array,
  ) {}

  read(tracingHook: Address | undefined): Body {
    const { steps, indexAt, sharedSlots } = this;
    this.add(this.symbol.address, this.bytes);
    const hook = steps[indexAt.get(tracingHook ?? 0) ?? -1];
    if (hook) Object.assign(hook, { action: "lose", target: undefined });
    const successors: number[][] = [];
    // Cold parts and conditional tail calls add steps on the way.
    for (let index = 0; index < steps.length; index++) {
      this.nameSlots(steps[index]);
      successors.push(this.successorsOf(index));
    }
    return { steps, indexAt, successors, sharedSlots, slotCount: this.slots.size };
  }

  private add(address: Address, bytes: Uint8Array): void {
    for (const step of stepsOf(bytes, address)) this.indexAt.set(step.start, this.steps.push(step) - 1);
  }

  private nameSlots(step: Effect): void {
    this.hasFramePointer ||= step.action === "move" && step.to === BP && step.from === SP && this.followsPush(step);
    const isSlot = !step.isIndexed && (step.base === SP || (step.base === BP && this.hasFramePointer));
    const isStackTop = step.action === "move" && step.from === SP;
    if (!isSlot && !isStackTop) return;
    const slot = remember(this.slots, step.offset, () => FIRST_SLOT + this.slots.size);
    if (step.action === "address" || isStackTop) this.sharedSlots.add(slot);
    else if (step.to === MEMORY) step.to = slot;
    else if (step.from === MEMORY) step.from = slot;
  }

  private followsPush({ start }: Effect): boolean {
    const PUSH_BP = 0x55;
    return this.bytes[start - this.symbol.address - 1] === PUSH_BP;
  }

  private successorsOf(index: number): number[] {
    const step = this.steps[index];
    const next = this.steps[index + 1]?.start === step.end ? [index + 1] : [];
    if (step.action === "return" || step.action === "trap") return [];
    if (step.action === "call") return this.resolveCallee(step) ? next : [];
    if (step.action === "branch") return [this.ownStepAt(step.target) ?? this.conditionalExit(step), ...next];
    if (step.action !== "jump") return next;
    if (step.isIndexed && step.base === NOWHERE) return this.cases(step.offset);
    const destination = this.ownStepAt(step.target);
    if (destination !== undefined) return [destination];
    this.resolveCallee(step);
    return [];
  }

  private ownStepAt(target: Address | undefined): number | undefined {
    if (target === undefined || this.indexAt.has(target)) return this.indexAt.get(target ?? 0);
    const symbol = this.around.symbolAt(target);
    if (symbol?.name.startsWith(`${this.symbol.name}.cold`) && !this.indexAt.has(symbol.address))
      this.add(symbol.address, this.around.bytesFrom(symbol.address));
    return this.indexAt.get(target);
  }

  /** The jump gets no length, since no instruction is its own. */
  private conditionalExit({ start, target }: Effect): number {
    return this.steps.push(Object.assign(new Effect(start, start), { action: "jump", target })) - 1;
  }

  private cases(table: Address): number[] {
    const entries = new Cursor(this.around.kernel.bytesAt(table, 8 * MAX_CASES));
    const cases = new Set<number>();
    while (entries.at + 8 <= entries.bytes.length) {
      const index = this.ownStepAt(entries.i64());
      if (index === undefined) break;
      cases.add(index);
    }
    return [...cases];
  }

  /** Sees through thunks. False if the callee never returns. */
  private resolveCallee(step: Effect): boolean {
    if (step.target === undefined) return true;
    const name = this.around.startingAt(step.target)?.name;
    const register = name?.match(/^__x86_indirect_\w*thunk_(?:r(\D+)|(r\d+))$/);
    if (name?.endsWith("return_thunk")) Object.assign(step, { action: "return", target: undefined });
    else if (register) {
      const from = REGISTER_NAMES.indexOf(register[1] ?? register[2]);
      Object.assign(step, { from, target: undefined });
    } else if (!name || name.startsWith("__SCT__")) {
      // A static call's trampoline, or a thunk that the kernel made at run time.
      const bytes = this.around.kernel.bytesAt(step.target, THUNK_BYTES);
      const [first] = stepsOf(bytes, step.target);
      if (first?.action === "jump") Object.assign(step, { from: first.from, target: first.target });
    }
    return !NEVER_RETURNS.test(name ?? "");
  }
}
