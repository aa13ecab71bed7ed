/** Finds the caller of a leaf that has no frame, in JIT code whose instructions are not at hand. */
import type { Arch } from "../../binary/arch/arch.ts";
import { FrameState } from "../../binary/code/frame-state.ts";
import type { JitSite } from "../../binary/code/jit/jit-sites.ts";
import type { Address } from "../../util/address.ts";
import type { StackCopy } from "./stack-copy.ts";

const ALIGNMENT = 16;

/** Where the return address is if the leaf is a stub, is just starting or is about to return. */
export function framelessReturnSlot(jit: JitSite, copy: StackCopy, arch: Arch): Address | undefined {
  if (!jit.runtime?.alignsFrames || jit.name?.kind === "interpreter" || arch.pushedByCall !== 8) return undefined;
  const sp = copy.registers[arch.sp];
  return jit.state === FrameState.Untouched || (sp + arch.pushedByCall) % ALIGNMENT === 0 ? sp : undefined;
}
