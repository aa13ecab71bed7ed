import { type FrameId, type Image, Program, type Role } from "../../binary/frames.ts";
import { KERNEL_PATH, type Module } from "../../binary/module.ts";
import { isPrecompiled } from "../../binary/runtimes/index.ts";
import type { ModuleKind } from "../../profile/profile.ts";
import type { MappingRecord } from "../../profile/recording-info.ts";
import { type Address, fromHalves } from "../../util/address.ts";
import { lazy, remember } from "../../util/memo.ts";
import { AddressSpace, type Mapping } from "./address-space.ts";
import type { Capture, Task } from "./capture.ts";
import { MappedFiles } from "./mapped-files.ts";
import { Process } from "./process.ts";

// `perf inject` writes a file for each JIT function; they stand for the anonymous memory that they replace.
const ANONYMOUS = /^(\/\/anon|\/anon_hugepage|\/dev\/zero|\/memfd:|\/SYSV|\[(heap|stack|anon)|$)|\/jitted-\d+-\d+\.so$/;

export function kindOfPath(path: string): ModuleKind {
  if (ANONYMOUS.test(path) || isPrecompiled(path)) return "jit";
  if (path.startsWith("[vdso")) return "vdso";
  return path.startsWith("[") ? "special" : "file";
}

const HUGE_PAGE = 2 << 20;

/**
 * The file's code that anonymous memory is put over in order to hold a copy of it, as loaders do for huge pages. A program
 * cannot be unloaded. A library can, which perf does not record, so then only whole huge pages inside it count.
 */
function originalOf({ start, end }: MappingRecord, { space, program }: Process): Mapping | undefined {
  const isHuge = start % HUGE_PAGE === 0 && end % HUGE_PAGE === 0;
  const isOriginal = (mapping: Mapping | undefined): boolean =>
    mapping?.image.module.kind === "file" &&
    (mapping.image.module === program?.images[0].module || (isHuge && start >= mapping.start && end <= mapping.end));
  return start < end ? [space.find(start), space.find(end - 1)].find(isOriginal) : undefined;
}

/**
 * The kernel reports a change of protection only if the result is executable. So code that was made writable, patched
 * and made executable again shows as a part of its mapping that is mapped anew. All of it would be a library loaded again.
 */
function isPartOf({ start, end }: MappingRecord, earlier: Mapping): boolean {
  return end <= earlier.end && end - start < earlier.end - earlier.start;
}

/**
 * A loader reserves room for a whole library with its first segment's rights. Where that has branch targets marked, as on
 * aarch64, it then at once maps the segment again.
 */
function isLoadersSecondMapping(record: MappingRecord, last: MappingRecord | undefined): boolean {
  return record.fileOffset === 0 && last?.fileOffset === 0 && last.start === record.start && !last.writable;
}

function noteWritable(image: Image, start: number, end: number): void {
  image.writable ??= [];
  if (!image.writable.some((known) => known.start <= start && end <= known.end)) image.writable.push({ start, end });
}

interface Thread {
  comm: string | undefined;
  process: Process;
  task: Task | undefined;
}

/** The recorded machine as it is at the current record: its processes, threads and kernel. */
export class Machine {
  private readonly processes = new Map<number, Process>();
  private readonly threads = new Map<number, Thread>();
  private readonly files: MappedFiles;
  private readonly programs = new Map<Module, Program>();
  private readonly kernelSpace = new AddressSpace();
  /** BPF programs and trampolines, which take one another's places. */
  private readonly madeCode = new AddressSpace();
  private kernel: Image | undefined;
  /** New whenever a kernel address may resolve differently. */
  kernelStamp: number;

  constructor(
    private readonly capture: Capture,
    wasRewritten: (record: MappingRecord) => boolean = () => false,
  ) {
    this.files = new MappedFiles(wasRewritten);
    this.kernelStamp = capture.recentFrames.newStamp();
  }

  /** Where the frames of a guest or a hypervisor go: they belong to no address space that we know. */
  readonly guest = lazy((): Image => this.systemImage({ kind: "special", path: "[guest]" }));

  process(pid: number): Process {
    let process = this.processes.get(pid);
    if (!process) {
      process = new Process(this.capture, pid);
      this.processes.set(pid, process);
    }
    return process;
  }

  task(process: Process, tid: number): Task {
    let thread = this.threads.get(tid);
    if (thread?.process !== process) {
      thread = { comm: (thread ?? this.threads.get(process.pid))?.comm, process, task: undefined };
      this.threads.set(tid, thread);
    }
    thread.task ??= this.capture.addTask({
      pid: process.pid,
      tid,
      comm: thread.comm ?? (tid === 0 ? "swapper" : `:${tid}`),
      biases: process.biases,
    });
    return thread.task;
  }

  /** The task as it was before its exec, for a sample whose user frame is still in the old image. */
  taskInExec(task: Task, previous: Process): Task {
    return this.capture.addTask({ pid: task.pid, tid: task.tid, comm: task.comm, biases: previous.biases });
  }

  kernelFrame(low: number, high: number, role: Role): FrameId {
    const address = fromHalves(low, high);
    const made = this.madeCode.find(address - role)?.image;
    const image = made?.epoch ? made : (this.kernelSpace.find(address)?.image ?? this.kernelImage());
    return this.capture.frames.internHalves(image, low, high, role);
  }

  /** `epoch` tells this code from whatever had its place before, and is 0 when the place is given up. */
  mapMadeCode(start: Address, size: number, epoch: number): void {
    const kernel = this.kernelImage();
    const image = epoch ? this.capture.frames.addImage(kernel.module, kernel.program, epoch) : kernel;
    this.madeCode.map({ start, end: start + size, image, bias: 0 });
    this.kernelStamp = this.capture.recentFrames.newStamp();
  }

  comm(pid: number, tid: number, name: string, isExec: boolean): void {
    if (isExec) {
      const process = new Process(this.capture, pid);
      process.previous = this.process(pid);
      process.previous.previous = undefined;
      this.processes.set(pid, process);
    }
    this.threads.set(tid, { comm: name, process: this.process(pid), task: undefined });
  }

  fork(pid: number, tid: number, parentPid: number, parentTid: number, existing: boolean): void {
    if (pid !== parentPid && !existing) this.processes.set(pid, this.process(parentPid).fork(pid));
    const comm = (existing ? this.threads.get(tid) : undefined)?.comm ?? this.threads.get(parentTid)?.comm;
    this.threads.set(tid, { comm, process: this.process(pid), task: undefined });
  }

  map(record: MappingRecord): void {
    if (record.kernel) this.mapKernel(record);
    else if (record.executable) this.mapUser(record);
  }

  private kernelImage(): Image {
    this.kernel ??= this.systemImage({ kind: "kernel", path: KERNEL_PATH });
    return this.kernel;
  }

  private mapKernel(record: MappingRecord): void {
    const isCore = record.path.startsWith(KERNEL_PATH.slice(0, -1));
    const image = this.systemImage({ kind: "kernel", path: isCore ? KERNEL_PATH : record.path, mapping: record });
    this.kernelStamp = this.capture.recentFrames.newStamp();
    if (isCore) this.kernel = image;
    else this.kernelSpace.map({ start: record.start, end: record.end, image, bias: 0 });
  }

  private mapUser(record: MappingRecord): void {
    const process = this.process(record.pid);
    const original = ANONYMOUS.test(record.path) ? originalOf(record, process) : undefined;
    if (original) {
      original.image.module.isRemapped = true;
      if (record.start < original.start) this.mapUser({ ...record, end: original.start });
      if (record.end > original.end) this.mapUser({ ...record, start: original.end });
      return;
    }
    const module = this.moduleOf(record, process);
    process.program ??= remember(this.programs, module, () => new Program());
    const fileOffset = module.kind === "file" ? record.fileOffset : 0;
    const bias = module.kind === "jit" ? 0 : record.start - fileOffset;
    const earlier = process.space.find(record.start);
    const image = process.map(process.program, module, record.start, record.end, bias);
    const isLoading = this.capture.info.arch === "aarch64" && isLoadersSecondMapping(record, process.justMapped);
    const isAgain = earlier?.image === image;
    process.justMapped = isAgain ? undefined : record;
    if (module.kind === "file" && (record.writable || (isAgain && isPartOf(record, earlier) && !isLoading)))
      noteWritable(image, record.start - bias, record.end - bias);
  }

  private moduleOf(record: MappingRecord, process: Process): Module {
    const { pid } = record;
    const kind = kindOfPath(record.path);
    if (kind === "jit") {
      process.jit ??= this.capture.addModule({ kind, path: `/tmp/perf-${pid}.map`, mapping: record, pid });
      return process.jit;
    }
    const compat = kind === "vdso" && record.start < 2 ** 32 && (this.capture.info.arch ?? "64").includes("64");
    const path = compat ? "[vdso32]" : record.path;
    return this.files.moduleOf(path, record, () => this.capture.addModule({ kind, path, mapping: record, pid }));
  }

  private systemImage(module: Omit<Module, "id">): Image {
    return this.capture.frames.addImage(this.capture.addModule(module), this.capture.system);
  }
}
