import type { Address } from "../../../util/address.ts";
import { callerAt, GeneratedPlacer } from "../memory/generated.ts";
import type { Caller, MachineState, ReadFrame, SourceMaps } from "../memory/reader.ts";
import { Register } from "../memory/reader.ts";
import { inOriginalSource } from "./names.ts";
import type { NodeReading } from "./reader.ts";

/** From a frame pointer to its caller's stack pointer. */
const FRAME_RECORD_BYTES = 16;

/** V8's interpreter is a builtin in Node's binary, so its frames are unwound as native ones. */
export class NodePlacer extends GeneratedPlacer {
  framelessCaller: Caller | undefined;

  constructor(private readonly sourceMaps: SourceMaps) {
    super();
  }

  override receive(reading: NodeReading): void {
    const { sourceMaps } = this;
    for (const script of reading.sourceMaps) sourceMaps.add(script);
    const frames = reading.frames.map(({ kind, lines }) => ({
      kind,
      lines: lines.map((line) => inOriginalSource(line, sourceMaps)),
    }));
    super.receive({ ...reading, frames });
  }

  override begin(reading: NodeReading): void {
    super.begin(reading);
    this.framelessCaller = reading.framelessCaller;
  }

  /** To make a call, a guest puts a frame with no return address on top of its host's. */
  hostOf(state: MachineState, isLeaf: boolean): { frame: ReadFrame; caller: Caller } | undefined {
    const own = state.registers[Register.Fp];
    const fp = isLeaf ? own : state.stack.readWord(own);
    const frame = this.interpretedAt(fp);
    return frame && { frame, caller: callerAt(state, fp + 8, true) };
  }

  ownerOf(end: Address): ReadFrame | undefined {
    return this.interpretedAt(end - FRAME_RECORD_BYTES);
  }
}
