import type { Address } from "../../../util/address.ts";
import { remember } from "../../../util/memo.ts";
import { type Op, OpKind } from "../../arch/arch.ts";
import { type FrameId, type FrameTable, Role } from "../../frames.ts";
import { KERNEL_PATH } from "../../module.ts";
import { KernelCalls } from "./calls.ts";
import type { KernelCode, KernelFunction } from "./kernel-code.ts";
import { isReturnHook, isThunk, isTracer } from "./kinds.ts";
import { type KernelStep, KernelSteps } from "./steps.ts";

/** What the kernel's code says of one frame. */
export interface KernelSite {
  readonly frame: FrameId;
  /** For a caller, the return address. */
  readonly address: Address;
  readonly role: Role;
  /**
   * - `code`: in a function that we have.
   * - `module`: in a module whose file is not at hand.
   * - `made`: in a BPF program or a trampoline, or wherever else the kernel may have put code.
   * - `junk`: where no kernel code can be.
   */
  readonly place: "code" | "module" | "made" | "junk";
  readonly routine: KernelFunction | undefined;
  readonly step: KernelStep;
}

export interface KernelCall {
  readonly caller: KernelFunction;
  readonly op: Op;
}

interface CallsTo {
  direct: KernelCall[];
  byPointer: KernelCall[];
}

/** The call that ftrace writes at a function's entry ends within this many bytes. */
const ENTRY_HOOK_BYTES = 16;

/** Whether `upper` can be a function that ftrace has just interrupted at its entry, to call `lower`. */
export function isEntryHook(lower: KernelSite, { routine, address }: KernelSite): boolean {
  const isTracing = lower.place === "made" || isTracer(lower.routine);
  return isTracing && routine !== undefined && address - routine.start <= ENTRY_HOOK_BYTES;
}

/** Looks at each distinct kernel frame once. */
export class KernelSites {
  readonly calls: KernelCalls;
  readonly steps: KernelSteps;
  private readonly sites = new Map<FrameId, KernelSite>();

  constructor(
    private readonly frames: FrameTable,
    readonly code: KernelCode,
  ) {
    this.calls = new KernelCalls(code);
    this.steps = new KernelSteps(code);
  }

  of(frame: FrameId): KernelSite {
    return this.sites.get(frame) ?? remember(this.sites, frame, () => this.examine(frame));
  }

  /** A chain does not say which of its addresses are instructions that were interrupted, or that a tracer planted. */
  roleAfter(lower: FrameId, address: Address): Role {
    const { step, routine } = this.of(lower);
    const upper = this.code.functionAt(address);
    if (upper?.start === address && isReturnHook(upper)) return Role.Instruction;
    if (step !== "interrupted" || !routine) return Role.Return;
    return upper && this.calls.callsDirectly(upper, address, routine) ? Role.Return : Role.Instruction;
  }

  callsBefore({ routine, address }: KernelSite): Op[] {
    return routine ? this.calls.endingAt(routine, address) : [];
  }

  /** The calls by which whatever `upper` called can have called `callee`. `open`: it may have called anything. */
  callsBetween(callee: KernelFunction, upper: KernelSite): CallsTo & { open: boolean } {
    const { functions, open } = this.calls.callees(this.callsBefore(upper));
    return { ...this.callsTo(callee, functions), open };
  }

  callsTo(callee: KernelFunction, callers: Iterable<KernelFunction>): CallsTo {
    const found: CallsTo = { direct: [], byPointer: [] };
    for (const caller of callers) {
      for (const op of this.code.opsOf(caller).filter(({ kind }) => kind === OpKind.Call)) {
        const callees = this.calls.callees([op]);
        if (this.calls.includes(callees, callee)) found.direct.push({ caller, op });
        else if (callees.open || isThunk(callee)) found.byPointer.push({ caller, op });
      }
    }
    return found;
  }

  private examine(frame: FrameId): KernelSite {
    const [address, role] = [this.frames.offset(frame), this.frames.role(frame)];
    const { module, epoch } = this.frames.image(frame);
    const isKnown = module.kind === "kernel" && epoch === 0;
    const routine = isKnown ? this.code.functionAt(address - role) : undefined;
    const place = routine ? "code" : isKnown ? this.placeOutsideCode(frame, address) : "made";
    const step = routine ? this.steps.from(routine, address - role) : "unknown";
    // A caller without a frame is assembly, or at ftrace's hook, and either may have made a record in its own way.
    const isOddCaller = step === "past-caller" && role === Role.Return;
    return { frame, address, role, place, routine, step: isOddCaller ? "unknown" : step };
  }

  private placeOutsideCode(frame: FrameId, address: Address): KernelSite["place"] {
    const { kernel, arch } = this.code;
    const isData = address >= kernel.end && kernel.bytesAt(address, 1).length > 0;
    if (address >= 0 || isData || Math.abs(address - kernel.start) > arch.kernelCodeRange) return "junk";
    return this.frames.module(frame).path === KERNEL_PATH ? "made" : "module";
  }
}
