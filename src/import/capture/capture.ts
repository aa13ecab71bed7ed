import { type FrameId, FrameTable, type Image, Program } from "../../binary/frames.ts";
import type { Module } from "../../binary/module.ts";
import type { RecordingInfo } from "../../profile/recording-info.ts";
import { isFiltering, passesFilter, type SampleFilter } from "../../profile/sample-filter.ts";
import { InputError } from "../../util/errors.ts";
import { grouped } from "../../util/text.ts";
import { KeptCopies } from "./kept-copies.ts";
import { Payloads } from "./payloads.ts";
import { RecentFrames } from "./recent-frames.ts";
import { SampleLog, type SampleRow } from "./sample-log.ts";
import { StackTable } from "./stacks.ts";
import { TraceTable } from "./traces.ts";
import { Waits } from "./waits.ts";

const MAX_MODULES = 200_000;

/** A thread under one name and one process image. An exec or a new name makes a new task. */
export interface Task {
  /** Its index in `Capture.tasks`. */
  readonly id: number;
  readonly pid: number;
  readonly tid: number;
  readonly comm: string;
  /** Where the process loaded each image. An entry never changes; an image without one has bias 0. */
  readonly biases: ReadonlyMap<Image, number>;
}

/** What was recorded, as tables, before any of it is judged. */
export class Capture {
  readonly modules: Module[] = [];
  readonly tasks: Task[] = [];
  readonly frames = new FrameTable();
  readonly recentFrames = new RecentFrames();
  readonly stacks = new StackTable();
  readonly traces = new TraceTable(this.stacks);
  readonly copies = new KeptCopies();
  /** Every sample if `keepSamples` is set; otherwise only those with a stack copy, which joining needs. */
  readonly log = new SampleLog();
  /** These two are filled only if `keepSamples` is set. */
  readonly waits: Waits;
  readonly payloads = new Payloads();
  /** Holds the images that belong to no process. */
  readonly system = new Program();
  /** The image of every user address that lies in no executable mapping. */
  readonly unmapped = this.frames.addImage(this.addModule({ kind: "unmapped", path: "[unknown]" }), this.system);
  /** Samples that passed the filter, and those that did not. */
  samples = 0;
  filteredOut = 0;
  readonly hasFilter: boolean;

  constructor(
    readonly info: RecordingInfo,
    readonly filter: SampleFilter,
    readonly keepSamples: boolean,
  ) {
    this.hasFilter = isFiltering(filter);
    this.waits = new Waits(info);
  }

  /** Releases its temporary files. */
  close(): void {
    this.log.close();
    this.payloads.close();
  }

  addModule(description: Omit<Module, "id">): Module {
    if (this.modules.length > MAX_MODULES) {
      throw new InputError(`the input maps more than ${grouped(MAX_MODULES)} different files, which is the limit`);
    }
    const module = { id: this.modules.length, ...description };
    this.modules.push(module);
    return module;
  }

  addTask(description: Omit<Task, "id">): Task {
    const task = { id: this.tasks.length, ...description };
    this.tasks.push(task);
    return task;
  }

  passes(event: number, task: Task): boolean {
    return passesFilter(this.filter, this.info.events[event].name, task);
  }

  /** Whether the filter keeps a sample. One that it does not keep is counted. */
  admits(event: number, task: Task, weight = 1): boolean {
    const kept = this.passes(event, task);
    if (!kept) this.filteredOut += weight;
    return kept;
  }

  addSample(row: SampleRow): void {
    this.samples += row.weight;
    this.traces.samples[row.trace] += row.weight;
    if (this.keepSamples) this.log.append(row);
  }

  /** Single samples, whose traces are given apart. */
  addSamples(rows: readonly SampleRow[], traces: Int32Array, count: number): void {
    const { samples } = this.traces;
    for (let index = 0; index < count; index++) samples[traces[index]]++;
    this.samples += count;
    for (let index = 0; index < count; index++) {
      const row = rows[index];
      row.trace = traces[index];
      if (this.keepSamples || row.stackPointer !== 0) this.log.append(row);
    }
  }

  /** What to add to a frame's offset to get its run-time address in a task. */
  bias(frame: FrameId, task: Task): number {
    return task.biases.get(this.frames.image(frame)) ?? 0;
  }
}
