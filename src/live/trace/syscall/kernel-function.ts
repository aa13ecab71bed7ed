/** The running kernel's functions, each read on first use. */
import { type Btf, BtfKind } from "../../../binary/formats/btf.ts";
import type { KernelSymbol } from "../../../binary/formats/kallsyms.ts";
import type { Address } from "../../../util/address.ts";
import { lazy, remember } from "../../../util/memo.ts";
import type { LiveKernel } from "../kernel/live-kernel.ts";
import { type Body, readBody } from "./body.ts";

const MAX_FUNCTION_BYTES = 1 << 18;
const LONGEST_CALL = 8;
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

export class KernelFunction {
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
  readonly body = lazy((): Body => readBody(this.routines, this.symbol, this.bytes(), this.tracingHook()));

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

  /** The call that returns to an address. Boot may have made it shorter than it is in the kernel's image. */
  callBefore(returnAddress: Address): number | undefined {
    const { steps, indexAt } = this.body();
    let length = 1;
    while (!indexAt.has(returnAddress - length) && length < LONGEST_CALL) length++;
    const index = indexAt.get(returnAddress - length);
    return index !== undefined && steps[index].action === "call" ? index : undefined;
  }

  private hasAt(at: number, wanted: Buffer): boolean {
    return wanted.equals(this.bytes().subarray(at, at + wanted.length));
  }
}

export class Routines {
  private readonly byStart = new Map<Address, KernelFunction | undefined>();
  private readonly byAddress = new Map<Address, KernelFunction | undefined>();

  constructor(readonly kernel: LiveKernel) {}

  named(name: string): KernelFunction[] {
    return this.kernel.symbols.named(name).flatMap(({ address }) => this.startingAt(address) ?? []);
  }

  /** What a call to this address runs. With call depth tracking, calls go to the padding before a function. */
  startingAt(address: Address | undefined): KernelFunction | undefined {
    if (address === undefined) return undefined;
    return remember(this.byStart, address, () => {
      const symbol = this.symbolAt(address);
      if (symbol?.name.startsWith("__pfx_")) return this.startingAt(this.kernel.symbols.nextAfter(address));
      return symbol?.address === address ? new KernelFunction(this, symbol) : undefined;
    });
  }

  /** The function that an instruction belongs to, also when it lies in that function's cold part. */
  holding(address: Address): KernelFunction | undefined {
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
