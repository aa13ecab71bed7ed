import { archOfProcess } from "../../../binary/arch/select.ts";
import { Role } from "../../../binary/frames.ts";
import type { MappingRecord } from "../../../profile/recording-info.ts";
import { remember } from "../../../util/memo.ts";
import { TupleTable } from "../../../util/tuple-table.ts";
import type { Capture, Task } from "../../capture/capture.ts";
import { FrameList } from "../../capture/frame-list.ts";
import { Machine } from "../../capture/machine.ts";
import type { Process } from "../../capture/process.ts";
import { emptyRow, SampleLog } from "../../capture/sample-log.ts";
import { Ending, Method } from "../../capture/segments.ts";
import { NO_STACK, type StackId, StackTable, Step } from "../../capture/stacks.ts";
import { kindOf } from "../../capture/traces.ts";
import type { PrintedFrame, Task as PrintedTask, TextSample, TextSink } from "../printed.ts";
import { MAX_DEPTH } from "../printed.ts";
import { LineTable } from "./line-table.ts";

const MAX_RECENT_TASKS = 1 << 14;

interface Thread {
  process: Process;
  task: Task;
  /** The task as filters see it: where the text shows one number, `--pid` matches that too. */
  filtered: Task;
}

/**
 * The first pass over text. What its addresses mean can be told only from all of it, so this interns stacks as they
 * were printed, and logs the samples for the second pass.
 */
export class Collector implements TextSink {
  readonly lines = new LineTable();
  /** Its frames are ids in `lines`. */
  readonly stacks = new StackTable();
  /** Distinct (printed stack, event, whether it is a chain). */
  readonly chains = new TupleTable();
  /** A row's `trace` is an id in `chains`, or the complement of a finished trace of the profile. */
  readonly log = new SampleLog();
  /** By task id. */
  readonly processes: Process[] = [];
  /** By path: the load biases that mapping lines gave. */
  readonly biases = new Map<string, Set<number>>();
  private readonly machine: Machine;
  private readonly row = emptyRow();
  private readonly pids = new Map<number, number>();
  private readonly threads = new Map<Process, Map<string, Thread>>();
  private readonly recent = new Map<PrintedTask, Thread>();
  private readonly list = new FrameList(MAX_DEPTH);
  private isAarch64 = false;

  constructor(private readonly capture: Capture) {
    this.machine = new Machine(capture);
  }

  mapping(record: MappingRecord): void {
    if (record.kernel || !record.executable) return;
    this.machine.map(record);
    this.isAarch64 ||= record.path.includes("/ld-linux-aarch64.");
    remember(this.biases, record.path, () => new Set<number>()).add(record.start - record.fileOffset);
  }

  comm(pid: number, tid: number, name: string, isExec: boolean): void {
    this.pids.set(tid, pid);
    this.machine.comm(pid, tid, name, isExec);
  }

  fork(pid: number, tid: number, parentPid: number, parentTid: number, existing: boolean): void {
    this.pids.set(tid, pid);
    this.machine.fork(pid, tid, parentPid, parentTid, existing);
  }

  sample(sample: TextSample): void {
    const { row } = this;
    const { process, task, filtered } = this.threadOf(sample.task);
    if (!this.capture.admits(sample.event, filtered, sample.count)) return;
    const isExact = process.program !== undefined && sample.frames.length > 0 && sample.frames.every(({ raw }) => raw);
    row.trace = isExact
      ? ~this.exactTrace(sample, process)
      : this.chains.intern(this.printedStack(sample.frames), sample.event, Number(sample.hasChain));
    row.task = task.id;
    row.cpu = sample.task.cpu;
    row.timeLow = sample.timeLow;
    row.timeHigh = sample.timeHigh;
    row.weight = sample.count;
    row.period = sample.period * sample.count;
    this.log.append(row);
  }

  private threadOf(printed: PrintedTask): Thread {
    const { tid, comm } = printed;
    const pid = printed.pid >= 0 ? printed.pid : (this.pids.get(tid) ?? -1);
    const process = this.machine.process(pid >= 0 ? pid : tid);
    const recent = this.recent.get(printed);
    if (recent?.process === process) return recent;
    const threads = remember(this.threads, process, () => new Map<string, Thread>());
    const thread = remember(threads, `${tid} ${comm}`, () => {
      const task = this.capture.addTask({ pid, tid, comm: comm ?? "", biases: process.biases });
      this.processes[task.id] = process;
      return { process, task, filtered: { ...task, pid: process.pid } };
    });
    if (this.recent.size > MAX_RECENT_TASKS) this.recent.clear();
    this.recent.set(printed, thread);
    return thread;
  }

  private printedStack(frames: PrintedFrame[]): StackId {
    const { lines, list } = this;
    for (let at = 0; at < frames.length; at++) list.frames[at] = lines.intern(frames[at]);
    list.length = frames.length;
    return this.stacks.intern(list, 0);
  }

  /** A dump's own chain and mappings leave nothing to work out. */
  private exactTrace({ frames, event, hasChain }: TextSample, process: Process): number {
    const { stacks, traces } = this.capture;
    const mask =
      this.isAarch64 || archOfProcess(this.capture.info.arch ?? "", false)?.signsPointers
        ? process.highAddressMask
        : -1;
    let [kernel, user] = [NO_STACK, NO_STACK];
    for (let at = frames.length - 1; at >= 0; at--) {
      const frame = frames[at];
      const role = at === 0 || frames[at - 1].kernel !== frame.kernel ? Role.Instruction : Role.Return;
      if (frame.kernel) kernel = stacks.push(kernel, this.machine.kernelFrame(frame.low, frame.high, role), 0);
      else user = stacks.push(user, process.frameOfHalves(frame.low, frame.high & mask, role), Step.Walk);
    }
    return traces.intern(
      kindOf(event, Method.Walk, hasChain ? Ending.Unstated : Ending.NotRecorded),
      traces.segments.ofKernel(kernel),
      user,
    );
  }
}
