import type { Arch } from "../arch/arch.ts";
import { archOfProcess } from "../arch/select.ts";
import { ruleFor } from "../binary/cfi/rows.ts";
import { FrameState } from "../code/frame-state.ts";
import type { Site, Sites } from "../code/sites.ts";
import { CpuMode, RegisterAbi, type SampleRecord } from "../input/records.ts";
import type { UserStack } from "../profile/builder.ts";
import { type FrameId, Role } from "../profile/frames.ts";
import type { Process } from "../profile/process.ts";
import type { Profile } from "../profile/profile.ts";
import { linkOf, NO_STACK, type StackId, Step } from "../profile/stacks.ts";
import { Ending } from "../profile/traces.ts";
import { lazy } from "../util/memo.ts";
import { Base, RULE_SIZE, SimpleRules } from "./simple-rules.ts";
import { StackCopy } from "./stack-copy.ts";
import { Stepper } from "./stepper.ts";

/** More frames than 64 KiB of stack can hold, so reaching it means that the rules loop. */
const MAX_FRAMES = 1 << 14;
/** Frames that take no stack at all follow each other only in a loop. */
const MAX_EMPTY_FRAMES = 4;

/** Turns a sample's registers and stack copy into a stack. */
export class Unwinder {
  private readonly copy = new StackCopy();
  private readonly stepper: Stepper;
  private readonly frames = new Int32Array(MAX_FRAMES);
  private readonly links = new Int32Array(MAX_FRAMES);
  /** The last stack's nodes, outermost first: the next one usually starts with the same. */
  private readonly lastNodes = new Int32Array(MAX_FRAMES);
  private readonly lastLinks = new Int32Array(MAX_FRAMES);
  private lastDepth = 0;
  private count = 0;
  /** A rule was applied that may have needed registers which haste had left out. */
  private lackedRegisters = false;
  private readonly rules: SimpleRules;

  constructor(
    private readonly profile: Profile,
    private readonly sites: Sites,
  ) {
    this.rules = new SimpleRules(sites);
    this.stepper = new Stepper(this.copy, sites);
  }

  unwind(sample: SampleRecord, process: Process, into: UserStack): void {
    const arch = this.load(sample, process);
    const pc = arch ? this.copy.sampled(arch.perfPc) : Number.NaN;
    if (!arch || Number.isNaN(pc + this.copy.start)) {
      const inUserCode = sample.hasIp && sample.cpuMode === CpuMode.User;
      const leaf = inUserCode ? process.frameOfHalves(sample.ipLow, sample.ipHigh, Role.Instruction) : undefined;
      into.stack = leaf === undefined ? NO_STACK : this.profile.stacks.push(NO_STACK, leaf, 0);
      into.ending = arch ? Ending.NotRecorded : Ending.Foreign;
      return;
    }
    const { stepper } = this;
    stepper.arch = arch;
    stepper.pc = pc;
    const leaf = this.sites.of(process.frameAt(pc, Role.Instruction));
    into.ending = this.climb(leaf, process, stepper.step(leaf, process, true), true);
    if (this.lackedRegisters && into.ending !== Ending.Outermost) {
      this.load(sample, process);
      stepper.pc = pc;
      into.ending = this.climb(leaf, process, stepper.step(leaf, process, true), false);
    }
    // Hand-written rules can be wrong, as those of glibc's 32-bit memcmp are.
    if (this.count === 1 && leaf.row && (into.ending === Ending.BadRule || into.ending === Ending.NullReturn)) {
      this.load(sample, process);
      if (stepper.byScan(leaf, process)) into.ending = this.climb(leaf, process, undefined, false);
    }
    into.stack = this.intern(this.count);
    into.stackPointer = this.copy.start;
  }

  /**
   * Lists frames from the leaf out. The stepper has already tried to leave the leaf, with the given result.
   * `inHaste` restores only the stack and frame pointers where it can, which is all that most stacks ever need.
   */
  private climb(leaf: Site, process: Process, firstEnding: Ending | undefined, inHaste: boolean): Ending {
    const { stepper, frames, links, copy } = this;
    let site = leaf;
    let ending = firstEnding;
    let sp = copy.start;
    let empty = 0;
    let hastened = false;
    this.count = 0;
    this.lackedRegisters = false;
    for (;;) {
      const bytes = ending === Ending.Outermost ? 0 : stepper.cfa - sp || 0;
      frames[this.count] = site.frame;
      links[this.count++] = linkOf(stepper.how, bytes);
      empty = bytes > 0 ? 0 : empty + 1;
      if (ending !== undefined) return ending;
      const listed = this.count;
      let frame = process.frameAt(stepper.pc, stepper.role);
      if (inHaste && stepper.role === Role.Return && stepper.spIsExact) frame = this.climbSimply(frame, process);
      if (this.count > listed) [hastened, empty] = [true, 0];
      sp = copy.registers[stepper.arch.sp];
      site = this.sites.of(frame);
      if (site.isJunk || this.count >= MAX_FRAMES || empty > MAX_EMPTY_FRAMES) return Ending.BadRule;
      this.lackedRegisters ||= hastened && site.row !== undefined && this.rules.baseOf(frame) === Base.NotSimple;
      ending = stepper.step(site, process, false);
    }
  }

  /** Lists frames for as long as their rules are simple and hold, and gives the first one that is left. */
  private climbSimply(first: FrameId, process: Process): FrameId {
    const { copy, rules, frames, links, stepper } = this;
    const { registers, view, stackAt, start, wordSize, highMask } = copy;
    const { arch } = stepper;
    const size = (copy.end - start) | 0;
    // Positions are offsets into the copy, so that all the arithmetic is on small integers.
    const offsetOf = (address: number): number =>
      address >= start && address - start <= size ? (address - start) | 0 : -1;
    let sp = offsetOf(registers[arch.sp]);
    let fp = registers[arch.fp];
    let frame = first;
    let count = this.count;
    for (; count < MAX_FRAMES && sp >= 0; count++) {
      const base = rules.baseOf(frame);
      const from = base === Base.StackPointer ? sp : base === Base.FramePointer ? offsetOf(fp) : -1;
      const { table } = rules;
      const cfa = from + table[RULE_SIZE * frame + 1];
      const returnAt = cfa + table[RULE_SIZE * frame + 2];
      const fpAt = cfa + table[RULE_SIZE * frame + 3];
      if (from < sp || cfa + wordSize > size || returnAt < sp || fpAt < sp) break;
      const low = view.getInt32(stackAt + returnAt, true);
      const high = wordSize === 4 ? 0 : view.getInt32(stackAt + returnAt + 4, true) & highMask;
      if (low === 0 && high === 0) break;
      if (fpAt !== cfa) fp = copy.wordAt(stackAt + fpAt);
      frames[count] = frame;
      links[count] = linkOf(Step.Unwind, cfa - sp);
      sp = cfa;
      frame = process.frameOfHalves(low, high, Role.Return);
    }
    if (count === this.count) return frame;
    this.count = count;
    registers.fill(Number.NaN);
    registers[arch.sp] = start + sp;
    registers[arch.fp] = fp;
    stepper.pc = Number.NaN;
    return frame;
  }

  /** On aarch64 a leaf keeps its return address in a register, which perf records beside a frame-pointer chain. */
  linkedCaller(sample: SampleRecord, process: Process, leaf: FrameId): FrameId | undefined {
    const link = this.load(sample, process)?.link;
    const returnAddress = link === undefined ? Number.NaN : this.copy.registers[link];
    if (link === undefined || !(returnAddress > 0)) return undefined;
    const site = this.sites.of(leaf);
    if (site.state !== FrameState.Untouched) return undefined;
    const caller = this.sites.of(process.frameAt(returnAddress, Role.Return));
    // Once a function has saved the register and made a call, it points back into that function.
    const mayBeStale = caller.routine === site.routine && (!site.row || ruleFor(site.row, link) !== undefined);
    return caller.isJunk || (mayBeStale && caller.call?.target !== site.routine?.start) ? undefined : caller.frame;
  }

  private readonly archs = lazy((): Record<number, Arch | undefined> => {
    const { arch, events } = this.profile.info;
    // Old pipes do not name the machine; only aarch64 has 33 registers.
    const machine = arch ?? (events.some(({ registerMask }) => registerMask >= 2 ** 32) ? "aarch64" : "x86_64");
    return { [RegisterAbi.Bits32]: archOfProcess(machine, true), [RegisterAbi.Bits64]: archOfProcess(machine, false) };
  });

  private load(sample: SampleRecord, process: Process): Arch | undefined {
    const arch = this.archs()[sample.registerAbi];
    const { registerMask } = this.profile.info.events[sample.event];
    if (arch) this.copy.load(sample, registerMask, arch, arch.link === undefined ? -1 : process.highAddressMask);
    return arch;
  }

  private intern(count: number): StackId {
    const { frames, links, lastNodes, lastLinks } = this;
    const { stacks } = this.profile;
    const shared = Math.min(count, this.lastDepth);
    let depth = 0;
    while (
      depth < shared &&
      links[count - 1 - depth] === lastLinks[depth] &&
      frames[count - 1 - depth] === stacks.frame(lastNodes[depth])
    ) {
      depth++;
    }
    let stack = depth > 0 ? lastNodes[depth - 1] : NO_STACK;
    for (; depth < count; depth++) {
      stack = stacks.push(stack, frames[count - 1 - depth], links[count - 1 - depth]);
      lastNodes[depth] = stack;
      lastLinks[depth] = links[count - 1 - depth];
    }
    this.lastDepth = count;
    return stack;
  }
}
