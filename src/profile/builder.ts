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
import { remember } from "../util/memo.ts";
import { FrameList } from "./frame-list.ts";
import { type FrameId, type Image, Role } from "./frames.ts";
import { Machine } from "./machine.ts";
import type { Module } from "./module.ts";
import type { Process } from "./process.ts";
import type { Profile, Task } from "./profile.ts";
import { NOT_RECENT, RecentChains } from "./recent-chains.ts";
import { SampleBatch } from "./sample-batch.ts";
import type { SampleRow } from "./sample-log.ts";
import { linkOf, NO_STACK, type StackId, Step } from "./stacks.ts";
import { Ending, kindOf, NO_FRAME } from "./traces.ts";

/** What the builder asks of later stages while a sample's bytes are still at hand. */
export interface BuilderServices {
  /** Lists the frames, and fills in the row's stack pointer. */
  unwind(sample: SampleRecord, process: Process, into: FrameList, row: SampleRow): Ending;
  /** The caller that the link register names, if the leaf has not stored it in a frame record. */
  linkedCaller(sample: SampleRecord, process: Process, leaf: FrameId): FrameId | undefined;
  noteMapping(record: MappingRecord): void;
  addKernelSymbol(start: Address, size: number, name: string): void;
  hasJitDump(pid: number): boolean;
  jitEpoch(module: Module, address: Address, timeNs: number): number;
}

interface Thread {
  process: Process;
  task: Task;
}

const RECENT_THREADS = 64;

/** Turns records, in time order, into a profile. */
export class ProfileBuilder implements RecordSink {
  private readonly machine: Machine;
  private readonly batch: SampleBatch;
  private readonly list = new FrameList();
  private readonly recent = new RecentChains();
  private readonly jitImages = new Map<string, Image>();
  private readonly firstSteps: Step[] = [];
  /** Threads that were sampled since the last fork or change of name, by the low bits of their ids. */
  private readonly threads: (Thread | undefined)[] = new Array(RECENT_THREADS).fill(undefined);
  private isAarch64 = false;

  constructor(
    private readonly profile: Profile,
    private readonly services: BuilderServices,
  ) {
    this.machine = new Machine(profile);
    this.batch = new SampleBatch(profile);
  }

  mapping(record: MappingRecord): void {
    this.machine.map(record);
    this.services.noteMapping(record);
    if (!record.kernel && this.services.hasJitDump(record.pid))
      this.machine.process(record.pid).jitResolver = this.jitImageNow;
  }

  comm(pid: number, tid: number, name: string, isExec: boolean): void {
    this.threads.fill(undefined);
    this.machine.comm(pid, tid, name, isExec);
  }

  fork(pid: number, tid: number, parentPid: number, parentTid: number, existing: boolean): void {
    this.threads.fill(undefined);
    this.machine.fork(pid, tid, parentPid, parentTid, existing);
  }

  kernelSymbol(start: Address, size: number, name: string): void {
    this.services.addKernelSymbol(start, size, name);
  }

  sample(sample: SampleRecord): void {
    const { profile } = this;
    const { tid, event, chainLength } = sample;
    const recent = this.threads[tid & (RECENT_THREADS - 1)];
    const { process, task } =
      recent?.task.tid === tid && recent.task.pid === sample.pid ? recent : this.threadOf(sample);
    if (profile.hasFilter && !profile.admits(event, task)) return;
    const userMarker = userMarkerIndex(sample);
    const kernel = userMarker <= 0 && sample.cpuMode === CpuMode.User ? NO_STACK : this.kernelStack(sample, userMarker);
    const first = userMarker + 1;
    const isPlainWalk =
      first < chainLength &&
      sample.registerAbi === RegisterAbi.None &&
      !sample.notes &&
      !process.previous &&
      !process.jitResolver;
    if (isPlainWalk && !profile.keepSamples) this.batch.row.stackPointer = 0;
    else this.fillRow(sample, task);
    if (isPlainWalk) this.addPlainWalk(sample, process, first, kernel);
    else this.addAnyStack(sample, task, process, first, kernel);
  }

  /** The profile is complete only after this. */
  finish(): void {
    this.batch.flush();
  }

  private threadOf({ pid, tid }: SampleRecord): Thread {
    const process = this.machine.process(pid);
    const thread = { process, task: this.machine.task(process, tid) };
    this.threads[tid & (RECENT_THREADS - 1)] = thread;
    // A pipe names its machine only as it goes.
    this.isAarch64 = this.profile.info.arch === "aarch64";
    return thread;
  }

  private fillRow(sample: SampleRecord, task: Task): void {
    const { row } = this.batch;
    row.task = task.id;
    row.cpu = sample.cpu;
    row.timeLow = sample.timeLow;
    row.timeHigh = sample.timeHigh;
    row.period = sample.period;
    row.stackPointer = 0;
  }

  private addPlainWalk(sample: SampleRecord, process: Process, first: number, kernel: StackId): void {
    const { view, chainAt, chainLength, event } = sample;
    const leafAt = chainAt + 8 * first;
    let callers = this.recent.get(view, leafAt + 8, chainAt + 8 * chainLength, process.stamp);
    if (callers === NOT_RECENT) callers = this.recent.keep(this.internCallers(sample, process, first + 1));
    const leaf = process.frameOfHalves(view.getInt32(leafAt, true), view.getInt32(leafAt + 4, true), Role.Instruction);
    const step = this.firstSteps[event] ?? this.firstStepOf(event);
    this.batch.add(kindOf(event, Ending.Walked), kernel, callers, leaf, step);
  }

  private internCallers(sample: SampleRecord, process: Process, first: number): StackId {
    this.list.length = 0;
    this.listCallers(sample, process, first);
    return this.profile.stacks.intern(this.list, 0);
  }

  private addAnyStack(sample: SampleRecord, task: Task, process: Process, first: number, kernel: StackId): void {
    const { list } = this;
    const { stacks, traces } = this.profile;
    const { event, notes } = sample;
    list.length = 0;
    let ending = this.listUserFrames(sample, process, first);
    if (process.previous && this.allowForExec(process, process.previous, task, kernel !== NO_STACK))
      ending = Ending.InExec;
    if (notes) this.restoreRoles(notes);
    const owner = notes ? traces.indexOfFixed(event, notes) : event;
    if (notes) ending = Ending.Fixed;
    if (list.length === 0) this.batch.add(kindOf(owner, ending), kernel, NO_STACK, NO_FRAME, 0);
    else this.batch.add(kindOf(owner, ending), kernel, stacks.intern(list, 1), list.frames[0], list.links[0]);
  }

  /** All that precedes the user chain: the kernel, or a guest or hypervisor. */
  private kernelStack(sample: SampleRecord, count: number): StackId {
    const { view, chainAt, cpuMode } = sample;
    const { list, recent } = this;
    const { stacks } = this.profile;
    const end = chainAt + 8 * count;
    const context = count > 0 ? markerAt(view, chainAt) : 0;
    const known = context ? recent.get(view, chainAt, end, this.machine.kernelStamp) : NOT_RECENT;
    if (known !== NOT_RECENT) return known;
    const isHost = context ? context === ChainMarker.Kernel : cpuMode <= CpuMode.Kernel;
    list.length = 0;
    let role: Role = Role.Instruction;
    for (let at = chainAt; at < end; at += 8) {
      const isMarker = markerAt(view, at) !== 0;
      if (!isMarker) list.add(this.systemFrame(isHost, view.getInt32(at, true), view.getInt32(at + 4, true), role), 0);
      role = isMarker ? Role.Instruction : Role.Return;
    }
    if (list.length > 0) return context ? recent.keep(stacks.intern(list, 0)) : stacks.intern(list, 0);
    if (!sample.hasIp || cpuMode === CpuMode.User) return NO_STACK;
    return stacks.push(NO_STACK, this.systemFrame(isHost, sample.ipLow, sample.ipHigh, Role.Instruction), 0);
  }

  private systemFrame(isHost: boolean, low: number, high: number, role: Role): FrameId {
    const { machine } = this;
    return isHost
      ? machine.kernelFrame(low, high, role)
      : this.profile.frames.internHalves(machine.guest(), low, high, role);
  }

  private listUserFrames(sample: SampleRecord, process: Process, first: number): Ending {
    if (sample.registerAbi !== RegisterAbi.None && this.profile.info.events[sample.event].dumpSize > 0) {
      return this.services.unwind(sample, process, this.list, this.batch.row);
    }
    if (first < sample.chainLength) this.listWalk(sample, process, first);
    else if (sample.cpuMode === CpuMode.User && sample.hasIp) {
      this.list.add(process.frameOfHalves(sample.ipLow, sample.ipHigh, Role.Instruction), 0);
      return Ending.NotRecorded;
    }
    return sample.chainLength > 0 ? Ending.Walked : Ending.NotRecorded;
  }

  private listWalk(sample: SampleRecord, process: Process, first: number): void {
    const { view, event } = sample;
    const leafAt = sample.chainAt + 8 * first;
    const leaf = process.frameOfHalves(view.getInt32(leafAt, true), view.getInt32(leafAt + 4, true), Role.Instruction);
    const linked =
      sample.registerAbi === RegisterAbi.None ? undefined : this.services.linkedCaller(sample, process, leaf);
    this.list.add(leaf, linked === undefined ? (this.firstSteps[event] ?? this.firstStepOf(event)) : Step.Unwind);
    if (linked !== undefined) this.list.add(linked, Step.Walk);
    this.listCallers(sample, process, first + 1);
  }

  private listCallers({ view, chainAt, chainLength }: SampleRecord, process: Process, first: number): void {
    const highMask = this.isAarch64 ? process.highAddressMask : -1;
    for (let at = chainAt + 8 * first; at < chainAt + 8 * chainLength; at += 8) {
      this.list.add(
        process.frameOfHalves(view.getInt32(at, true), view.getInt32(at + 4, true) & highMask, Role.Return),
        Step.Walk,
      );
    }
  }

  private firstStepOf(event: number): Step {
    this.firstSteps[event] = this.profile.info.events[event].name.includes("probe") ? Step.WalkFromProbe : Step.Walk;
    return this.firstSteps[event];
  }

  /** A chain cannot say which of its addresses a signal interrupted, but the notes of a fixed file do. */
  private restoreRoles({ interrupted }: FixNotes): void {
    if (interrupted.length === 0) return;
    const table = this.profile.frames;
    const { frames, links, length } = this.list;
    for (const at of interrupted) {
      if (at >= 0 && at < length)
        frames[at] = table.intern(table.image(frames[at]), table.offset(frames[at]), Role.Instruction);
    }
    links.fill(linkOf(Step.Given), 0, length);
  }

  /** Until exec returns, the saved user registers are the old image's, and its stack is gone. True if that is so now. */
  private allowForExec(process: Process, previous: Process, task: Task, inKernel: boolean): boolean {
    const { frames, unmapped } = this.profile;
    const { list } = this;
    if (list.length === 0) return false;
    const leaf = list.frames[0];
    // Without address randomisation, an old address may happen to be mapped anew, so only user code ends the exec.
    if (!inKernel) process.previous = undefined;
    if (!inKernel || frames.image(leaf) !== unmapped) return false;
    list.length = 0;
    list.add(previous.frameAt(frames.offset(leaf), Role.Instruction), 0);
    this.batch.row.task = this.machine.taskInExec(task, previous).id;
    return true;
  }

  private readonly jitImageNow = (image: Image, address: Address): Image => {
    const { timeLow, timeHigh } = this.batch.row;
    const epoch = this.services.jitEpoch(image.module, address, fromHalves(timeLow, timeHigh));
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
