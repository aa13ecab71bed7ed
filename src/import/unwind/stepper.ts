/** One step of unwinding: from a frame's registers to its caller's. */
import type { Arch } from "../../binary/arch/arch.ts";
import { CallGraphs } from "../../binary/code/call-graph.ts";
import { FrameState, isRealigned } from "../../binary/code/frame-state.ts";
import { isInjectedCall, switchesStacks } from "../../binary/code/go-runtime.ts";
import { DerivedRules } from "../../binary/code/jit/derived-rules.ts";
import type { JitSite } from "../../binary/code/jit/jit-sites.ts";
import { type Site, SiteKind, type Sites } from "../../binary/code/sites.ts";
import { evaluate } from "../../binary/formats/cfi/expression.ts";
import { type Row, type Rule, RuleKind, ruleFor } from "../../binary/formats/rules/row.ts";
import { Role } from "../../binary/frames.ts";
import type { Caller } from "../../binary/runtimes/memory/reader.ts";
import type { Address } from "../../util/address.ts";
import { remember } from "../../util/memo.ts";
import type { Process } from "../capture/process.ts";
import { Ending } from "../capture/segments.ts";
import { Step } from "../capture/stacks.ts";
import { framelessReturnSlot } from "./jit-leaf.ts";
import { REGISTER_COUNT, type StackCopy } from "./stack-copy.ts";

/** No frame is larger than a thread's whole stack usually is. */
const MAX_FRAME_BYTES = 64 << 20;
const WORDS_TO_SCAN = 8;
/** Frames that take no stack at all follow each other only in a loop. */
export const MAX_EMPTY_FRAMES = 4;

export class Stepper {
  /** Set for each sample. */
  arch!: Arch;
  /** What the last step found. */
  pc: Address = 0;
  role: Role = Role.Return;
  how: Step = Step.Unwind;
  /** The caller's stack pointer. Known even when the step fails, if the rule gives it. */
  cfa: Address = 0;
  private readonly restored = new Float64Array(REGISTER_COUNT);
  /** After a frame record that can lie anywhere in its frame, the stack pointer is only a lower bound. */
  spIsExact = true;
  private readonly graphs: CallGraphs;
  private readonly frameBytes = new Map<Site, number>();

  constructor(
    private readonly copy: StackCopy,
    private readonly sites: Sites,
  ) {
    // Its own, since answers given while libraries are still being mapped must not outlive the reading.
    this.graphs = new CallGraphs(sites.binaries);
  }

  /** Moves to the caller, or says why there is none. */
  step(site: Site, process: Process, isLeaf: boolean): Ending | undefined {
    if (isLeaf) this.spIsExact = true;
    this.role = Role.Return;
    this.how = Step.Unwind;
    this.cfa = Number.NaN;
    if (site.isSignalReturn && site.role === Role.Return) return this.bySignalContext();
    if (!isLeaf && switchesStacks(site.routine)) return Ending.UnreadStack;
    if (isInjectedCall(site.routine)) this.role = Role.Instruction;
    if (site.isAfterClone && this.copy.registers[this.arch.probes.result] === 0) return Ending.Outermost;
    if (site.row) return this.byRow(site, site.row, process, isLeaf);
    if (site.kind === SiteKind.BlindVdso && site.role === Role.Return && this.isAtSignalContext())
      return this.bySignalContext();
    if (site.role === Role.Instruction && this.byLeafReturn(site, process)) return undefined;
    return this.byFramePointer(site, process);
  }

  /** Moves to a caller that the runtime's own description of a frame gave. */
  toCaller({ pc, sp, fp }: Caller): Ending | undefined {
    const { registers, end } = this.copy;
    const isOutwards = sp >= registers[this.arch.sp];
    registers.fill(Number.NaN);
    registers[this.arch.fp] = fp;
    this.returnTo(pc, sp);
    [this.role, this.how, this.spIsExact] = [Role.Return, Step.Unwind, true];
    if (pc > 0 && isOutwards) return undefined;
    return Number.isNaN(pc) && sp > end ? this.ranOut() : Ending.BadRule;
  }

  private byRow(site: Site, row: Row, process: Process, isLeaf: boolean): Ending | undefined {
    const { copy, restored, arch } = this;
    const { registers } = copy;
    const { rules, returnRegister } = row;
    const sp = registers[arch.sp];
    if (
      row.cfaRegister === arch.fp &&
      Number.isNaN(registers[arch.fp]) &&
      !copy.hasRegister(arch.perfRegisters[arch.fp])
    )
      registers[arch.fp] = this.cfaWithoutFramePointer(site, row, process) - row.cfaOffset;
    copy.redZoneReads = 0;
    let cfa = this.cfaOf(site, row);
    if (copy.redZoneReads > 0) {
      cfa = this.guessCfa(site, row, process);
      if (Number.isNaN(cfa)) return Ending.RedZone;
      this.how = Step.Scan;
    }
    this.cfa = cfa;
    const fp = registers[arch.fp];
    for (let index = 0; index < rules.length; index++) restored[index] = this.restore(rules[index], cfa, isLeaf);
    // A link register holds the return address only until the function makes a call.
    if (arch.linkRegister === undefined || site.role === Role.Return) registers[returnRegister] = Number.NaN;
    for (let index = 0; index < rules.length; index++) registers[rules[index].register] = restored[index];
    // In the epilogue of a realigned frame, GCC's rule reads through a frame pointer that is already restored.
    if (site.role === Role.Instruction && isRealigned(row, arch) && site.state === FrameState.Untouched)
      registers[arch.fp] = fp;
    if (site.routine?.isGo && site.state === FrameState.Framed) {
      registers[arch.fp] = copy.readWord(registers[arch.fp]);
    }
    registers[arch.sp] = row.signalFrame && ruleFor(row, arch.sp) ? registers[arch.sp] : cfa;
    this.spIsExact = true;
    this.pc = registers[returnRegister];
    if (row.signalFrame) this.role = Role.Instruction;
    else if (cfa < sp || cfa - sp > MAX_FRAME_BYTES) return site.isOutermost ? Ending.Outermost : Ending.BadRule;
    if (this.pc > 0) return undefined;
    if (site.isOutermost) return Ending.Outermost;
    if (this.pc === 0) return Ending.NullReturn;
    return Number.isNaN(this.pc) && !(cfa <= copy.end && cfa > copy.start) ? this.ranOut() : Ending.BadRule;
  }

  /**
   * A stack that was read from a sleeping thread comes with no frame pointer. The function's instructions say how large its
   * frame is; failing that, the frame ends at the first return address of a call to it.
   */
  private cfaWithoutFramePointer(site: Site, row: Row, process: Process): Address {
    const { copy, arch } = this;
    const { routine } = site;
    const returns = ruleFor(row, row.returnRegister);
    if (!routine || row.cfaExpression || returns?.kind !== RuleKind.Offset) return Number.NaN;
    const sp = copy.registers[arch.sp];
    const callerUnder = (cfa: Address): Site | undefined => this.callerAt(copy.readWord(cfa + returns.value), process);
    const bytes = remember(this.frameBytes, site, () => {
      if (routine.isColdPart) return Number.NaN;
      return new DerivedRules(arch, routine.code.range(routine.start, routine.end - routine.start)).frameBytesAt(
        site.address,
      );
    });
    const caller = callerUnder(sp + bytes);
    if (caller && !caller.isJunk) return sp + bytes;
    this.how = Step.Scan;
    for (let cfa = sp + row.cfaOffset; cfa <= copy.end; cfa += arch.wordSize)
      if (this.callsDirectly(callerUnder(cfa), site)) return cfa;
    return Number.NaN;
  }

  private cfaOf(site: Site, row: Row): Address {
    const { copy, arch } = this;
    if (row.cfaExpression) {
      // PLT rules compute with the instruction pointer.
      if (arch.pushedByCall > 0) copy.registers[row.returnRegister] = this.pc;
      return evaluate(row.cfaExpression, copy);
    }
    if (!this.spIsExact && row.cfaRegister === arch.sp) {
      const saved = site.state === FrameState.Framed ? ruleFor(row, arch.fp) : undefined;
      if (saved) return copy.registers[arch.fp] - saved.value;
    }
    return (copy.registers[row.cfaRegister] ?? Number.NaN) + row.cfaOffset;
  }

  /**
   * Code that keeps its old stack pointer in the red zone mostly has a second copy in its frame. So each word of the copy
   * is tried in its place, until the rule leads to the return address of a call to this function.
   */
  private guessCfa(site: Site, row: Row, process: Process): Address {
    const { copy, arch } = this;
    const returns = ruleFor(row, row.returnRegister);
    if (returns?.kind !== RuleKind.Offset) return Number.NaN;
    for (let offset = 0; offset < copy.end - copy.start; offset += arch.wordSize) {
      const at = copy.start + offset;
      const word = copy.readWord(at);
      if (!(word > at && word < copy.end)) continue;
      copy.redZoneGuess = word;
      const cfa = this.cfaOf(site, row);
      copy.redZoneGuess = Number.NaN;
      if (this.callsDirectly(this.callerAt(copy.readWord(cfa + returns.value), process), site)) return cfa;
    }
    return Number.NaN;
  }

  private callsDirectly(caller: Site | undefined, { routine, image }: Site): boolean {
    const { code, call } = caller ?? {};
    return Boolean(code && call && routine && this.graphs.of(image.program).callees(code, call).routines.has(routine));
  }

  private restore({ kind, value, register, expression }: Rule, cfa: Address, isLeaf: boolean): number {
    const { copy } = this;
    if (kind === RuleKind.Offset) {
      // In an epilogue the rule still names a slot that has been popped, and so was not copied.
      return isLeaf && cfa + value < copy.start ? copy.registers[register] : copy.readWord(cfa + value);
    }
    if (kind === RuleKind.ValueOffset) return cfa + value;
    if (kind === RuleKind.Register) return copy.registers[value] ?? Number.NaN;
    if (!expression) return Number.NaN;
    const result = evaluate(expression, copy, cfa);
    if (kind === RuleKind.ValueExpression) return result;
    return isLeaf && result < copy.start ? copy.registers[register] : copy.readWord(result);
  }

  private bySignalContext(): Ending | undefined {
    const { copy, arch } = this;
    const { base, registerSlots, pcSlot } = arch.signalContext(copy.registers[arch.sp], (at) => copy.readWord(at));
    registerSlots.forEach((slot, register) => {
      copy.registers[register] = copy.readWord(base + slot * arch.wordSize);
    });
    this.pc = copy.readWord(base + pcSlot * arch.wordSize);
    this.cfa = copy.registers[arch.sp];
    this.role = Role.Instruction;
    this.spIsExact = true;
    return Number.isNaN(this.pc) ? this.ranOut() : undefined;
  }

  /** Only signal handlers return into a vdso from outside. */
  private isAtSignalContext(): boolean {
    const { copy, arch } = this;
    const readWord = (at: Address): number => copy.readWord(at);
    const context = arch.signalContext(copy.registers[arch.sp], readWord);
    return arch.confirmsSignalContext(context, copy.registers[arch.fp], readWord);
  }

  /** A leaf with no tables and no frame of its own has its return address close at hand. */
  private byLeafReturn(site: Site, process: Process): boolean {
    const { copy, arch } = this;
    if (site.kind === SiteKind.BlindVdso)
      return arch.gateSaves !== undefined && this.bySystemCallGate(arch.gateSaves, process);
    if (site.jit) return this.byFramelessJit(site.jit, process);
    if (site.state !== FrameState.Untouched) return false;
    if (arch.linkRegister !== undefined) {
      const caller = this.callerAt(copy.registers[arch.linkRegister], process);
      // After a call has returned, the register points back into the leaf itself.
      if (!caller?.call || caller.routine === site.routine) return false;
      this.spIsExact = false;
      return this.returnTo(copy.registers[arch.linkRegister], copy.registers[arch.sp]);
    }
    return this.byScan(site, process);
  }

  private byFramelessJit(jit: JitSite, process: Process): boolean {
    const slot = framelessReturnSlot(jit, this.copy, this.arch);
    const caller = slot === undefined ? undefined : this.callerAt(this.copy.readWord(slot), process);
    if (slot === undefined || !caller || !(caller.call || (caller.jit && !caller.isJunk))) return false;
    this.how = Step.Scan;
    return this.returnTo(this.copy.readWord(slot), slot + this.arch.wordSize);
  }

  /** Takes the first word near the top of the stack that is the return address of a call that leads to the leaf. */
  byScan(site: Site, process: Process): boolean {
    const { copy, arch } = this;
    const { routine } = site;
    if (!routine || arch.pushedByCall === 0 || site.state !== FrameState.Untouched) return false;
    const sp = copy.registers[arch.sp];
    for (let word = 0; word < WORDS_TO_SCAN; word++) {
      const slot = sp + word * arch.wordSize;
      const caller = this.callerAt(copy.readWord(slot), process);
      if (!caller?.code || !caller.call) continue;
      const isIndirect = caller.call.target === undefined && caller.call.slot === undefined;
      if (!(isIndirect ? slot === sp : this.callsDirectly(caller, site))) continue;
      // At a function's first instruction there is no doubt; later, a stale address could pass for the real one.
      this.how = slot === sp && site.address === routine.start ? Step.Unwind : Step.Scan;
      this.role = Role.Return;
      return this.returnTo(copy.readWord(slot), slot + arch.wordSize);
    }
    return false;
  }

  /** The 32-bit vdso is rarely saved, but its gate is known: it pushes three registers, and libc calls it by pointer. */
  private bySystemCallGate(saves: readonly number[], process: Process): boolean {
    const { copy, arch } = this;
    const sp = copy.registers[arch.sp];
    for (let pushed = saves.length; pushed >= 0; pushed--) {
      const slot = sp + pushed * arch.wordSize;
      const call = this.callerAt(copy.readWord(slot), process)?.call;
      if (!call || call.target !== undefined) continue;
      saves.slice(0, pushed).forEach((register, index) => {
        copy.registers[register] = copy.readWord(slot - (index + 1) * arch.wordSize);
      });
      return this.returnTo(copy.readWord(slot), slot + arch.wordSize);
    }
    return false;
  }

  private callerAt(returnAddress: Address, process: Process): Site | undefined {
    return returnAddress > 0 ? this.sites.of(process.frameAt(returnAddress, Role.Return)) : undefined;
  }

  private returnTo(pc: Address, sp: Address): true {
    this.pc = pc;
    this.cfa = sp;
    this.copy.registers[this.arch.sp] = sp;
    return true;
  }

  private byFramePointer(site: Site, process: Process): Ending | undefined {
    const { copy, arch } = this;
    const { registers } = copy;
    const [sp, fp] = [registers[arch.sp], registers[arch.fp]];
    const isLikelyFramed = site.state === FrameState.Framed || site.kind === SiteKind.Jit;
    if (Number.isNaN(fp) && isLikelyFramed) return this.ranOut();
    if (site.state === FrameState.Reused || !(fp >= sp && fp - sp < MAX_FRAME_BYTES)) return Ending.NoRule;
    const [pc, callerFp] = [copy.readWord(fp + arch.wordSize), copy.readWord(fp)];
    if (Number.isNaN(pc)) {
      if (!isLikelyFramed && site.state !== FrameState.Untouched) return Ending.NoRule;
      this.cfa = fp + 2 * arch.wordSize;
      return this.ranOut();
    }
    if (this.sites.of(process.frameAt(pc, Role.Return)).isJunk) return Ending.NoRule;
    registers.fill(Number.NaN);
    registers[arch.fp] = callerFp;
    this.returnTo(pc, fp + 2 * arch.wordSize);
    this.spIsExact = arch.hasFrameRecordOnTop;
    this.how = Step.WalkInCopy;
    return undefined;
  }

  private ranOut(): Ending {
    return this.copy.isFull ? Ending.ShortDump : Ending.UnreadStack;
  }
}
