import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { BY_FRAME_POINTER, callerAt, FRAMELESS, FrameNumbers, type GeneratedReading } from "../memory/generated.ts";
import { expect } from "../memory/memory.ts";
import {
  type CodeMap,
  type MachineState,
  type MappedScript,
  type MemoryReader,
  Register,
  type RuntimeBinary,
} from "../memory/reader.ts";
import { CodeObjects, type MachineCode, UNKNOWN } from "./code.ts";
import { Functions } from "./functions.ts";
import { Heap, isReference } from "./heap.ts";
import { bytecodeSizesIn, type Layout, layoutOf } from "./layout.ts";

export interface NodeReading extends GeneratedReading {
  /** Those that are new since the last reading. */
  sourceMaps: MappedScript[];
  /** If the sampled code has no frame of its own: the compiled function that called it. */
  framelessCaller?: NonNullable<GeneratedReading["leaf"]>["caller"];
}

/** A JavaScript frame's slots, from its frame pointer. Only interpreted and baseline frames have the last two. */
const Slot = { Context: -8, Function: -16, Bytecode: -32, Offset: -40 } as const;
const SMALL_INTEGER = 2 ** 32;
const MAKES_FRAME = Buffer.from("554889e5", "hex");
/** `mov rsp, rbp; pop rbp` in either encoding. */
const LEAVES_FRAME = ["4889ec5d", "488be55d"].map((hex) => Buffer.from(hex, "hex"));
/** `leave` is one byte, which many other instructions hold too, so it counts only just before a `ret`. */
const LEAVES_AND_RETURNS = [0xc3c9, 0xc2c9];
const [LONGEST_PROLOGUE, LONGEST_EPILOGUE] = [128, 40];
const FRAMELESS_WORDS = 16;
/** WebAssembly's code has no headers, and each search for one is long. */
const GENERATIONS_BETWEEN_SEARCHES = 200;

export class NodeReader implements MemoryReader<NodeReading> {
  private readonly heap: Heap;
  private readonly layout: Layout;
  private readonly functions: Functions;
  private readonly code: CodeObjects;
  private readonly numbers = new FrameNumbers();
  private readonly unknown = this.numbers.of({ kind: "gap", lines: [UNKNOWN] });
  /** By address, the generation in which it was last found to be in no code of V8's. */
  private readonly failures = new Map<Address, number>();

  constructor(
    binary: RuntimeBinary,
    private readonly codeMap: CodeMap,
  ) {
    const layout = layoutOf(binary);
    expect(typeof layout !== "string");
    this.layout = layout;
    this.heap = new Heap(binary);
    this.functions = new Functions(this.heap, layout);
    this.code = new CodeObjects(this.heap, layout, this.functions, bytecodeSizesIn(binary));
  }

  read(sample: MachineState): NodeReading | undefined {
    const { stack, registers } = sample;
    const reading: NodeReading = { frames: [], returns: [], interpreted: [], sourceMaps: [] };
    const [framePointers, returnSlots] = [new Set([registers[Register.Fp]]), new Map<Address, Address>()];
    for (let at = stack.start; at < stack.end; at += 8) {
      const word = stack.readWord(at);
      if (word > at && word < stack.end) framePointers.add(word);
      else if (this.codeMap.startOfGenerated(word) !== undefined && !returnSlots.has(word)) returnSlots.set(word, at);
    }
    // Baseline code is known by its frames, so those come first.
    for (const fp of framePointers) unlessDamaged(() => this.addInterpreted(fp, sample, reading));
    for (const [pc, slot] of returnSlots) this.addReturn(pc, slot, sample, reading);
    this.addLeaf(sample, reading);
    if (!reading.leaf && reading.returns.length + reading.interpreted.length === 0) return undefined;
    return { ...reading, frames: this.numbers.untold.splice(0), sourceMaps: this.functions.sourceMaps.splice(0) };
  }

  private addInterpreted(fp: Address, { stack, registers }: MachineState, { interpreted }: NodeReading): void {
    const [array, closure] = [stack.readWord(fp + Slot.Bytecode), stack.readWord(fp + Slot.Function)];
    if (![array, closure, stack.readWord(fp + Slot.Context)].every((word) => word % 8 === 1)) return;
    const bytecode = this.code.bytecodeAt(array, closure);
    // The interpreter stores its register in the frame only before a call. A baseline frame has an object there.
    const isRunning =
      fp === registers[Register.Fp] && registers[Register.R12] === array && registers[Register.R9] < SMALL_INTEGER;
    const stored = stack.readWord(fp + Slot.Offset);
    const raw = isRunning ? registers[Register.R9] : isReference(stored) ? 0 : stored / SMALL_INTEGER;
    const offset = Math.max(raw - (this.layout.bytecode.data - 1), -1);
    const frame = remember(bytecode.frames, offset, () =>
      this.numbers.of({ kind: "function", lines: [bytecode.lineAt(offset)] }),
    );
    interpreted.push(fp, frame, fp + 16);
  }

  private addReturn(pc: Address, slot: Address, sample: MachineState, { returns }: NodeReading): void {
    const { stack } = sample;
    const code = this.codeAt(pc);
    if (!code) return;
    // Baseline code calls a builtin to make its frame.
    const isFrameless = code.isPrologue(pc - 1 - code.start) && this.codeMap.isCode(stack.readWord(slot + 8));
    returns.push(pc, this.frameAt(code, pc - 1, sample), isFrameless ? FRAMELESS : BY_FRAME_POINTER);
  }

  private addLeaf(sample: MachineState, reading: NodeReading): void {
    const { pc, stack, registers } = sample;
    const { [Register.Sp]: sp, [Register.Fp]: fp } = registers;
    const code = this.codeAt(pc);
    if (code) {
      const slot = unlessDamaged(() => this.returnSlotWithoutFrame(code, sample));
      const caller = slot === undefined ? callerAt(sample, fp + 8, true) : callerAt(sample, slot, false);
      reading.leaf = { frame: this.frameAt(code, pc, sample), caller };
    } else if (isReference(stack.readWord(fp + Slot.Context))) {
      for (let slot = sp; slot < Math.min(fp, sp + 8 * FRAMELESS_WORDS) && !reading.framelessCaller; slot += 8)
        if (this.codeAt(stack.readWord(slot))) reading.framelessCaller = callerAt(sample, slot, false);
    }
  }

  /** For code that has not made its frame yet, or has left it. */
  private returnSlotWithoutFrame(code: MachineCode, { pc, stack, registers }: MachineState): Address | undefined {
    const { memory } = this.heap;
    const [sp, offset] = [registers[Register.Sp], pc - code.start];
    const making =
      offset < LONGEST_PROLOGUE && code.kind !== "baseline"
        ? memory.bytes(code.start, LONGEST_PROLOGUE).indexOf(MAKES_FRAME)
        : -1;
    if (making >= 0 && offset <= making + 1) return offset > making ? sp + 8 : sp;
    if (!this.codeMap.isCode(stack.readWord(sp))) return undefined;
    const before = memory.bytes(pc - LONGEST_EPILOGUE, LONGEST_EPILOGUE);
    const hasLeft =
      LEAVES_FRAME.some((bytes) => before.includes(bytes)) || LEAVES_AND_RETURNS.includes(memory.u16(pc - 1));
    return code.isPrologue(offset) || (code.kind !== "baseline" && hasLeft) ? sp : undefined;
  }

  private codeAt(pc: Address): MachineCode | undefined {
    const { generation } = this.heap.memory;
    const lowest = this.codeMap.startOfGenerated(pc);
    if (lowest === undefined || generation < (this.failures.get(pc) ?? -Infinity) + GENERATIONS_BETWEEN_SEARCHES)
      return undefined;
    const code = unlessDamaged(() => this.code.machineCodeAt(pc, lowest));
    if (!code) this.failures.set(pc, generation);
    return code;
  }

  private frameAt(code: MachineCode, pc: Address, { registers, stack }: MachineState): number {
    // A copy of the interpreter, which Node makes for perf's sake. Its frame says what it runs.
    if (code.kind === "builtin") return this.unknown;
    if (code.kind === "other") return this.numbers.stub("(regular expression or wrapper)");
    const offset = pc - code.start;
    // A function that is being entered is in rdi, until it is in its new frame.
    for (const closure of [registers[Register.Rdi], stack.readWord(registers[Register.Fp] + Slot.Function)]) {
      const read = (): number => {
        const lines = code.linesAt(offset, closure);
        return this.numbers.of({ kind: lines.includes(UNKNOWN) ? "gap" : "function", lines });
      };
      const frame = unlessDamaged(() => remember(code.frames, offset, read));
      if (frame !== undefined) return frame;
    }
    return this.unknown;
  }
}
