import type { Arch } from "../../binary/arch/arch.ts";
import { archOfProcess, machineWithRegisters } from "../../binary/arch/select.ts";
import { FrameState } from "../../binary/code/frame-state.ts";
import type { Site, Sites } from "../../binary/code/sites.ts";
import { ruleFor } from "../../binary/formats/rules/row.ts";
import { type FrameId, Role } from "../../binary/frames.ts";
import { lazy } from "../../util/memo.ts";
import type { Capture } from "../capture/capture.ts";
import { type FrameList, MAX_FRAMES } from "../capture/frame-list.ts";
import type { Process } from "../capture/process.ts";
import type { ReadFrames } from "../capture/read-frames.ts";
import type { SampleRow } from "../capture/sample-log.ts";
import { Ending } from "../capture/segments.ts";
import { packStep, Step } from "../capture/stacks.ts";
import { CpuMode, RegisterAbi, type SampleRecord } from "../records.ts";
import type { Readings } from "./readings.ts";
import { RuntimeUnwinder } from "./runtime-unwinder.ts";
import { Base, RULE_SIZE, SimpleRules } from "./simple-rules.ts";
import { StackCopy } from "./stack-copy.ts";
import { MAX_EMPTY_FRAMES, Stepper } from "./stepper.ts";

const ENDED: FrameId = -1;

/** Turns a sample's registers and stack copy into a stack. */
export class Unwinder {
  private readonly copy = new StackCopy();
  private readonly stepper: Stepper;
  /** A rule was applied that may have needed registers which haste had left out. */
  private lackedRegisters = false;
  /** Why the stack ended, when simple rules took it to the end. */
  private simpleEnding: Ending = Ending.Outermost;
  private readonly rules: SimpleRules;
  private readonly runtimes: RuntimeUnwinder;

  constructor(
    private readonly capture: Capture,
    private readonly sites: Sites,
    readFrames: ReadFrames,
    private readonly readings?: Readings,
  ) {
    this.rules = new SimpleRules(sites);
    this.stepper = new Stepper(this.copy, sites);
    this.runtimes = new RuntimeUnwinder(this.copy, this.stepper, sites, readFrames);
  }

  unwind(sample: SampleRecord, process: Process, list: FrameList, row: SampleRow): Ending {
    const { copy, stepper } = this;
    const arch = this.open(sample, process);
    const pc = arch ? copy.sampled(arch.perfPc) : Number.NaN;
    if (!arch || Number.isNaN(pc + copy.start)) {
      const inUserCode = sample.hasIp && sample.cpuMode === CpuMode.User;
      if (inUserCode) list.add(process.frameOfHalves(sample.ipLow, sample.ipHigh, Role.Instruction), 0);
      return arch ? Ending.NotRecorded : Ending.Foreign;
    }
    row.stackPointer = copy.start;
    stepper.arch = arch;
    const sources = this.readings?.beginSample(sample);
    if (sources?.length) {
      this.restart(list);
      return this.runtimes.unwind(sources, process, list);
    }
    const leaf = process.frameAt(pc, Role.Instruction);
    copy.registers[arch.sp] = copy.start;
    copy.registers[arch.fp] = copy.sampled(arch.perfRegisters[arch.fp]);
    const next = this.climbSimply(leaf, process, list);
    if (next === ENDED) return this.simpleEnding;
    return this.unwindFully(this.sites.of(leaf), next, process, list);
  }

  /** `next` is where the simple rules stopped. */
  private unwindFully(leaf: Site, next: FrameId, process: Process, list: FrameList): Ending {
    const { stepper } = this;
    this.lackedRegisters = false;
    if (list.length === 0) this.restart(list);
    let ending = this.climb(next, process, list, true);
    if (this.lackedRegisters && ending !== Ending.Outermost) {
      this.restart(list);
      ending = this.climb(leaf.frame, process, list, false);
    }
    // Hand-written rules can be wrong, as those of glibc's 32-bit memcmp are.
    if (list.length > 1 || !leaf.row || (ending !== Ending.BadRule && ending !== Ending.NullReturn)) return ending;
    this.copy.loadRegisters(stepper.arch);
    if (!stepper.byScan(leaf, process)) return ending;
    list.length = 0;
    list.add(leaf.frame, packStep(stepper.how, stepper.cfa - this.copy.start));
    return this.climb(process.frameAt(stepper.pc, stepper.role), process, list, false);
  }

  private restart(list: FrameList): void {
    const { copy, stepper } = this;
    list.length = 0;
    copy.loadRegisters(stepper.arch);
    stepper.pc = copy.sampled(stepper.arch.perfPc);
  }

  /**
   * Lists frames from this one out. `pointersOnly` restores only the stack and frame pointers where it can, which is all that
   * most stacks ever need.
   */
  private climb(first: FrameId, process: Process, list: FrameList, pointersOnly: boolean): Ending {
    const { stepper, copy } = this;
    let empty = 0;
    let skippedRegisters = pointersOnly && list.length > 0;
    for (let frame = first; ; ) {
      const site = this.sites.of(frame);
      const isLeaf = list.length === 0;
      if ((site.isJunk && !isLeaf) || list.length >= MAX_FRAMES || empty > MAX_EMPTY_FRAMES) return Ending.BadRule;
      this.lackedRegisters ||=
        skippedRegisters && site.row !== undefined && this.rules.baseOf(frame) === Base.NotSimple;
      const sp = copy.registers[stepper.arch.sp];
      const ending = stepper.step(site, process, isLeaf);
      const bytes = ending === Ending.Outermost ? 0 : stepper.cfa - sp || 0;
      list.add(frame, packStep(stepper.how, bytes));
      if (ending !== undefined) return ending;
      empty = bytes > 0 ? 0 : empty + 1;
      const listed = list.length;
      frame = process.frameAt(stepper.pc, stepper.role);
      if (pointersOnly && stepper.role === Role.Return && stepper.spIsExact)
        frame = this.climbSimply(frame, process, list);
      if (frame === ENDED) return this.simpleEnding;
      if (list.length > listed) [skippedRegisters, empty] = [true, 0];
    }
  }

  /** Lists frames for as long as their rules are simple and hold, and gives the first one that is left. */
  private climbSimply(first: FrameId, process: Process, list: FrameList): FrameId {
    const { copy, rules, stepper } = this;
    const { registers, view, stackAt, start, wordSize, highMask } = copy;
    const { frames, steps } = list;
    const { arch } = stepper;
    const size = (copy.end - start) | 0;
    // Positions are offsets into the copy, so that all the arithmetic is on small integers.
    let sp = copy.offsetOf(registers[arch.sp]);
    let fp = copy.offsetOf(registers[arch.fp]);
    let lastFpAt = -1;
    let frame = first;
    let count = list.length;
    for (; count < MAX_FRAMES && sp >= 0; count++) {
      const base = rules.baseOf(frame);
      if (base === Base.Outermost) return this.endWith(list, count, frame, 0, Ending.Outermost);
      const from = base === Base.StackPointer ? sp : base === Base.FramePointer ? fp : -1;
      if (from < sp) break;
      const { table } = rules;
      const cfa = from + table[RULE_SIZE * frame + 1];
      const returnAt = cfa + table[RULE_SIZE * frame + 2];
      const fpAt = cfa + table[RULE_SIZE * frame + 3];
      if (returnAt + wordSize > size && copy.isFull)
        return this.endWith(list, count, frame, cfa - sp, Ending.ShortDump);
      // In an epilogue the rule still names the frame pointer's slot, though it has been popped.
      if (cfa + wordSize > size || returnAt < sp || (fpAt < sp && count > 0)) break;
      const low = view.getInt32(stackAt + returnAt, true);
      const high = wordSize === 4 ? 0 : view.getInt32(stackAt + returnAt + 4, true) & highMask;
      if ((low === 0 && high === 0) || high < 0) break;
      if (fpAt !== cfa && fpAt >= sp) {
        lastFpAt = fpAt;
        fp = copy.offsetAt(fpAt);
      }
      frames[count] = frame;
      steps[count] = packStep(Step.Unwind, cfa - sp);
      sp = cfa;
      frame = process.frameOfHalves(low, high, Role.Return);
    }
    if (count === list.length) return frame;
    list.length = count;
    const framePointer = lastFpAt < 0 ? registers[arch.fp] : copy.wordAt(stackAt + lastFpAt);
    registers.fill(Number.NaN);
    registers[arch.sp] = start + sp;
    registers[arch.fp] = framePointer;
    stepper.pc = Number.NaN;
    stepper.spIsExact = true;
    return frame;
  }

  private endWith(list: FrameList, count: number, frame: FrameId, bytes: number, ending: Ending): FrameId {
    list.length = count;
    list.add(frame, packStep(Step.Unwind, bytes));
    this.simpleEnding = ending;
    return ENDED;
  }

  /** On aarch64 a leaf keeps its return address in a register, which perf records beside a frame-pointer chain. */
  linkedCaller(sample: SampleRecord, process: Process, leaf: FrameId): FrameId | undefined {
    const { linkRegister, perfRegisters } = this.open(sample, process) ?? {};
    const returnAddress =
      linkRegister === undefined || !perfRegisters ? Number.NaN : this.copy.sampled(perfRegisters[linkRegister]);
    if (linkRegister === undefined || !(returnAddress > 0)) return undefined;
    const site = this.sites.of(leaf);
    if (site.state !== FrameState.Untouched) return undefined;
    const caller = this.sites.of(process.frameAt(returnAddress, Role.Return));
    // Once a function has saved the register and made a call, it points back into that function.
    const mayBeStale = caller.routine === site.routine && (!site.row || ruleFor(site.row, linkRegister) !== undefined);
    return caller.isJunk || (mayBeStale && caller.call?.target !== site.routine?.start) ? undefined : caller.frame;
  }

  private readonly archs = lazy((): Record<number, Arch | undefined> => {
    const { arch, events } = this.capture.info;
    const machine = arch ?? machineWithRegisters(events.map(({ registerMask }) => registerMask));
    return { [RegisterAbi.Bits32]: archOfProcess(machine, true), [RegisterAbi.Bits64]: archOfProcess(machine, false) };
  });

  private open(sample: SampleRecord, process: Process): Arch | undefined {
    const arch = this.archs()[sample.registerAbi];
    const { registerMask } = this.capture.info.events[sample.event];
    if (arch) this.copy.open(sample, registerMask, arch, arch.signsPointers ? process.highAddressMask : -1);
    return arch;
  }
}
