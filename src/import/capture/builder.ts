import { type FrameId, type Image, Role } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import type { MappingRecord } from "../../profile/recording-info.ts";
import { type Address, fromHalves } from "../../util/address.ts";
import { remember } from "../../util/memo.ts";
import {
  CpuMode,
  type FixNotes,
  type Moment,
  type RecordSink,
  RegisterAbi,
  rawDataOf,
  type SampleRecord,
  type SwitchRecord,
  type ThreadState,
} from "../records.ts";
import type { Capture, Task } from "./capture.ts";
import { FrameList } from "./frame-list.ts";
import { Machine } from "./machine.ts";
import { NO_PAYLOAD } from "./payloads.ts";
import type { Process } from "./process.ts";
import { SampleBatch } from "./sample-batch.ts";
import { leafAt, type RoleAfter, SampleChains, userMarkerIndex } from "./sample-chains.ts";
import type { SampleRow } from "./sample-log.ts";
import { Ending, isCut, Method, NO_SEGMENTS, type SegmentListId } from "./segments.ts";
import { frameBytesOf, NO_STACK, type StackId, Step } from "./stacks.ts";
import { kindOf, NO_FRAME, threadKindOf } from "./traces.ts";

/** What the builder asks of later stages while a sample's bytes are still at hand. */
export interface BuilderServices {
  /** Lists the frames, and fills in the row's stack pointer. */
  unwind(sample: SampleRecord, process: Process, into: FrameList, row: SampleRow): Ending;
  /** The caller that the link register names, if the leaf has not stored it in a frame record. */
  linkedCaller(sample: SampleRecord, process: Process, leaf: FrameId): FrameId | undefined;
  /** Applies what a sample says of its own frames, and gives a tag for its trace. */
  annotate(notes: FixNotes, list: FrameList): number;
  noteMapping(record: MappingRecord): void;
  wasRewritten(record: MappingRecord): boolean;
  /** Gives the epoch by which frames in this code are named. */
  addKernelSymbol(start: Address, name: string): number;
  kernelRoleAfter: RoleAfter;
  hasDatedJit(pid: number): boolean;
  jitEpoch(module: Module, address: Address, timeNs: number): number | undefined;
}

interface Thread {
  process: Process;
  task: Task;
}

const RECENT_THREADS = 64;

/** Turns records, in time order, into a profile. */
export class CaptureBuilder implements RecordSink {
  private readonly machine: Machine;
  private readonly batch: SampleBatch;
  private readonly list = new FrameList();
  private readonly chains: SampleChains;
  private readonly jitImages = new Map<string, Image>();
  private readonly firstSteps: Step[] = [];
  /** Threads that were sampled since the last fork or change of name, by the low bits of their ids. */
  private readonly threads: (Thread | undefined)[] = new Array(RECENT_THREADS).fill(undefined);

  constructor(
    private readonly capture: Capture,
    private readonly services: BuilderServices,
  ) {
    this.machine = new Machine(capture, (record) => services.wasRewritten(record));
    capture.waits.taskOf = (pid, tid) => this.machine.task(this.machine.process(pid), tid).id;
    this.batch = new SampleBatch(capture);
    this.chains = new SampleChains(capture, this.machine, services.kernelRoleAfter, this.batch);
  }

  mapping(record: MappingRecord): void {
    this.machine.map(record);
    this.services.noteMapping(record);
    if (!record.kernel && this.services.hasDatedJit(record.pid))
      this.machine.process(record.pid).jitResolver = this.jitImageNow;
  }

  comm(pid: number, tid: number, name: string, isExec: boolean): void {
    this.threads.fill(undefined);
    this.machine.comm(pid, tid, name, isExec);
    if (!this.capture.keepSamples) return;
    if (isExec) this.capture.waits.exec(pid);
    this.capture.waits.rename(tid);
  }

  fork(pid: number, tid: number, parentPid: number, parentTid: number, existing: boolean): void {
    this.threads.fill(undefined);
    this.machine.fork(pid, tid, parentPid, parentTid, existing);
    if (this.capture.keepSamples && !existing) this.capture.waits.fork(pid, tid);
  }

  exit(tid: number): void {
    if (this.capture.keepSamples) this.capture.waits.exit(tid);
  }

  switch(record: SwitchRecord): void {
    if (this.capture.keepSamples) this.capture.waits.switch(record);
  }

  threadState(state: ThreadState): void {
    if (this.capture.keepSamples) this.capture.waits.state(state);
  }

  moment(moment: Moment): void {
    this.capture.waits.advance(moment);
  }

  kernelSymbol(start: Address, size: number, name: string | undefined): void {
    this.machine.mapMadeCode(start, size, name === undefined ? 0 : this.services.addKernelSymbol(start, name));
  }

  sample(sample: SampleRecord): void {
    const { capture } = this;
    const { tid, event, chainLength } = sample;
    const recent = this.threads[tid & (RECENT_THREADS - 1)];
    const { process, task } =
      recent?.task.tid === tid && recent.task.pid === sample.pid ? recent : this.threadOf(sample);
    // One thread's sample can end another's wait, whatever the filter.
    if (capture.keepSamples) this.batch.row.wait = capture.waits.sample(sample);
    if (capture.hasFilter && !capture.admits(event, task)) return;
    const userMarker = userMarkerIndex(sample);
    const kernel =
      userMarker <= 0 && sample.cpuMode === CpuMode.User
        ? NO_SEGMENTS
        : capture.traces.segments.ofKernel(this.chains.kernelStack(sample, userMarker), userMarker > 0);
    const first = userMarker + 1;
    const isPlainWalk =
      first < chainLength &&
      sample.registerAbi === RegisterAbi.None &&
      !sample.notes &&
      !process.previous &&
      !process.jitResolver;
    if (isPlainWalk && !capture.keepSamples) this.batch.row.stackPointer = 0;
    else this.fillRow(sample, task);
    if (isPlainWalk) this.addPlainWalk(sample, process, first, kernel);
    else this.addAnyStack(sample, task, process, first, kernel);
  }

  /** The profile is complete only after this. */
  finish(): void {
    this.batch.flush();
    this.capture.waits.finish();
  }

  private threadOf({ pid, tid }: SampleRecord): Thread {
    const process = this.machine.process(pid);
    const thread = { process, task: this.machine.task(process, tid) };
    this.threads[tid & (RECENT_THREADS - 1)] = thread;
    return thread;
  }

  private fillRow(sample: SampleRecord, task: Task): void {
    const { row } = this.batch;
    const { keepSamples, info, payloads } = this.capture;
    row.task = task.id;
    row.cpu = sample.cpu;
    row.timeLow = sample.timeLow;
    row.timeHigh = sample.timeHigh;
    row.period = sample.period;
    const hasFields = sample.rawSize > 0 && keepSamples && info.events[sample.event].fields;
    row.payload = hasFields ? payloads.add(rawDataOf(sample)) : NO_PAYLOAD;
    row.stackPointer = 0;
  }

  private addPlainWalk(sample: SampleRecord, process: Process, first: number, kernel: SegmentListId): void {
    const { event } = sample;
    const callers = this.chains.callers(sample, process, first + 1);
    const step = this.firstSteps[event] ?? this.firstStepOf(event);
    const kind = kindOf(event, Method.Walk, Ending.Unstated, threadKindOf(sample.pid, sample.tid));
    this.batch.add(kind, kernel, callers, leafAt(sample, process, first), step);
  }

  private addAnyStack(sample: SampleRecord, task: Task, process: Process, first: number, kernel: SegmentListId): void {
    const { list } = this;
    const { stacks, traces } = this.capture;
    const { event, notes } = sample;
    list.length = 0;
    const isCopy = sample.registerAbi !== RegisterAbi.None && this.capture.info.events[event].dumpSize > 0;
    let ending = isCopy
      ? this.services.unwind(sample, process, list, this.batch.row)
      : this.listUserFrames(sample, process, first);
    if (process.previous && this.allowForExec(process, process.previous, task, kernel !== NO_SEGMENTS))
      ending = Ending.InExec;
    const owner = notes ? traces.indexOfTagged(event, this.services.annotate(notes, list)) : event;
    if (notes) ending = Ending.Tagged;
    const kind = kindOf(owner, isCopy ? Method.Copy : Method.Walk, ending, threadKindOf(sample.pid, sample.tid));
    const callers = list.length === 0 ? NO_STACK : stacks.intern(list, 1);
    if (isCopy && callers !== NO_STACK && this.capture.copies.wantsNext()) this.keepCopy(sample, callers, ending);
    if (list.length === 0) this.batch.add(kind, kernel, NO_STACK, NO_FRAME, 0);
    else this.batch.add(kind, kernel, callers, list.frames[0], list.steps[0]);
  }

  private keepCopy(sample: SampleRecord, stack: StackId, ending: Ending): void {
    if (sample.registerAbi === RegisterAbi.Unwound) return;
    const { stacks, copies } = this.capture;
    const { task, stackPointer } = this.batch.row;
    const start = frameBytesOf(this.list.steps[0]);
    const copy = { task, stack, stackPointer: stackPointer + start, isCut: isCut(ending) };
    copies.keep(copy, sample, start, start + stacks.bytes(stack));
  }

  private listUserFrames(sample: SampleRecord, process: Process, first: number): Ending {
    if (first < sample.chainLength) this.listWalk(sample, process, first);
    else if (sample.cpuMode === CpuMode.User && sample.hasIp) {
      this.list.add(process.frameOfHalves(sample.ipLow, sample.ipHigh, Role.Instruction), 0);
      return Ending.NotRecorded;
    }
    return sample.chainLength > 0 ? Ending.Unstated : Ending.NotRecorded;
  }

  private listWalk(sample: SampleRecord, process: Process, first: number): void {
    const { event } = sample;
    const leaf = leafAt(sample, process, first);
    const linked =
      sample.registerAbi === RegisterAbi.None ? undefined : this.services.linkedCaller(sample, process, leaf);
    this.list.add(leaf, linked === undefined ? (this.firstSteps[event] ?? this.firstStepOf(event)) : Step.Unwind);
    if (linked !== undefined) this.list.add(linked, Step.Walk);
    this.chains.listCallers(sample, process, first + 1, this.list);
  }

  private firstStepOf(event: number): Step {
    this.firstSteps[event] = this.capture.info.events[event].name.includes("probe") ? Step.WalkFromProbe : Step.Walk;
    return this.firstSteps[event];
  }

  /** Until exec returns, the saved user registers are the old image's, and its stack is gone. True if that is so now. */
  private allowForExec(process: Process, previous: Process, task: Task, inKernel: boolean): boolean {
    const { frames, unmapped } = this.capture;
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

  private readonly jitImageNow = (image: Image, address: Address): Image | undefined => {
    const { timeLow, timeHigh } = this.batch.row;
    const epoch = this.services.jitEpoch(image.module, address, fromHalves(timeLow, timeHigh));
    if (!epoch) return epoch === 0 ? image : undefined;
    const key = `${image.id} ${epoch}`;
    return remember(this.jitImages, key, () => this.capture.frames.addImage(image.module, image.program, epoch));
  };
}
