import type { Address } from "../../../util/address.ts";
import { unlessDamaged } from "../../../util/errors.ts";
import { remember } from "../../../util/memo.ts";
import { BY_FRAME_POINTER, callerAt, FrameNumbers, type GeneratedReading } from "../memory/generated.ts";
import { expect } from "../memory/memory.ts";
import { type Caller, type MachineState, type MemoryReader, Register, type RuntimeBinary } from "../memory/reader.ts";
import { type Blob, CodeCache, DIRECT_CALL } from "./code-cache.ts";
import { InlinedLoops } from "./inlined-loops.ts";
import { isInBareLoop, nextDescribed, shapeAt } from "./machine-code.ts";
import { Methods, type Scope, sourceAt } from "./methods.ts";
import { Structs } from "./structs.ts";

/** An interpreted frame's slots, from its frame pointer. */
const Slot = { ReturnAddress: 8, CallersSp: -8, Method: -24, Bytecode: -64 } as const;
const INTERPRETER = "Interpreter";
const UNKNOWN = { name: "(unknown Java frames)" };
const STUB_WORDS = 64;

type Leaf = NonNullable<GeneratedReading["leaf"]>;

export class JavaReader implements MemoryReader<GeneratedReading> {
  private readonly structs: Structs;
  private readonly methods: Methods;
  private readonly code: CodeCache;
  private readonly numbers = new FrameNumbers();
  private readonly unknown = this.numbers.of({ kind: "gap", lines: [UNKNOWN] });
  private readonly loops = new WeakMap<Blob, InlinedLoops>();
  /** Where a method that native code called returns to. */
  private readonly callStub: Address;

  constructor(binary: RuntimeBinary) {
    const structs = TABLES.get(binary.memory) ?? new Structs(binary);
    TABLES.set(binary.memory, structs);
    const version = structs.read("Abstract_VM_Version._vm_major_version");
    this.structs = structs;
    this.callStub = structs.read("StubRoutines._call_stub_return_address");
    expect(this.callStub !== 0);
    this.methods = new Methods(structs, version);
    this.code = new CodeCache(structs, this.methods, version);
  }

  read(sample: MachineState): GeneratedReading | undefined {
    const { pc, stack, registers } = sample;
    const leaf = this.code.contains(pc) ? unlessDamaged(() => this.leafOf(sample)) : undefined;
    const reading: GeneratedReading = { frames: [], leaf, returns: [], interpreted: [] };
    const seen = new Set<Address>();
    const consider = (word: Address): void => {
      const isCode = this.code.contains(word);
      const isFrame = !isCode && word > stack.start && word < stack.end && word % 8 === 0;
      if (!(isCode || isFrame) || seen.has(word)) return;
      seen.add(word);
      unlessDamaged(() => (isCode ? this.addReturn(word, reading) : this.addInterpreted(word, sample, reading)));
    };
    for (const word of [registers[Register.Fp], leaf?.caller.pc ?? 0]) consider(word);
    for (let at = stack.start; at < stack.end; at += 8) consider(stack.readWord(at));
    if (!leaf && reading.returns.length === 0) return undefined;
    reading.frames = this.numbers.untold.splice(0);
    return reading;
  }

  private addReturn(pc: Address, { returns }: GeneratedReading): void {
    const blob = this.code.blobAt(pc);
    if (blob.name === INTERPRETER) returns.push(pc, this.unknown, BY_FRAME_POINTER);
    else returns.push(pc, this.frameAt(blob, pc), blob.frameBytes || BY_FRAME_POINTER);
  }

  private addInterpreted(fp: Address, { stack }: MachineState, { interpreted }: GeneratedReading): void {
    const callersSp = stack.readWord(fp + Slot.CallersSp);
    if (!(callersSp > fp && this.code.contains(stack.readWord(fp + Slot.ReturnAddress)))) return;
    interpreted.push(
      fp,
      this.interpretedFrame(stack.readWord(fp + Slot.Method), stack.readWord(fp + Slot.Bytecode)),
      callersSp,
    );
  }

  /** A native method has no bytecode. */
  private interpretedFrame(address: Address, pointer: Address): number {
    const method = this.methods.at(address);
    const index = pointer >= method.start && pointer < method.start + method.size ? pointer - method.start : -1;
    return remember(method.frames, index, () =>
      this.numbers.of({ kind: "function", lines: [sourceAt(method, index)] }),
    );
  }

  private frameAt(blob: Blob, pc: Address): number {
    return remember(blob.frames, blob.compiled ? pc : 0, () =>
      blob.compiled ? this.frameOf(this.code.scopesAt(blob, pc)) : this.numbers.stub(blob.name),
    );
  }

  private leafOf(sample: MachineState): Leaf {
    const { pc, registers } = sample;
    const { memory } = this.structs;
    const blob = this.code.blobAt(pc);
    if (blob.name === INTERPRETER) return this.interpreterLeaf(sample);
    if (!blob.compiled) return { frame: this.frameAt(blob, pc), caller: this.callerOfStub(sample, blob) };
    const { depth, hasSavedFramePointer, isInBody } = shapeAt(memory, blob, pc);
    const caller = callerAt(sample, registers[Register.Sp] + depth, hasSavedFramePointer);
    // Apart from the return addresses, which are described exactly.
    const frame = remember(blob.frames, -pc, () =>
      isInBody ? this.frameInBody(blob, pc) : this.frameAt(blob, blob.address),
    );
    return { frame, caller };
  }

  private frameInBody(blob: Blob, pc: Address): number {
    const { code, methods } = this;
    const { memory } = this.structs;
    const { offsets } = code.describedPlaces(blob);
    const described = { memory, blob, offsets, isTrap: (place: Address) => code.isTrap(place) };
    const isBare = isInBareLoop(described, pc);
    const place = nextDescribed(described, pc, !isBare) ?? blob.address;
    if (!isBare && memory.u8(place - 5) === DIRECT_CALL && place !== blob.address) return this.frameAt(blob, place);
    const loops = this.loops.get(blob) ?? new InlinedLoops(memory, methods, code, blob);
    this.loops.set(blob, loops);
    const { scopes, isPartial } = isBare ? loops.inLoopBefore(place) : loops.outsideBefore(place);
    return this.frameOf(scopes, isPartial);
  }

  private frameOf(scopes: Scope[], isPartial = false): number {
    const lines = scopes.map(({ method, index }) => sourceAt(method, index));
    return this.numbers.of(isPartial ? { kind: "gap", lines: [UNKNOWN, ...lines] } : { kind: "function", lines });
  }

  /** r13 is the bytecode pointer, except that during a call it carries the caller's stack pointer. */
  private interpreterLeaf(sample: MachineState): Leaf {
    const { stack, registers } = sample;
    const { [Register.Sp]: sp, [Register.Fp]: fp, [Register.R13]: r13, [Register.Rax]: rax } = registers;
    const entering = this.numbers.stub(INTERPRETER);
    const isCalling = r13 > sp && r13 <= stack.end;
    if (isCalling && fp !== sp && stack.readWord(fp + Slot.CallersSp) !== r13) {
      // The new frame is not made yet. The return address moves to rax while the locals are pushed.
      const pc = [stack.readWord(sp), rax, stack.readWord(sp + 8)].find((word) => this.isReturnAddress(word));
      if (pc !== undefined) return { frame: entering, caller: { pc, sp: r13, fp } };
    }
    const caller = {
      ...callerAt(sample, fp + Slot.ReturnAddress, true),
      sp: fp === sp ? r13 : stack.readWord(fp + Slot.CallersSp),
    };
    const address = stack.readWord(fp + Slot.Method);
    const method = unlessDamaged(() => this.methods.at(address));
    if (!method) return { frame: fp + Slot.Method < sp ? entering : this.unknown, caller };
    const isCurrent = r13 >= method.start && r13 < method.start + method.size;
    return { frame: this.interpretedFrame(address, isCurrent ? r13 : stack.readWord(fp + Slot.Bytecode)), caller };
  }

  /** Stubs are written by hand, in several styles, so each is tried until one leads to a return address. */
  private callerOfStub(sample: MachineState, { name, frameBytes }: Blob): Caller {
    const { stack, registers } = sample;
    const { [Register.Sp]: sp, [Register.Fp]: fp, [Register.R13]: r13, [Register.Rax]: rax } = registers;
    const callers: Caller[] = [callerAt(sample, sp, false)];
    // An adapter moves the arguments between the stack and the registers, and the stack pointer with them.
    if (name.includes("adapters") && r13 > sp && r13 - sp < 8 * STUB_WORDS)
      callers.unshift({ pc: stack.readWord(sp), sp: r13, fp }, { pc: rax, sp: r13, fp });
    if (stack.readWord(sp) === fp) callers.push(callerAt(sample, sp + 8, true));
    if (frameBytes > 0) callers.push(callerAt(sample, sp + frameBytes - 8, true));
    const byFramePointer = callerAt(sample, fp + 8, true);
    // The frame pointer is the stub's own if no return address lies below it.
    for (let at = sp + 8; at < sp + 8 * STUB_WORDS && at !== fp + 8; at += 8) callers.push(callerAt(sample, at, false));
    return callers.find(({ pc }) => this.isReturnAddress(pc)) ?? byFramePointer;
  }

  private isReturnAddress(pc: Address): boolean {
    if (pc === this.callStub) return true;
    const blob = this.code.contains(pc) ? unlessDamaged(() => this.code.blobAt(pc)) : undefined;
    if (!blob?.compiled) return blob?.name === INTERPRETER;
    const { memory } = this.structs;
    // A direct call, or one through r10.
    return memory.u8(pc - 5) === DIRECT_CALL || (memory.u8(pc - 3) === 0x41 && memory.u16(pc - 2) === 0xd2ff);
  }
}

/** They take milliseconds to read, and a starting JVM is tried again at each sample. */
const TABLES = new WeakMap<object, Structs>();
