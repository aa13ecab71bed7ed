import {
  ChainMarker,
  CpuMode,
  type FixNotes,
  type MappingRecord,
  type RecordSink,
  RegisterAbi,
  type SampleRecord,
} from "../input/records.ts";
import { type Address, fromHalves } from "../util/address.ts";
import { HashMemo, nextHigh, nextLow } from "../util/hash-memo.ts";
import { remember } from "../util/memo.ts";
import { ChainInterner } from "./chain-interner.ts";
import { type FrameId, type Image, Role } from "./frames.ts";
import { Machine } from "./machine.ts";
import type { Module } from "./module.ts";
import type { Process } from "./process.ts";
import type { Profile, Task } from "./profile.ts";
import { emptyRow } from "./sample-log.ts";
import { linkOf, NO_STACK, type StackId, Step } from "./stacks.ts";
import { Ending, type TraceId } from "./traces.ts";

export interface UserStack {
  stack: StackId;
  ending: Ending;
  stackPointer: Address;
}

/** What the builder asks of later stages while a sample's bytes are still at hand. */
export interface BuilderServices {
  unwind(sample: SampleRecord, process: Process, into: UserStack): void;
  /** The caller that the link register names, if the leaf has not stored it in a frame record. */
  linkedCaller(sample: SampleRecord, process: Process, leaf: FrameId): FrameId | undefined;
  noteMapping(record: MappingRecord): void;
  addKernelSymbol(start: Address, size: number, name: string): void;
  hasJitDump(pid: number): boolean;
  jitEpoch(module: Module, address: Address, timeNs: number): number;
}

/** Turns records, in time order, into a profile. */
export class ProfileBuilder implements RecordSink {
  private readonly machine: Machine;
  private readonly chains: ChainInterner;
  private readonly knownTraces = new HashMemo();
  private readonly row = emptyRow();
  private readonly user: UserStack = { stack: NO_STACK, ending: Ending.Walked, stackPointer: 0 };
  private readonly jitImages = new Map<string, Image>();
  private readonly firstSteps: Step[] = [];

  constructor(
    private readonly profile: Profile,
    private readonly services: BuilderServices,
  ) {
    this.machine = new Machine(profile);
    this.chains = new ChainInterner(profile.stacks);
  }

  mapping(record: MappingRecord): void {
    this.machine.map(record);
    this.services.noteMapping(record);
    if (!record.kernel && this.services.hasJitDump(record.pid))
      this.machine.process(record.pid).jitResolver = this.jitImageNow;
  }

  comm(pid: number, tid: number, name: string, isExec: boolean): void {
    this.machine.comm(pid, tid, name, isExec);
  }

  fork(pid: number, tid: number, parentPid: number, parentTid: number, existing: boolean): void {
    this.machine.fork(pid, tid, parentPid, parentTid, existing);
  }

  /** A thread is still sampled after its exit record, so nothing can be forgotten yet. */
  exit(): void {}

  kernelSymbol(start: Address, size: number, name: string): void {
    this.services.addKernelSymbol(start, size, name);
  }

  sample(sample: SampleRecord): void {
    const { profile, machine, row, user } = this;
    const process = machine.process(sample.pid);
    let task = machine.task(process, sample.tid);
    if (!profile.admits(sample.event, task)) return;
    row.timeLow = sample.timeLow;
    row.timeHigh = sample.timeHigh;

    const userMarker = userMarkerIndex(sample);
    const kernel = this.kernelStack(sample, userMarker);
    row.trace = this.plainWalk(sample, process, userMarker + 1, kernel);
    if (row.trace < 0) {
      this.readUserStack(sample, process, userMarker + 1);
      if (process.previous) task = this.allowForExec(process, process.previous, task, kernel !== NO_STACK);
      row.trace = sample.notes
        ? profile.traces.internFixed(sample.event, kernel, this.withRoles(user.stack, sample.notes), sample.notes)
        : profile.traces.intern(sample.event, kernel, user.stack, user.ending);
    }
    row.task = task.id;
    row.cpu = sample.cpu;
    row.period = sample.period;
    row.stackPointer = user.stackPointer;
    profile.addSample(row);
  }

  /** The trace of an ordinary frame-pointer sample, found by its hash if it has been seen before; otherwise -1. */
  private plainWalk(sample: SampleRecord, process: Process, first: number, kernel: StackId): TraceId {
    if (first >= sample.chainLength || sample.registerAbi !== RegisterAbi.None || sample.notes || process.previous)
      return -1;
    const { chains, knownTraces } = this;
    const leaf = this.readChain(sample, process, first);
    const low = nextLow(nextLow(nextLow(chains.hashLow, leaf), kernel), sample.event);
    const high = nextHigh(nextHigh(nextHigh(chains.hashHigh, leaf), kernel), sample.event);
    this.user.stackPointer = 0;
    let trace = knownTraces.get(low, high);
    if (trace < 0) {
      trace = this.profile.traces.intern(sample.event, kernel, this.walkedStack(sample, process, leaf), Ending.Walked);
      knownTraces.add(low, high, trace);
    }
    return trace;
  }

  /** All that precedes the user chain: the kernel, or a guest or hypervisor. */
  private kernelStack(sample: SampleRecord, count: number): StackId {
    const { view, chainAt, cpuMode } = sample;
    const { stacks, frames } = this.profile;
    const context = count > 0 ? markerAt(view, chainAt) : 0;
    if (context === 0 && cpuMode === CpuMode.User) return NO_STACK;
    const isHost = context ? context === ChainMarker.Kernel : cpuMode <= CpuMode.Kernel;
    const frameOf = (low: number, high: number, role: Role): FrameId =>
      isHost ? this.machine.kernelFrame(low, high, role) : frames.internHalves(this.machine.guest(), low, high, role);
    let stack = NO_STACK;
    for (let index = count - 1; index >= 0; index--) {
      const at = chainAt + 8 * index;
      if (markerAt(view, at)) continue;
      const role = index === 0 || markerAt(view, at - 8) ? Role.Instruction : Role.Return;
      stack = stacks.push(stack, frameOf(view.getInt32(at, true), view.getInt32(at + 4, true), role), 0);
    }
    if (stack !== NO_STACK || !sample.hasIp || cpuMode === CpuMode.User) return stack;
    return stacks.push(NO_STACK, frameOf(sample.ipLow, sample.ipHigh, Role.Instruction), 0);
  }

  private readUserStack(sample: SampleRecord, process: Process, first: number): void {
    const { user } = this;
    const event = this.profile.info.events[sample.event];
    user.stackPointer = 0;
    if (event.dumpSize > 0 && sample.registerAbi !== RegisterAbi.None) {
      this.services.unwind(sample, process, user);
    } else if (first < sample.chainLength) {
      user.stack = this.walkedStack(sample, process, this.readChain(sample, process, first));
      user.ending = Ending.Walked;
    } else if (sample.cpuMode === CpuMode.User && sample.hasIp) {
      const leaf = process.frameOfHalves(sample.ipLow, sample.ipHigh, Role.Instruction);
      user.stack = this.profile.stacks.push(NO_STACK, leaf, 0);
      user.ending = Ending.NotRecorded;
    } else {
      user.stack = NO_STACK;
      user.ending = sample.chainLength > 0 ? Ending.Walked : Ending.NotRecorded;
    }
  }

  /** Gives the leaf, and leaves its callers with `chains`. */
  private readChain({ view, chainAt, chainLength, tid }: SampleRecord, process: Process, first: number): FrameId {
    const at = chainAt + 8 * first;
    const highMask = this.profile.info.arch === "aarch64" ? process.highAddressMask : -1;
    this.chains.read(view, at + 8, chainLength - first - 1, process, tid, highMask);
    return process.frameOfHalves(view.getInt32(at, true), view.getInt32(at + 4, true), Role.Instruction);
  }

  private walkedStack(sample: SampleRecord, process: Process, leaf: FrameId): StackId {
    const { stacks, info } = this.profile;
    const callers = this.chains.stack();
    const linked =
      sample.registerAbi === RegisterAbi.None ? undefined : this.services.linkedCaller(sample, process, leaf);
    if (linked !== undefined)
      return stacks.push(stacks.push(callers, linked, linkOf(Step.Walk)), leaf, linkOf(Step.Unwind));
    this.firstSteps[sample.event] ??= info.events[sample.event].name.includes("probe") ? Step.WalkFromProbe : Step.Walk;
    return stacks.push(callers, leaf, this.firstSteps[sample.event]);
  }

  /** A chain cannot say which of its addresses a signal interrupted, but the notes of a fixed file do. */
  private withRoles(stack: StackId, { interrupted }: FixNotes): StackId {
    if (interrupted.length === 0) return stack;
    const { frames, stacks } = this.profile;
    const chain: FrameId[] = [];
    for (let at = stack; at !== NO_STACK; at = stacks.parent(at)) chain.push(stacks.frame(at));
    for (const at of interrupted) {
      if (at in chain) chain[at] = frames.intern(frames.image(chain[at]), frames.offset(chain[at]), Role.Instruction);
    }
    return chain.reduceRight((parent, frame) => stacks.push(parent, frame, linkOf(Step.Given)), NO_STACK);
  }

  /** Until exec returns, the saved user registers are the old image's, and its stack is gone. */
  private allowForExec(process: Process, previous: Process, task: Task, inKernel: boolean): Task {
    const { frames, stacks, unmapped } = this.profile;
    const { user } = this;
    if (user.stack === NO_STACK) return task;
    const leaf = stacks.frame(user.stack);
    if (!inKernel || frames.image(leaf) !== unmapped) {
      // Without address randomisation, an old address may happen to be mapped anew, so only user code ends the exec.
      if (!inKernel) process.previous = undefined;
      return task;
    }
    user.stack = stacks.push(NO_STACK, previous.frameAt(frames.offset(leaf), Role.Instruction), 0);
    user.ending = Ending.InExec;
    return this.machine.taskInExec(task, previous);
  }

  private readonly jitImageNow = (image: Image, address: Address): Image => {
    const epoch = this.services.jitEpoch(image.module, address, fromHalves(this.row.timeLow, this.row.timeHigh));
    if (epoch === 0) return image;
    const key = `${image.id} ${epoch}`;
    return remember(this.jitImages, key, () => this.profile.frames.addImage(image.module, image.program, epoch));
  };
}

/** The context marker at a chain entry, or 0 if the entry is an address. */
function markerAt(view: DataView, at: number): number {
  const low = view.getInt32(at, true);
  return view.getInt32(at + 4, true) === -1 && low < 0 && low >= ChainMarker.Lowest ? low : 0;
}

/** The first user marker: whatever looks like a marker after it is junk that the walk picked up. */
function userMarkerIndex({ view, chainAt, chainLength, cpuMode }: SampleRecord): number {
  if (chainLength > 0 && cpuMode === CpuMode.User && !markerAt(view, chainAt)) return -1;
  let index = 0;
  while (index < chainLength && markerAt(view, chainAt + 8 * index) !== ChainMarker.User) index++;
  return index;
}
