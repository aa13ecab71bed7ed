/** The running kernel's functions, decoded into steps, with thunks and cold parts resolved. */
import { archOfProcess } from "../../arch/select.ts";
import { BP, MEMORY, NOWHERE, REGISTER_NAMES, SP, Step } from "../../arch/step.ts";
import { type Btf, BtfKind } from "../../binary/btf.ts";
import { Cursor } from "../../binary/cursor.ts";
import type { KernelSymbol } from "../../binary/kallsyms.ts";
import type { Address } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import type { LiveKernel } from "../kernel/live-kernel.ts";

/** Operands from this number up are stack slots. */
export const FIRST_SLOT = 32;
const MAX_FUNCTION_BYTES = 1 << 18;
const THUNK_BYTES = 16;
const MAX_CASES = 1024;
const NEVER_RETURNS = /^(__stack_chk_fail|_*fortify_panic|panic|do_exit|do_group_exit|usercopy_abort)$/;
const [ENDBR, SEALED_ENDBR] = [Buffer.of(0xf3, 0x0f, 0x1e, 0xfa), Buffer.of(0x66, 0x0f, 0x1f, 0x00)];
const TRACING_NOP = Buffer.of(0x0f, 0x1f, 0x44, 0x00, 0x00);
const CALL = 0xe8;

/** `unknown`: BTF leaves out assembly and most of the compiler's clones. `none` cannot say yes or no, or hold an error. */
export type ResultKind = "signed" | "unsigned" | "pointer" | "boolean" | "none" | "unknown";

export function resultKindOf(btf: Btf, prototype: number): ResultKind {
  const type = btf.target(prototype);
  if (btf.kind(type) === BtfKind.Pointer) return "pointer";
  if (btf.isBoolean(type)) return "boolean";
  if (btf.isSigned(type)) return btf.size(type) >= 4 ? "signed" : "none";
  return btf.kind(type) === BtfKind.Integer && btf.size(type) === 8 ? "unsigned" : "none";
}

export interface Body {
  steps: Step[];
  indexAt: Map<Address, number>;
  /** For each step, those that can follow it. A branch's destination comes first. A tail call has none. */
  successors: number[][];
  /** The slots whose addresses are taken, which any call may write. */
  sharedSlots: Set<number>;
  slotCount: number;
}

export class Routine {
  /** As in the source: `tcp_connect` for `tcp_connect.part.0`. */
  readonly name: string;
  readonly start: Address;
  readonly btf: Btf | undefined;
  readonly prototype: number | undefined;
  readonly result: ResultKind;

  constructor(
    private readonly routines: Routines,
    readonly symbol: KernelSymbol,
  ) {
    this.name = symbol.name.replace(/\..*/, "");
    this.start = symbol.address;
    const { types } = routines.kernel;
    this.btf = types.get(symbol.module ?? "vmlinux") ?? types.get("vmlinux");
    // A clone can have other parameters than its name suggests.
    this.prototype = types
      .get(symbol.module ?? "vmlinux")
      ?.functions()
      .get(symbol.name);
    this.result = this.btf && this.prototype ? resultKindOf(this.btf, this.prototype) : "unknown";
  }

  readonly bytes = lazy(() => Buffer.from(this.routines.bytesFrom(this.start)));
  readonly body = lazy((): Body => new BodyReader(this.routines, this).read());

  /** The kernel takes probes only in functions that start with ftrace's hook. */
  get hasTracingHook(): boolean {
    return this.tracingHook() !== undefined;
  }

  /** A tracer or a BPF program is attached to it. */
  get isHooked(): boolean {
    return this.bytes()[(this.tracingHook() ?? Number.NaN) - this.start] === CALL;
  }

  /** Boot removes the landing pad of a function that no pointer leads to. */
  get isSealed(): boolean {
    return this.hasAt(0, SEALED_ENDBR);
  }

  tracingHook(): Address | undefined {
    const at = this.hasAt(0, ENDBR) || this.isSealed ? ENDBR.length : 0;
    return this.hasAt(at, TRACING_NOP) || this.bytes()[at] === CALL ? this.start + at : undefined;
  }

  /** The call that returns to an address. */
  callBefore(returnAddress: Address): number | undefined {
    const { steps, indexAt } = this.body();
    const index = (indexAt.get(returnAddress) ?? 0) - 1;
    return steps[index]?.action === "call" ? index : undefined;
  }

  private hasAt(at: number, wanted: Buffer): boolean {
    return wanted.equals(this.bytes().subarray(at, at + wanted.length));
  }
}

export class Routines {
  private readonly byStart = new Map<Address, Routine | undefined>();
  private readonly byAddress = new Map<Address, Routine | undefined>();

  constructor(readonly kernel: LiveKernel) {}

  named(name: string): Routine[] {
    return this.kernel.symbols.named(name).flatMap(({ address }) => this.startingAt(address) ?? []);
  }

  /** What a call to this address runs. With call depth tracking, calls go to the padding before a function. */
  startingAt(address: Address | undefined): Routine | undefined {
    if (address === undefined) return undefined;
    return remember(this.byStart, address, () => {
      const symbol = this.symbolAt(address);
      if (symbol?.name.startsWith("__pfx_")) return this.startingAt(this.kernel.symbols.nextAfter(address));
      return symbol?.address === address ? new Routine(this, symbol) : undefined;
    });
  }

  /** The function that an instruction belongs to, also when it lies in that function's cold part. */
  holding(address: Address): Routine | undefined {
    return remember(this.byAddress, address, () => {
      const symbol = this.symbolAt(address);
      const hotName = symbol?.name.match(/^(.+)\.cold(\.\d+)?$/)?.[1];
      if (!hotName) return this.startingAt(symbol?.address);
      return this.named(hotName).find((routine) => routine.body().indexAt.has(symbol.address));
    });
  }

  /** A system call and a thunk go by the names that say what they are. */
  symbolAt(address: Address): KernelSymbol | undefined {
    const aliases = this.kernel.symbols.covering(address);
    return aliases.find(({ name }) => /^__x64_sys_|_thunk(_r\w+)?$/.test(name)) ?? aliases[0];
  }

  /** Up to the next symbol. */
  bytesFrom(start: Address): Uint8Array {
    const end = this.kernel.symbols.nextAfter(start) ?? start;
    return this.kernel.bytesAt(start, Math.min(end - start, MAX_FUNCTION_BYTES));
  }
}

function stepsOf(bytes: Uint8Array, address: Address): Step[] {
  return archOfProcess("x86_64", false)?.steps?.({ bytes, address, gotBase: 0 }) ?? [];
}

class BodyReader {
  private readonly steps: Step[] = [];
  private readonly indexAt = new Map<Address, number>();
  private readonly slots = new Map<number, number>();
  private readonly sharedSlots = new Set<number>();
  private hasFramePointer = false;

  constructor(
    private readonly routines: Routines,
    private readonly routine: Routine,
  ) {}

  read(): Body {
    const { steps, indexAt, routine, sharedSlots } = this;
    this.add(routine.start, routine.bytes());
    const hook = steps[indexAt.get(routine.tracingHook() ?? 0) ?? -1];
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

  private nameSlots(step: Step): void {
    this.hasFramePointer ||= step.action === "move" && step.to === BP && step.from === SP && this.followsPush(step);
    const isSlot = !step.isIndexed && (step.base === SP || (step.base === BP && this.hasFramePointer));
    const isStackTop = step.action === "move" && step.from === SP;
    if (!isSlot && !isStackTop) return;
    const slot = remember(this.slots, step.offset, () => FIRST_SLOT + this.slots.size);
    if (step.action === "address" || isStackTop) this.sharedSlots.add(slot);
    else if (step.to === MEMORY) step.to = slot;
    else if (step.from === MEMORY) step.from = slot;
  }

  private followsPush({ start }: Step): boolean {
    const PUSH_BP = 0x55;
    return this.routine.bytes()[start - this.routine.start - 1] === PUSH_BP;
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
    const symbol = this.routines.symbolAt(target);
    if (symbol?.name.startsWith(`${this.routine.symbol.name}.cold`) && !this.indexAt.has(symbol.address))
      this.add(symbol.address, this.routines.bytesFrom(symbol.address));
    return this.indexAt.get(target);
  }

  /** The jump gets no length, since no instruction is its own. */
  private conditionalExit({ start, target }: Step): number {
    return this.steps.push(Object.assign(new Step(start, start), { action: "jump", target })) - 1;
  }

  private cases(table: Address): number[] {
    const entries = new Cursor(this.routines.kernel.bytesAt(table, 8 * MAX_CASES));
    const cases = new Set<number>();
    while (entries.at + 8 <= entries.bytes.length) {
      const index = this.ownStepAt(entries.i64());
      if (index === undefined) break;
      cases.add(index);
    }
    return [...cases];
  }

  /** Sees through thunks. False if the callee never returns. */
  private resolveCallee(step: Step): boolean {
    if (step.target === undefined) return true;
    const name = this.routines.startingAt(step.target)?.name;
    const register = name?.match(/^__x86_indirect_\w*thunk_(?:r(\D+)|(r\d+))$/);
    if (name?.endsWith("return_thunk")) Object.assign(step, { action: "return", target: undefined });
    else if (register) {
      const from = REGISTER_NAMES.indexOf(register[1] ?? register[2]);
      Object.assign(step, { from, target: undefined });
    } else if (!name || name.startsWith("__SCT__")) {
      // A static call's trampoline, or a thunk that the kernel made at run time.
      const bytes = this.routines.kernel.bytesAt(step.target, THUNK_BYTES);
      const [first] = stepsOf(bytes, step.target);
      if (first?.action === "jump") Object.assign(step, { from: first.from, target: first.target });
    }
    return !NEVER_RETURNS.test(name ?? "");
  }
}
