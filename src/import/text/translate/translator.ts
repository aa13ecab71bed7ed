import { isLibc } from "../../../binary/code/sites.ts";
import { SegmentType } from "../../../binary/formats/elf.ts";
import { type FrameId, type Image, Program } from "../../../binary/frames.ts";
import type { Module } from "../../../binary/module.ts";
import { Column } from "../../../util/column.ts";
import { remember } from "../../../util/memo.ts";
import { TupleTable } from "../../../util/tuple-table.ts";
import { FrameList } from "../../capture/frame-list.ts";
import { Ending, Method } from "../../capture/segments.ts";
import { NO_STACK, type StackId } from "../../capture/stacks.ts";
import { kindOf, type TraceId } from "../../capture/traces.ts";
import type { Workspace } from "../../workspace.ts";
import { KERNEL_ROOT } from "../kernel-names.ts";
import { ELIDED, MAX_DEPTH, type PrintedFrame } from "../printed.ts";
import { ChainReader, type Group } from "./chain-reader.ts";
import type { Collector } from "./collector.ts";
import { type Convention, findConventions } from "./conventions.ts";
import { InlineGroups } from "./inline-groups.ts";
import type { TextModules } from "./modules.ts";
import { type PlacedMapping, Placement } from "./placement.ts";
import { TextFrames } from "./text-frames.ts";

/** The second pass over text: turns the stacks as printed into the profile's traces, and adds the samples. */
export class Translator {
  readonly frames: TextFrames;
  readonly conventions: Convention[];
  private readonly placement: Placement;
  private readonly reader: ChainReader;
  private readonly list = new FrameList(MAX_DEPTH);
  private readonly programIds = new Map<Program, number>();
  /** Frames by (innermost line, outermost line, all else that they depend on). */
  private readonly frameKeys = new TupleTable();
  private readonly knownFrames = new Column(Int32Array);
  /** By (chain, program): the trace plus one. */
  private readonly traceKeys = new TupleTable();
  private readonly knownTraces = new Column(Int32Array);

  constructor(
    private readonly workspace: Workspace,
    private readonly collector: Collector,
    private readonly modules: TextModules,
    exes: string[],
  ) {
    const { capture } = workspace;
    modules.preferMapped();
    this.placement = new Placement(workspace, collector, modules, exes);
    this.conventions = findConventions(capture.info, collector, this.modules, this.placement);
    this.reader = new ChainReader(this.placement, new InlineGroups(workspace, this.placement));
    this.frames = new TextFrames(capture, this.modules);
  }

  addSamples(): void {
    const programs = this.programsOfTasks();
    const hasBiases = this.placement.places.some(({ bias }) => bias !== 0);
    this.collector.log.visit((row) => {
      const chain = row.trace;
      row.trace = chain < 0 ? ~chain : this.traceOf(chain, programs[row.task]);
      if (chain >= 0 && hasBiases) this.noteBiases(chain, row.task, programs[row.task]);
      this.workspace.capture.addSample(row);
    });
  }

  /** Without mapping lines, a task's program is the executable that its stacks pass through. */
  private programsOfTasks(): Program[] {
    const { stacks, chains, lines, log, processes } = this.collector;
    const executables = new Set(this.placement.places.filter(isExecutable));
    const byStack: (Module | undefined)[] = new Array(stacks.size);
    for (let stack = 0; stack < stacks.size; stack++) {
      const line = stacks.frame(stack) > 0 ? lines.get(stacks.frame(stack)) : undefined;
      const place = line?.module === undefined ? undefined : this.placement.of(line);
      const outer = stacks.parent(stack) === NO_STACK ? undefined : byStack[stacks.parent(stack)];
      byStack[stack] = outer ?? (place && executables.has(place) ? place.module : undefined);
    }
    const byTask: (Module | undefined)[] = new Array(processes.length);
    log.visit(({ task, trace }) => {
      if (trace >= 0) byTask[task] ??= byStack[chains.first(trace)];
    });
    const programs = new Map<Module, Program>();
    const programOf = (executable: Module): Program => this.frames.imageOf(executable, new Program(), 0).program;
    const unknown = this.modules.ofUser(undefined, false);
    return processes.map(({ program }, task) => program ?? remember(programs, byTask[task] ?? unknown, programOf));
  }

  /** Where run-time addresses were printed, they are shown again. */
  private noteBiases(chain: number, task: number, program: Program): void {
    const { stacks, chains, lines, processes } = this.collector;
    const known = this.traceKeys.size;
    if (this.traceKeys.intern(chain, task, 1) < known) return;
    const biases: Map<Image, number> = processes[task].biases;
    for (let at = chains.first(chain); at !== NO_STACK; at = stacks.parent(at)) {
      const place = stacks.frame(at) > 0 ? this.placement.of(lines.get(stacks.frame(at))) : undefined;
      if (place?.bias) remember(biases, this.frames.imageOf(place.module, program, 0), () => place.bias);
    }
  }

  private traceOf(chain: number, program: Program): TraceId {
    const programId = remember(this.programIds, program, () => this.programIds.size);
    const key = this.traceKeys.intern(chain, programId, 0);
    if (this.knownTraces.get(key) === 0) this.knownTraces.set(key, this.translate(chain, program, programId) + 1);
    return this.knownTraces.get(key) - 1;
  }

  private translate(chain: number, program: Program, programId: number): TraceId {
    const { chains, stacks, lines: table } = this.collector;
    const lines: PrintedFrame[] = [];
    for (let at = chains.first(chain); at !== NO_STACK; at = stacks.parent(at)) lines.push(table.get(stacks.frame(at)));
    const event = chains.second(chain);
    const convention = this.conventions[event];
    const split = this.modules.kernelLength(lines);
    const { capture } = this.workspace;
    const { name, userStacks } = capture.info.events[event];
    const stackOf = (groups: Group[]): StackId => {
      const { list } = this;
      list.length = groups.length;
      for (let at = groups.length - 1; at >= 0; at--) {
        list.frames[at] = this.frameOf(groups[at], program, programId);
        list.steps[at] = groups[at].step;
      }
      return capture.stacks.intern(list, 0);
    };
    const kernel = stackOf(this.reader.kernel(lines.slice(0, split)));
    const user = stackOf(this.reader.user(lines.slice(split), convention, name.includes("probe")));
    // perf prints nothing for a chain that it finds corrupt.
    const hasChain =
      chains.third(chain) === 1 ? !this.lacksUserPart(lines, split) : lines.length === 0 && userStacks !== "none";
    const ending = hasChain ? endingOf(lines, split) : Ending.NotRecorded;
    const kind = kindOf(event, convention.unwound ? Method.Printed : Method.Walk, ending);
    return capture.traces.intern(kind, capture.traces.segments.ofKernel(kernel), user);
  }

  /** A tracer takes kernel and user stacks apart, and is often asked for only one. */
  private lacksUserPart(lines: PrintedFrame[], kernelLength: number): boolean {
    const isKernelThread = lines.some(({ symbol }) => KERNEL_ROOT.test(symbol ?? ""));
    return (
      this.workspace.capture.info.printed?.tool !== "perf" &&
      lines.length > 0 &&
      kernelLength === lines.length &&
      !isKernelThread
    );
  }

  private frameOf(group: Group, program: Program, programId: number): FrameId {
    const { lines, inKernel, role, shift, place } = group;
    // Junk needs no cache, and without addresses the two outer lines do not settle those between them.
    const isUnique = lines[0].slot < 0 || (lines.length > 2 && !lines[0].hasAddress);
    if (isUnique) return this.frames.intern(group, program);
    const details =
      (programId << 12) | ((lines.length & 0xff) << 4) | (+inKernel << 3) | (+!place << 2) | (shift << 1) | role;
    const key = this.frameKeys.intern(lines[0].slot, lines[lines.length - 1].slot, details);
    if (this.knownFrames.get(key) === 0) this.knownFrames.set(key, this.frames.intern(group, program) + 1);
    return this.knownFrames.get(key) - 1;
  }
}

function endingOf(lines: PrintedFrame[], kernelLength: number): Ending {
  if (lines.at(-1) === ELIDED) return Ending.Elided;
  // While the kernel loads the new program, the old one's last address is all that is left of its stack.
  const isLone = lines.length === kernelLength + 1;
  if (isLone && lines.some(({ symbol }) => symbol === "load_elf_binary")) return Ending.InExec;
  return Ending.Unstated;
}

function isExecutable({ module, candidate: { elf } }: PlacedMapping): boolean {
  if (module.kind !== "file" || isLibc(module.path)) return false;
  return elf.segments.some(({ type }) => type === SegmentType.Interpreter) || !/\.so\b/.test(module.path);
}
