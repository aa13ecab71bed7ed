/**
 * For runtimes whose frames are on the thread's own stack. Their readers cannot unwind the native frames that lie on
 * top, so they describe every word of the stack copy that might be theirs. Unwinding then asks about the true ones.
 */
import type { Address } from "../../../util/address.ts";
import { type Caller, type FramePlacer, type MachineState, type ReadFrame, Register } from "./reader.ts";

/** In place of a frame's size. */
export const BY_FRAME_POINTER = 0;
/** The size of a frame that is only its return address. */
export const FRAMELESS = 8;

/** Frames are given by number, in the order in which `frames` first had them. */
export interface GeneratedReading {
  /** Those that are new since the last reading. */
  frames: ReadFrame[];
  /** If the sample is in generated code. */
  leaf?: { frame: number; caller: Caller };
  /** Three numbers for each address that generated code may return to: itself, the frame, and its size. */
  returns: number[];
  /** Three for each frame that says what it runs: its frame pointer, the frame, and its caller's stack pointer. */
  interpreted: number[];
}

export class FrameNumbers {
  readonly untold: ReadFrame[] = [];
  private readonly numbers = new Map<string, number>();

  of(frame: ReadFrame): number {
    const key = JSON.stringify(frame);
    if (!this.numbers.has(key)) {
      this.numbers.set(key, this.numbers.size);
      this.untold.push(frame);
    }
    return this.numbers.get(key) as number;
  }

  stub(name: string): number {
    return this.of({ kind: "stub", lines: [{ name }] });
  }
}

/** The caller of a frame whose return address is at `slot`. If the frame pointer has been saved, it is just below. */
export function callerAt({ stack, registers }: MachineState, slot: Address, hasSavedFramePointer: boolean): Caller {
  const fp = hasSavedFramePointer ? stack.readWord(slot - 8) : registers[Register.Fp];
  return { pc: stack.readWord(slot), sp: slot + 8, fp };
}

function indexIn(triples: readonly number[], key: Address): number {
  for (let at = 0; at < triples.length; at += 3) if (triples[at] === key) return at;
  return -1;
}

export class GeneratedPlacer implements FramePlacer<GeneratedReading> {
  protected readonly frames: ReadFrame[] = [];
  private reading: GeneratedReading = { frames: [], returns: [], interpreted: [] };

  receive({ frames }: GeneratedReading): void {
    for (const frame of frames) this.frames.push(frame);
  }

  begin(reading: GeneratedReading): void {
    this.reading = reading;
  }

  generated(state: MachineState, isLeaf: boolean): { frame: ReadFrame; caller: Caller } | undefined {
    const { leaf, returns, interpreted } = this.reading;
    if (isLeaf) return leaf && { frame: this.frames[leaf.frame], caller: leaf.caller };
    const at = indexIn(returns, state.pc);
    if (at < 0) return undefined;
    const [frame, bytes] = [this.frames[returns[at + 1]], returns[at + 2]];
    const { [Register.Sp]: sp, [Register.Fp]: fp } = state.registers;
    if (bytes !== BY_FRAME_POINTER) return { frame, caller: callerAt(state, sp + bytes - 8, bytes > FRAMELESS) };
    const caller = callerAt(state, fp + 8, true);
    const own = frame.kind === "gap" ? indexIn(interpreted, fp) : -1;
    if (own < 0) return { frame, caller };
    return { frame: this.frames[interpreted[own + 1]], caller: { ...caller, sp: interpreted[own + 2] } };
  }

  protected interpretedAt(fp: Address): ReadFrame | undefined {
    const at = indexIn(this.reading.interpreted, fp);
    return at < 0 ? undefined : this.frames[this.reading.interpreted[at + 1]];
  }
}
