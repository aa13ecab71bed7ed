import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import type { Arch, CodeRange, Op } from "../../arch/arch.ts";
import { Alternatives } from "../../formats/kernel/alternatives.ts";
import type { LoadedCode } from "./loaded.ts";
import { opsAsRun } from "./patches.ts";

/** Bounds above this are damage. */
const MAX_FUNCTION_BYTES = 1 << 20;

/** The code from one symbol to the next: a function, its cold part, or a labelled stretch of assembly. */
export interface KernelFunction {
  readonly owner: LoadedCode;
  /** In no particular order. */
  readonly names: readonly string[];
  readonly start: Address;
  readonly end: Address;
}

/** A kernel's machine code, by the addresses of one boot. Functions are decoded on first use. */
export class KernelCode {
  private readonly functions = new Map<Address, KernelFunction>();
  private readonly byAddress = new Map<Address, KernelFunction | undefined>();
  private readonly decoded = new Map<KernelFunction, Op[]>();
  private readonly alternatives = new Map<LoadedCode, Alternatives>();

  constructor(
    readonly arch: Arch,
    readonly kernel: LoadedCode,
    private readonly moduleAt: (address: Address) => LoadedCode | undefined = () => undefined,
  ) {}

  /** Undefined in code that is not at hand, and in what is no code. */
  functionAt(address: Address): KernelFunction | undefined {
    return remember(this.byAddress, address, () => {
      const { kernel } = this;
      const isInKernel = [kernel, kernel.bootCode].some((part) => part && address >= part.start && address < part.end);
      const owner = isInKernel ? kernel : this.moduleAt(address);
      const symbol = owner?.symbolAt(address);
      return owner && symbol && remember(this.functions, symbol.start, () => ({ owner, ...symbol }));
    });
  }

  /** Several files may each have a static function of one name. */
  functionsNamed(name: string, owner = this.kernel): KernelFunction[] {
    return owner.addressesOf(name).flatMap((address) => this.functionAt(address) ?? []);
  }

  /** As linked, before boot patched it. */
  range({ owner }: KernelFunction, start: Address, end: Address): CodeRange {
    return { bytes: owner.bytesAt(start, Math.min(end - start, MAX_FUNCTION_BYTES)), address: start, gotBase: 0 };
  }

  /** In address order, and as they run: see `opsAsRun`. */
  opsOf(routine: KernelFunction): readonly Op[] {
    return remember(this.decoded, routine, () => {
      const { owner, start, end } = routine;
      return opsAsRun(this, routine, remember(this.alternatives, owner, alternativesOf).between(start, end));
    });
  }
}

function alternativesOf(owner: LoadedCode): Alternatives {
  return new Alternatives(owner.section(".altinstructions"), (address) => owner.bytesAt(address, 1).length > 0);
}
