/** What the kernel's own unwinder finds outside a frame. */

import type { Address } from "../../../util/address.ts";
import { lazy, remember } from "../../../util/memo.ts";
import { OrcTable } from "../../formats/kernel/orc.ts";
import { FrameFlow, FrameState } from "../frame-state.ts";
import type { KernelCode, KernelFunction } from "./kernel-code.ts";
import { isRoot, isThunk, ownerOfColdPart } from "./kinds.ts";
import type { LoadedCode } from "./loaded.ts";

export type KernelStep =
  | "caller"
  /** A frame further out than the caller, since the frame pointer is not this function's. */
  | "past-caller"
  /** The instruction that an interrupt or exception stopped; nothing, if that was a program's. */
  | "interrupted"
  /** Nothing: this is where a thread starts, or where a program enters the kernel. */
  | "root"
  | "unknown";

/** Where `ret_from_fork_asm` exists, `ret_from_fork` is an ordinary function that it calls. */
const THREAD_START = "ret_from_fork";
/** Entry code counts as the end of the stack until it has saved the registers. */
const STEP_BY_ORC = { undefined: "unknown", end: "interrupted", call: "caller", registers: "interrupted" } as const;

export class KernelSteps {
  private readonly tables = new Map<LoadedCode, OrcTable | undefined>();
  private readonly flows = new Map<KernelFunction, FrameFlow>();

  constructor(private readonly code: KernelCode) {}

  readonly walksFramePointers = lazy(() => !remember(this.tables, this.code.kernel, orcOf));

  /** `address` lies inside the instruction: for a caller, it is the return address minus one. */
  from(routine: KernelFunction, address: Address): KernelStep {
    if (isRoot(routine) || (routine.names.includes(THREAD_START) && !this.hasThreadStub())) return "root";
    if (this.walksFramePointers()) return this.byFramePointer(routine, address);
    return STEP_BY_ORC[remember(this.tables, routine.owner, orcOf)?.kindAt(address) ?? "undefined"];
  }

  private frameStateAt(routine: KernelFunction, address: Address): FrameState {
    return remember(this.flows, routine, () => {
      const contains = (target: Address): boolean => target >= routine.start && target < routine.end;
      const isColdPart = ownerOfColdPart(routine) !== undefined;
      return new FrameFlow(this.code.opsOf(routine), contains, isColdPart ? FrameState.Mixed : FrameState.Untouched);
    }).at(address);
  }

  private byFramePointer(routine: KernelFunction, address: Address): KernelStep {
    const [start, end] = this.entryCode();
    if (address >= start && address < end) return "interrupted";
    const state = isThunk(routine) ? FrameState.Untouched : this.frameStateAt(routine, address);
    return state === FrameState.Framed ? "caller" : state === FrameState.Untouched ? "past-caller" : "unknown";
  }

  private readonly hasThreadStub = lazy(() => this.code.kernel.addressesOf(`${THREAD_START}_asm`).length > 0);

  private readonly entryCode = lazy((): Address[] =>
    ["__entry_text_start", "__entry_text_end"].map((name) => this.code.kernel.addressesOf(name)[0] ?? Number.NaN),
  );
}

function orcOf(owner: LoadedCode): OrcTable | undefined {
  const [addresses, entries] = [owner.section(".orc_unwind_ip"), owner.section(".orc_unwind")];
  return addresses && entries?.bytes.length ? new OrcTable(addresses, entries.bytes) : undefined;
}
